package stage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// reversed holds all of its input, and gives it back to front at the end, in pieces of a chunk.
func reversed(in *stage.Stream[uint32]) *stage.Stream[uint32] {
	p := in.Pipeline()
	out, all := stage.NewStream[uint32](p, stage.AnyLength), stage.NewState[uint32](p, "all", 0)
	p.Add(stage.Operator{Name: "reverse", Reads: []stage.Port{in}, Writes: []stage.Port{out}, Flush: stage.AtEnd,
		Step: func(w *stage.Work) error {
			c, before := w.Chunk(), int(w.Position(in))
			kept := all.Grow(w, before+in.Len(c))
			w.Do(flow.Copy(kept.Slice(before, kept.Len()), in.At(c)))
			if !c.EndsInput() {
				return nil
			}
			values := make([]uint32, kept.Len())
			w.Do(flow.Read(values, kept))
			if err := w.Wait(); err != nil {
				return err
			}
			slices.Reverse(values)
			w.Do(flow.Write(out.Resize(c, len(values)), values))
			return nil
		}})
	return out
}

func TestAStateGrowsAndFollowsTheChunksFromDeviceToDevice(t *testing.T) {
	first, second := cltest.Open(t), cltest.Open(t, cltest.Discrete())
	p := stage.New(first, stage.Also(second))
	got, want := record(reversed(counter(p, 3, 20))), ramp(60)
	mustRun(t, p)
	slices.Reverse(want)
	equalSlices(t, "output", got.all(), want)
	equal(t, "live bytes", first.Usage().Live+second.Usage().Live, 0)
}

func TestAnOperatorsOwnCountIsFinal(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		in, out, count := counter(p, 4, 3), stage.NewStream[uint32](p, 4), stage.NewStream[uint32](p, 1)
		out.Trim(count)
		p.Add(stage.Operator{Name: "odd", Reads: []stage.Port{in}, Writes: []stage.Port{out, count}, Step: func(w *stage.Work) error {
			c := w.Chunk()
			w.Do(ops.Pack(out.Resize(c, in.Len(c)), count.Resize(c, 1), ops.Filter(ops.Of(in.At(c)), "x & 1")))
			return nil
		}})
		var seen []int
		p.Step("look", func(c *stage.Chunk) flow.Command { seen = append(seen, out.At(c).Len()); return nil })
		got := record(out)
		mustRun(t, p)
		equal(t, "output, offsets and lengths", fmt.Sprint(got.all(), got.offsets, seen), "[1 3 5 7 9 11] [0 2 4] [2 2 2]")
	})
}

func TestAnOperatorsBadRecordEndsTheRunAfterThoseBeforeIt(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		in, out := counter(p, 4, endless), stage.NewStream[uint32](p, 4)
		p.Add(stage.Operator{Name: "check", Reads: []stage.Port{in}, Writes: []stage.Port{out}, Step: func(w *stage.Work) error {
			c, n := w.Chunk(), 4
			if c.Seq() == 1 && !w.Chunk().Reject(&stage.RecordError{Line: 7, Err: errBoom}) {
				n = 2
			}
			w.Do(flow.Copy(out.Resize(c, n), in.At(c).Slice(0, n)))
			return nil
		}})
		got, acknowledged := record(out), 0
		p.AfterSinks(func(_ context.Context, _ *stage.Chunk, failure error) error {
			if failure == nil {
				acknowledged++
			}
			return nil
		})
		_, err := run(t, p)
		wantError(t, err, errBoom, `step "check"`, "record 7")
		equalSlices(t, "output", got.all(), ramp(6))
		equal(t, "acknowledged chunks", acknowledged, 1)
	})
}

func TestAnOperatorsBadRecordDoesNotEndAServer(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		ask := stage.Serve(p, 4, 0, func(queries *stage.Stream[uint32]) *stage.Stream[uint32] {
			p.Add(stage.Operator{Name: "check", Step: func(w *stage.Work) error {
				if w.Chunk().Seq() == 0 {
					w.Chunk().Reject(&stage.RecordError{Err: errBoom})
				}
				return nil
			}})
			return queries
		})
		done := start(t.Context(), p)
		_, err := ask(t.Context(), 1)
		wantError(t, err, errBoom)
		_, err = ask(t.Context(), 2)
		must(t, err)
		p.Stop()
		must(t, receive(t, done).err)
	})
}

func TestWhatAnAppliedKernelDoesNotWriteIsZero(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p, kernel := stage.New(dev, stage.Depth(1)), build(t, dev)
		got := record(stage.Apply(counter(p, 4, 2), "some", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
			return kernel("affine").With(4-3*int(c.Seq()), in, out)
		}))
		mustRun(t, p)
		equalSlices(t, "the rest of the second chunk", got.all()[5:], []uint32{0, 0, 0})
	})
}

