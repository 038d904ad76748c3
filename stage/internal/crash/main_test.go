//go:build unix

package crash

import (
	"flag"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
)

var (
	kills      = flag.Int("kills", 0, "make this many random kills, in place of a few dozen")
	everywhere = flag.Bool("everywhere", false, "put each fault at every point, in place of a sample")
	seed       = flag.Uint64("seed", 1, "the seed of the events and the faults")
)

func TestMain(m *testing.M) {
	text, isWorker := os.LookupEnv(jobVariable)
	if !isWorker {
		cltest.Main(m)
	} else if err := work(text); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// newRandom gives a test the same numbers whichever others are run.
func newRandom(t *testing.T) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, crc64.Checksum([]byte(t.Name()), crc64.MakeTable(crc64.ISO))))
}

// startUp is how long a worker takes to come to its first chunk, once the driver has cached the kernels.
var startUp time.Duration

// warmUp runs the job undisturbed, so that no kill comes while the driver fills its cache. Every test begins with it.
func warmUp(t *testing.T) {
	t.Helper()
	if startUp > 0 {
		return
	}
	if cltest.Open(t).Info().Platform == "Oclgrind" {
		t.Skip("Oclgrind is too slow for hundreds of lives, and the kernels are those that the tests of records and agg give it")
	}
	l := newLab(t)
	in := l.input(inFiles, shapes, newRandom(t))
	for _, kind := range []string{"bad", "late"} {
		if !strings.Contains(strings.Join(in.want.rejected, " "), kind) {
			t.Fatalf("the input has no %s record", kind)
		}
	}
	var took time.Duration
	for range 2 {
		tr, began := l.trial(in, inFiles), time.Now()
		w := startWorker(t, tr.job)
		w.until(stepChunk)
		took = time.Since(began)
		must(t, w.wait())
		must(t, tr.check())
	}
	startUp = took
	t.Logf("a worker starts in %v", startUp)
}

// scaled returns n, or less where lives are slow.
func scaled(n int) int {
	const usual = 700 * time.Millisecond
	return max(n*int(usual)/int(max(startUp, usual)), 2)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
