package hazard

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestReduceLeavesExactlyTheEdgesThatNoPathImplies(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		n := 40
		if seed%50 == 0 {
			n = 4200 // enough for sets of three levels
		}
		predecessors, sorted, want := make([][]int, n), make([][]int, n), make([][]int, n)
		ancestors := make([]big.Int, n)
		for step := 1; step < n; step++ {
			for range random.IntN(5) {
				p := step - 1 - random.IntN(1+random.IntN(step))
				predecessors[step] = append(predecessors[step], p)
				ancestors[step].Or(&ancestors[step], &ancestors[p])
			}
			sorted[step] = slices.Compact(slices.Sorted(slices.Values(predecessors[step])))
			for _, p := range sorted[step] {
				if ancestors[step].Bit(p) == 0 {
					want[step] = append(want[step], p)
				}
				ancestors[step].SetBit(&ancestors[step], p, 1)
			}
		}
		bySearch, _ := reduceBySearch(sorted, math.MaxInt)
		ways := map[string][][]int{"Reduce": Reduce(predecessors), "search": bySearch, "ancestors": reduceByAncestors(sorted)}
		for name, got := range ways {
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("seed %d, %s: got %v, want %v", seed, name, got, want)
			}
		}
	}
}

func TestReduceOfTwoLongSweepsIsAChain(t *testing.T) {
	const n = 50_000
	predecessors := make([][]int, 2*n)
	for step := 1; step < 2*n; step++ {
		predecessors[step] = []int{step - 1, max(step-n, 0)}
	}
	for step, got := range Reduce(predecessors)[1:] {
		if !slices.Equal(got, []int{step}) {
			t.Fatalf("step %d waits for %v", step+1, got)
		}
	}
}