func TestACommandCannotPairSourcesThatAMergeKeepsApart(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		a, b := counter(p, 4, 1), counter(p, 4, 1)
		paired := stage.Apply(a, "pair", func(c *stage.Chunk, _, out clmem.View[uint32]) flow.Command {
			return flow.Copy(out.Slice(0, 0), b.At(c).Slice(0, 0))
		})
		record(stage.Merge(paired, counter(p, 4, 1)))
		_, err := run(t, p)
		wantError(t, err, clmem.ErrInvalid, "source 2", "independent")
	})
}

func TestEachSourceOfAMergeGetsItsPaddedWindow(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		padded := func() *stage.Stream[uint32] {
			ch := make(chan []uint32, 1)
			ch <- ramp(4)
			close(ch)
			return stage.Windows(stage.FromChan(p, ch, 4), "three", stage.Window{Size: 3, Hop: 3, Out: 3, Pad: true},
				func(_ *stage.Chunk, _ int, in, out clmem.View[uint32]) flow.Command { return flow.Copy(out, in) })
		}
		got := record(stage.Merge(padded(), padded()))
		mustRun(t, p)
		equalSlices(t, "output", got.all(), []uint32{0, 1, 2, 0, 1, 2, 3, 0, 0, 3, 0, 0})
	})
}

func TestChunksThatSuddenlyExpandWaitForRoom(t *testing.T) {
	const unit = 1 << 18 // elements, of which the budget has 24
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.OnError(func(_ *stage.Chunk, err error) error { t.Error(err); return nil }))
		items := stage.FromEach(p, slices.Values(ramp(12)),
			func(_ context.Context, _ *stage.Chunk, item uint32, dst []uint32) ([]uint32, error) {
				return append(dst, item), nil
			})
		expanded := stage.Host(items, "expand", func(_ context.Context, _ *stage.Chunk, in, _ []uint32) ([]uint32, error) {
			return make([]uint32, min(in[0], 1)*8*unit), nil
		})
		stage.Visit(expanded, "dawdle", func(context.Context, *stage.Chunk, []uint32) error { time.Sleep(time.Second); return nil })
		stage.ToWriter(copied(expanded), io.Discard)
		mustRun(t, p)
	}, clmem.Budget(24*unit*4))
}

func TestWhatNoCommandWroteIsZero(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(1))
		counter(p, 1, 4)
		fixed, grown := stage.NewStream[uint32](p, 3), stage.NewStream[uint32](p, stage.AnyLength)
		p.Step("some", func(c *stage.Chunk) flow.Command {
			grown.Resize(c, 3)
			part := [][2]int{{0, 3}, {1, 2}, {0, 1}, {0, 0}}[c.Seq()]
			return flow.Group("", flow.Fill(fixed.At(c).Slice(part[0], part[1]), 7), flow.Fill(grown.At(c).Slice(part[0], part[1]), 7))
		})
		for _, got := range []*recording[uint32]{record(fixed), record(grown)} {
			defer func() { equal(t, "output", fmt.Sprint(got.chunks), "[[7 7 7] [0 7 0] [7 0 0] [0 0 0]]") }()
		}
		mustRun(t, p)
	})
}

func TestStepsThatWouldGiveAWrongResultAreRefused(t *testing.T) {
	for want, declare := range map[string]func(p *stage.Pipeline, in *stage.Stream[uint32]){
		"a sink that is declared earlier": func(p *stage.Pipeline, in *stage.Stream[uint32]) {
			record(in)
			p.Step("cut", func(c *stage.Chunk) flow.Command { in.Resize(c, 1); return nil })
		},
		"the count that trims its input": func(p *stage.Pipeline, in *stage.Stream[uint32]) {
			count := stage.NewStream[uint32](p, 1)
			stage.Apply(in, "count", func(c *stage.Chunk, _, _ clmem.View[uint32]) flow.Command { return flow.Fill(count.At(c), 1) })
			in.Trim(count)
		},
		"a Go slice is also used by step": func(p *stage.Pipeline, in *stage.Stream[uint32]) {
			shared := make([]uint32, 4)
			p.Step("save", func(c *stage.Chunk) flow.Command { return flow.Read(shared, in.At(c)) })
			stage.Visit(in, "pause", func(context.Context, *stage.Chunk, []uint32) error { time.Sleep(time.Millisecond); return nil })
			p.Step("restore", func(c *stage.Chunk) flow.Command { return flow.Write(in.At(c), shared) })
		},
		"spell out the padding": func(p *stage.Pipeline, _ *stage.Stream[uint32]) {
			stage.FromReader[struct {
				Tag   uint8
				Value uint32
			}](p, strings.NewReader(""), 1)
		},
		"Emit needs a capacity": func(p *stage.Pipeline, _ *stage.Stream[uint32]) {
			stage.Emit(p, "emit", stage.AnyLength, func(*stage.Chunk, clmem.View[byte]) flow.Command { return nil })
		},
	} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			declare(p, counter(p, 4, 5))
			_, err := run(t, p)
			wantError(t, err, clmem.ErrInvalid, want)
		})
	}
}

