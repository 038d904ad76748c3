package main

import (
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// Sorting everything, which is what Top must not fall back on, takes 15 launches or more.
func TestOneMoreElementOfTopTakesAtMostTwoMoreLaunches(t *testing.T) {
	launches := func(k int) int {
		groups, err := groupsOfLaunches(cltest.Context(t), workload{command: top(k)}, 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		return len(groups)
	}
	for _, k := range []int{256, 1024} {
		if before, after := launches(k), launches(k+1); before == 0 || after > before+2 || after >= 15 {
			t.Errorf("a Top of %d takes %d launches, and one of %d takes %d", k, before, k+1, after)
		}
	}
}
