package stage_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestARunOfMapsStoresOnlyWhatSomethingElseReads(t *testing.T) {
	dev := cltest.Open(t)
	for _, alsoRead := range []bool{false, true} {
		p, vars := stage.New(dev, stage.Depth(1)), ops.Vars{"k": 1}
		first := stage.Map[uint32](counter(p, 2, 2), "x + k", vars)
		vars["k"] = 10 // the first has its own copy
		got := record(stage.Map[uint32](first, "k + x", vars))
		if alsoRead {
			record(first)
		}
		stored := false
		p.Step("look", func(*stage.Chunk) flow.Command {
			_, stored = dev.Usage().Buffers["Map(x + k)#0"]
			return nil
		})
		mustRun(t, p)
		equalSlices(t, "output", got.all(), []uint32{11, 12, 13, 14})
		equal(t, "the first is stored", stored, alsoRead)
	}
}

func TestAStepMayAskForAStreamThatIsFusedAway(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		plusOne := stage.Map[uint32](counter(p, 4, 2), "x + 1")
		odd := stage.Filter(plusOne, "x & 1")
		record(stage.Map[uint32](odd, "x * 10"))
		var got []*recording[uint32]
		for _, fused := range []*stage.Stream[uint32]{plusOne, odd} {
			out := stage.NewStream[uint32](p, 4)
			p.Step("late", func(c *stage.Chunk) flow.Command { return flow.Copy(out.Resize(c, fused.At(c).Len()), fused.At(c)) })
			got = append(got, record(out))
		}
		mustRun(t, p)
		equalSlices(t, "the Map", got[0].all(), ramp(9)[1:])
		equalSlices(t, "the Filter", got[1].all(), []uint32{1, 3, 5, 7})
	})
}

func TestAStreamVariableMustMatchInEveryChunk(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		var failures []string
		p := stage.New(dev, stage.OnError(func(_ *stage.Chunk, err error) error {
			failures = append(failures, err.Error())
			return nil
		}))
		in := counter(p, 3, 4)
		even := stage.Filter(in, "x % 2 == k", ops.Vars{"k": 0})
		thirds := stage.Filter(in, "x % 3 == k", ops.Vars{"k": 0})
		got := record(stage.Map[uint32](thirds, "100*x + y", ops.Vars{"y": even}))
		mustRun(t, p)
		equal(t, "chunks", fmt.Sprint(got.chunks), "[[304] [910]]")
		equal(t, "failures", len(failures), 2)
		equal(t, "failure", failures[1], `stage: step "Map(100*x + y)", chunk 2: invalid argument: `+
			`the variable stream Filter(x % 2 == k) has 2 elements in this chunk, and the input 1`)
	})
}

func TestABufferInTwoPhasesIsRefusedIfOneWritesIt(t *testing.T) {
	dev := cltest.Open(t)
	words := max(dev.Info().Align/4, 1)
	whole, err := clmem.New[uint32](dev, 2*words)
	must(t, err)
	low, err := whole.Sub(0, words)
	must(t, err)
	high, err := whole.Sub(words, 2*words)
	must(t, err)
	temp := clmem.Temp[uint32](dev, 1)

	type use func(stream clmem.View[uint32]) flow.Command
	reads := func(b *clmem.Buffer[uint32]) use {
		return func(stream clmem.View[uint32]) flow.Command { return flow.Copy(stream, b.Slice(0, 1)) }
	}
	writes := func(b *clmem.Buffer[uint32]) use {
		return func(stream clmem.View[uint32]) flow.Command { return flow.Copy(b.Slice(0, 1), stream) }
	}
	for name, test := range map[string]struct {
		first, second use
		depth         int
		refused       bool
	}{
		"written, then read":    {writes(whole), reads(whole), 2, true},
		"read, then written":    {reads(whole), writes(low), 2, true},
		"only read":             {reads(whole), reads(whole), 2, false},
		"parts that are apart":  {writes(low), writes(high), 2, false},
		"one chunk in flight":   {writes(whole), reads(whole), 1, false},
		"a Temp, even at depth": {writes(temp), reads(temp), 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := stage.New(dev, stage.Depth(test.depth), stage.OnError(forgive))
			in := counter(p, 1, 3)
			p.Step("first", func(c *stage.Chunk) flow.Command { return test.first(in.At(c)) })
			stage.Visit(in, "between", func(context.Context, *stage.Chunk, []uint32) error { return nil })
			p.Step("second", func(c *stage.Chunk) flow.Command { return test.second(in.At(c)) })
			if stats, err := run(t, p); test.refused {
				wantError(t, err, clmem.ErrInvalid, `step "second", chunk 0`, `step "first"`, "NewStream")
			} else {
				must(t, err)
				equal(t, "Chunks", stats.Chunks, 3)
			}
		})
	}
}

func TestApplyWithoutACommandGivesAnEmptyChunkUnlessAStepFillsIt(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(1))
		in := counter(p, 2, 3)
		skip := func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
			if c.Seq() == 1 {
				return nil
			}
			return flow.Copy(out, in)
		}
		gappy, filled, stepped := stage.Apply(in, "gappy", skip), stage.Apply(in, "filled", skip), stage.NewStream[uint32](p, 2)
		p.Step("read", func(c *stage.Chunk) flow.Command { return flow.Copy(stepped.At(c), gappy.At(c)) })
		p.Step("fill", func(c *stage.Chunk) flow.Command { return flow.Copy(filled.At(c), in.At(c)) })
		empties, full := []*recording[uint32]{record(gappy), record(copied(gappy)), record(stepped)}, record(copied(filled))
		mustRun(t, p)
		for _, got := range empties {
			equal(t, "chunks", fmt.Sprint(got.chunks), "[[0 1] [] [4 5]]")
		}
		equalSlices(t, "what a later step filled", full.all(), ramp(6))
	})
}

func TestAViewFromBeforeTheStreamGrewIsRefused(t *testing.T) {
	p := stage.New(cltest.Open(t))
	counter(p, 1, 1)
	out := stage.NewStream[uint32](p, stage.AnyLength)
	p.Step("grow", func(c *stage.Chunk) flow.Command {
		return flow.Group("", flow.Fill(out.Resize(c, 1), 1), flow.Fill(out.Resize(c, 5000).Slice(1, 5000), 2))
	})
	_, err := run(t, p)
	wantError(t, err, clmem.ErrInvalid, "call At again")
}
