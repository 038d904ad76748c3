package stage_test

import (
	"context"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

// These tests run on each simulated device, which takes every liberty that OpenCL allows and shows a hang at once.

func endPhase(s *stage.Stream[uint32]) {
	stage.Visit(s, "look", func(context.Context, *stage.Chunk, []uint32) error { return nil })
}

func TestWhatTheHostFilledLastsThroughEveryPhase(t *testing.T) {
	for name, source := range map[string]func(*stage.Pipeline) *stage.Stream[uint32]{
		"a source":   func(p *stage.Pipeline) *stage.Stream[uint32] { return counter(p, 4, 6) },
		"a Go stage": func(p *stage.Pipeline) *stage.Stream[uint32] { return relayed(counter(p, 4, 6)) },
	} {
		t.Run(name, func(t *testing.T) {
			simtest.OnEachModel(t, func(f *simtest.Fixture) {
				p := stage.New(f.Dev, stage.Depth(2))
				in := source(p)
				p.Step("mark", func(c *stage.Chunk) flow.Command { return flow.Fill(in.At(c).Slice(0, 1), 99) })
				endPhase(copied(in))
				got := record(copied(in))
				mustRun(f, p)
				want := ramp(24)
				for chunk := range slices.Chunk(want, 4) {
					chunk[0] = 99
				}
				equalSlices(f, "output", got.all(), want)
			})
		})
	}
}

func relayed(in *stage.Stream[uint32]) *stage.Stream[uint32] {
	return stage.Host(in, "relay", func(_ context.Context, _ *stage.Chunk, in, _ []uint32) ([]uint32, error) { return in, nil })
}

// A chunk of this length is one whose slice the device may take over.
func TestALongChunkLastsThroughAPhaseWithNoSteps(t *testing.T) {
	const long = 1 << 19
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		p := stage.New(f.Dev, stage.Depth(1))
		in := ramps(p, slices.Values([]int{long}))
		endPhase(counter(p, 1, 1))
		got := record(relayed(copied(in)))
		mustRun(f, p)
		equal(f, "the output is the input", slices.Equal(got.all(), ramp(long)), true)
	})
}

func TestPaddedWindowsEndWhateverTheRoom(t *testing.T) {
	const size, hop, length = 5, 3, 14
	padded := append(ramp(length), make([]uint32, size)...)
	var want []uint32
	for start := 0; start < length; start += hop {
		want = append(want, padded[start:start+size]...)
	}
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		for depth := 1; depth <= 3; depth++ {
			for _, chunkLen := range []int{1, 2, 7, length} {
				p := stage.New(f.Dev, stage.Depth(depth))
				got := record(stage.Windows(relayed(counter(p, chunkLen, int64(length/chunkLen))), "spread",
					stage.Window{Size: size, Hop: hop, Out: size, Pad: true},
					func(_ *stage.Chunk, n int, in, out clmem.View[uint32]) flow.Command {
						var copies []flow.Command
						for j := range n {
							copies = append(copies, flow.Copy(out.Slice(j*size, (j+1)*size), in.Slice(j*hop, j*hop+size)))
						}
						return flow.Group("", copies...)
					}))
				mustRun(f, p)
				equalSlices(f, "windows", got.all(), want)
			}
		}
	}, clmem.MaxJobs(1))
}

func TestOffsetsFollowTheLengthsThatALaterPhaseSets(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		p := stage.New(f.Dev, stage.OnError(forgive))
		in, cut, either := counter(p, 4, 5), stage.NewStream[uint32](p, 4), stage.NewStream[uint32](p, stage.AnyLength)
		fillIf := func(parity int64) func(*stage.Chunk) flow.Command {
			return func(c *stage.Chunk) flow.Command {
				if c.Seq()%2 != parity {
					return nil
				}
				return flow.Copy(either.Resize(c, 4), in.At(c))
			}
		}
		p.Step("copy", func(c *stage.Chunk) flow.Command { return flow.Copy(cut.At(c), in.At(c)) })
		p.Step("even", fillIf(0))
		stage.Visit(in, "drop", func(_ context.Context, c *stage.Chunk, _ []uint32) error {
			if c.Seq() == 2 {
				return errBoom
			}
			return nil
		})
		p.Step("cut", func(c *stage.Chunk) flow.Command { cut.Resize(c, 1); return nil })
		p.Step("odd", fillIf(1))
		gotCut, gotEither := record(cut), record(either)
		mustRun(f, p)
		// The dropped chunk counts with the length that it had by then.
		equalSlices(f, "offsets of the stream that is cut", gotCut.offsets, []int64{0, 1, 6, 7})
		equalSlices(f, "offsets of the stream that either phase fills", gotEither.offsets, []int64{0, 4, 12, 16})
	})
}
