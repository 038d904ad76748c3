package main

import (
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func Example() {
	main()
	// Output: [185 212]
}
