package proof

import (
	"errors"
	"flag"
	"log"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

var soak = flag.Duration("soak", 0, "how long TestSoak checks fresh random programs")

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	cltest.Main(m)
}
