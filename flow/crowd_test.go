package flow_test

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Many held commands are joined into one predecessor, which must not let a later command pass any of them.
func TestACommandWaitsForEachOfManyHeldOnes(t *testing.T) {
	const readers = 100
	f := setUp(t, clmem.MaxJobs(2))
	src := f.buffer("src", 1)
	var unmaps []func()
	var copies []*clmem.Buffer[uint32]
	for range readers {
		dst := f.buffer("dst", 0)
		m, _ := f.claim(dst, flow.ForRead)
		f.start(flow.Copy(dst, src))
		unmaps, copies = append(unmaps, m.Unmap), append(copies, dst)
	}
	// These are more than MaxJobs, so they start only if they count as waiting behind a mapping.
	f.start(flow.Fill(src, 2))
	f.start(flow.Fill(src, 3))
	last := f.start(flow.Fill(src, 4))
	for i, unmap := range unmaps {
		if i != readers/2 {
			unmap()
		}
	}
	f.pending(last)
	unmaps[readers/2]()
	f.check(f.wait(last))
	for _, dst := range copies {
		f.holds(dst, 1)
	}
	f.holds(src, 4)
}

func TestStepsEqualAComparisonOfEveryPair(t *testing.T) {
	type transfer struct {
		buffer, lo, hi int
		upload         bool
	}
	f, host := setUp(t), make([]uint32, size)
	var buffers [size]*clmem.Buffer[uint32]
	for i := range buffers {
		buffers[i] = f.buffer("b", 0)
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		transfers, cmds := make([]transfer, 300), make([]flow.Command, 300)
		for i := range transfers {
			lo := random.IntN(size)
			x := transfer{random.IntN(size >> (seed % 5)), lo, lo + 1 + random.IntN(size-lo)>>random.IntN(6), random.IntN(2+int(seed)) > 0}
			view := buffers[x.buffer].Slice(x.lo, x.hi)
			if transfers[i], cmds[i] = x, flow.Read(host[x.lo:x.hi], view); x.upload {
				cmds[i] = flow.Write(view, host[x.lo:x.hi])
			}
		}
		ancestors := make([]big.Int, len(cmds))
		for i, step := range f.graph(cmds...).Steps() {
			var want []int
			for j, b := range slices.Backward(transfers[:i]) {
				a := transfers[i]
				conflict := a.buffer == b.buffer && (a.upload || b.upload) || a.lo < b.hi && b.lo < a.hi && (!a.upload || !b.upload)
				if conflict && ancestors[i].Bit(j) == 0 {
					want = slices.Insert(want, 0, j)
					ancestors[i].Or(&ancestors[i], &ancestors[j]).SetBit(&ancestors[i], j, 1)
				}
			}
			if !slices.Equal(step.WaitsFor, want) {
				t.Fatalf("seed %d: step %d waits for %v, want %v", seed, i, step.WaitsFor, want)
			}
		}
	}
}
