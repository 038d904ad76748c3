package main

import (
	"os"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func Example() {
	defer func(args []string) { os.Args = args }(os.Args)
	os.Args = []string{"minutes", "testdata/access.csv"}
	main()
	// Output:
	// Minute,Host,Hits,Errors
	// 2026-03-01T09:00:00Z,blog.example,1,0
	// 2026-03-01T09:00:00Z,shop.example,2,1
	// 2026-03-01T09:01:00Z,shop.example,1,0
}