func TestAClosingChunkHasTheVarsOfItsGroupsLastChunk(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p, ch := stage.New(dev), make(chan []uint32, 1)
		ch <- ramp(9)
		close(ch)
		in := stage.FromChan(p, ch, 2, stage.CutBy(func(v uint32) int64 { return int64(v / 3) }))
		var last stage.Var[*uint32]
		stage.Visit(in, "note", func(_ context.Context, c *stage.Chunk, data []uint32) error {
			if len(data) > 0 {
				time.Sleep(time.Second)
				*last.At(c) = new(data[len(data)-1])
			}
			return nil
		}, stage.Workers(3), stage.Closing())
		var got []uint32
		stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
			if c.EndsGroup() {
				got = append(got, **last.At(c))
			}
			return nil
		})
		mustRun(t, p)
		equalSlices(t, "the groups' last elements", got, []uint32{2, 5, 8})
	})
}

func TestRunWithAnEndedContextPreparesNothing(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		counter(p, 1, 1)
		p.Add(stage.Operator{Prepare: func(*clmem.Device) error { t.Error("it was prepared"); return nil }, Step: func(*stage.Work) error {
			return nil
		}})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := p.Run(ctx)
		wantError(t, err, context.Canceled)
	})
}

func TestLargeItemsWaitForRoom(t *testing.T) {
	const unit = 1 << 15 // elements, of which the budget has 24
	cases := map[string][]int{"equal": slices.Repeat([]int{8}, 20), "a giant among small ones": {1, 1, 1, 1, 1, 1, 11, 1, 1, 11, 11, 1}}
	for name, sizes := range cases {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev, stage.OnError(func(_ *stage.Chunk, err error) error { t.Errorf("%s: %v", name, err); return nil }))
			items := stage.FromEach(p, slices.Values(sizes),
				func(_ context.Context, _ *stage.Chunk, size int, dst []uint32) ([]uint32, error) {
					return append(dst, make([]uint32, size*unit)...), nil
				}, stage.Workers(4))
			batches, done := stage.ToChan(copied(items)), start(t.Context(), p)
			for _, size := range sizes {
				batch := receive(t, batches)
				equal(t, name, len(batch.Data), size*unit)
				time.Sleep(time.Second)
				batch.Release()
			}
			must(t, receive(t, done).err)
		}, clmem.Budget(24*unit*4))
	}
}

func TestARealShortageNamesTheTotal(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(3))
		record(copied(counter(p, 1000, 1)))
		_, err := run(t, p)
		wantError(t, err, clmem.ErrBudget, "need 24000 bytes")

		p = stage.New(dev)
		record(copied(ramps(p, slices.Values([]int{3000}))))
		_, err = run(t, p)
		wantError(t, err, clmem.ErrBudget, "needs at least 24000 bytes")
	}, clmem.Budget(20_000))
}

func TestMemoryGrowsWithTheFiltersAndNotWithTheirSquare(t *testing.T) {
	peak := func(filters int) int64 {
		dev := cltest.Open(t)
		p := stage.New(dev)
		in := counter(p, 1<<10, 2)
		for k := range filters {
			stage.ToWriter(stage.Filter(in, "x > k", ops.Vars{"k": k}), io.Discard)
		}
		mustRun(t, p)
		return dev.Usage().Peak
	}
	if few, many := peak(3), peak(30); many > 10*few {
		t.Errorf("3 Filters take %d bytes, and 30 take %d", few, many)
	}
}

func TestTheMemoryOfAHugeWindowFollowsTheInput(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		huge := stage.Window{Size: math.MaxInt32, Hop: 1, Out: 1}
		record(stage.Windows(ramps(p, slices.Values([]int{10, 20})), "huge", huge,
			func(*stage.Chunk, int, clmem.View[uint32], clmem.View[uint32]) flow.Command {
				panic(errors.New("no window is complete"))
			}))
		mustRun(t, p)
	}, clmem.Budget(1<<20))
}
