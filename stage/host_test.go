package stage_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// ramps is a source with a chunk of each length.
func ramps(p *stage.Pipeline, lengths iter.Seq[int], opts ...stage.HostOption) *stage.Stream[uint32] {
	return stage.FromEach(p, lengths, func(_ context.Context, _ *stage.Chunk, n int, dst []uint32) ([]uint32, error) {
		dst = slices.Grow(dst, n)
		for i := range n {
			dst = append(dst, uint32(i))
		}
		return dst, nil
	}, opts...)
}

func forgive(*stage.Chunk, error) error { return nil }

// Each stage's calls wait for one another, and all the stages wait for the last.
func TestTheDefaultDepthLetsAllWorkersWork(t *testing.T) {
	const workers = 4
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		var all sync.WaitGroup
		all.Add(2 * workers)
		meet := func(c *stage.Chunk, first int64) {
			if c.Seq() >= first && c.Seq() < first+workers {
				all.Done()
				all.Wait()
			}
		}
		p := stage.New(dev)
		batches := stage.ToChan(stage.Host(copied(stage.FromEach(p, slices.Values(ramp(20)),
			func(_ context.Context, c *stage.Chunk, item uint32, dst []uint32) ([]uint32, error) {
				meet(c, workers)
				return append(dst, item), nil
			}, stage.Workers(workers))), "encode",
			func(_ context.Context, c *stage.Chunk, in, _ []uint32) ([]uint32, error) {
				meet(c, 0)
				return in, nil
			}, stage.Workers(workers)))
		done := start(cltest.Context(t), p)
		for i := range uint32(20) {
			batch := receive(t, batches)
			equalSlices(t, "batch", batch.Data, []uint32{i})
			batch.Release()
		}
		must(t, receive(t, done).err)
	})
}

func TestMemoryFollowsTheChunksInFlight(t *testing.T) {
	const depth, long = 4, 1 << 19
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		var lengths []int
		for i := range 5 * depth { // each slot gets a long one
			lengths = append(lengths, 100+long*(i%(depth+1)/depth))
		}
		p := stage.New(dev, stage.Depth(depth))
		items := func(yield func(int) bool) {
			for i, n := range lengths {
				if n > long {
					eventually(t, "the last long chunk's memory to go", func() bool {
						return p.Stats().Chunks == int64(i) && dev.Usage().Live < long
					})
				}
				if !yield(n) {
					return
				}
			}
		}
		stage.ToFunc(copied(ramps(p, items)), func(_ context.Context, c *stage.Chunk, data []uint32) error {
			if !slices.Equal(data, ramp(lengths[c.Seq()])) {
				return errBoom
			}
			return nil
		})
		mustRun(t, p)
		one := int64(2 * 4 * long * 5 / 4) // two streams, with room to grow
		if !dev.Info().Unified {
			one *= 2
		}
		if peak := dev.Usage().Peak; peak > one*11/10 {
			t.Errorf("the peak is %d bytes, and one long chunk takes %d", peak, one)
		}
	})
}

func TestSteadyLengthsAllocateNoMoreBuffers(t *testing.T) {
	const depth, streams = 2, 2
	spy := new(driverSpy)
	p := stage.New(cltest.Open(t, cltest.Wrap(spy.watch)), stage.Depth(depth))
	discard(copied(ramps(p, slices.Values(slices.Repeat([]int{300_000, 280_000, 310_000}, 8)))))
	mustRun(t, p)
	// A store starts small, and the first long one may count as an exception. Each has up to two buffers.
	if limit := 1 + depth*streams*3*2; spy.made > limit {
		t.Errorf("%d buffers were made for 24 chunks, want at most %d", spy.made, limit)
	}
}

func TestResizeKeepsWhatEarlierStepsWrote(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		in, grown := ramps(p, slices.Values([]int{3, 3})), stage.NewStream[uint32](p, stage.AnyLength)
		p.Step("head", func(c *stage.Chunk) flow.Command {
			equal(t, "length at first", grown.At(c).Len(), 0)
			return flow.Copy(grown.Resize(c, 3), in.At(c))
		})
		p.Step("tail", func(c *stage.Chunk) flow.Command {
			return flow.Group("", flow.Fill(grown.Resize(c, 5000).Slice(3, 5000), 9), flow.Fill(in.Resize(c, 5000).Slice(3, 5000), 9))
		})
		gotIn, got := record(in), record(grown)
		mustRun(t, p)
		want := slices.Repeat(append(ramp(3), slices.Repeat([]uint32{9}, 4997)...), 2)
		equalSlices(t, "output", got.all(), want)
		equalSlices(t, "input", gotIn.all(), want)
		equalSlices(t, "offsets", got.offsets, []int64{0, 5000})
	})
}

func TestAGoStageReadsFurtherStreamsAndFlushesItsTail(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		a := counter(p, 2, 3)
		b := copied(ramps(p, slices.Values([]int{1, 2, 0})))
		var held []uint32
		got := record(stage.Host(a, "delay", func(_ context.Context, c *stage.Chunk, in, dst []uint32) ([]uint32, error) {
			dst, held = append(dst, held...), slices.Concat(in, b.Data(c))
			return dst, nil
		}, stage.Reads(b), stage.Closing()))
		mustRun(t, p)
		equal(t, "chunks", fmt.Sprint(got.chunks), "[[] [0 1 0] [2 3 0 1] [4 5]]")
	})
	p := stage.New(cltest.Open(t))
	in := counter(p, 1, 1)
	other := copied(in)
	stage.Visit(in, "pry", func(_ context.Context, c *stage.Chunk, _ []uint32) error {
		other.Data(c)
		return nil
	})
	_, err := run(t, p)
	wantError(t, err, clmem.ErrInvalid, "pry, chunk 0", "Reads")
}

func TestStopEndsTheIteratorOrLeavesItBehind(t *testing.T) {
	dev := cltest.Open(t)
	for _, blocks := range []bool{false, true} {
		p, trap, ended := stage.New(dev), newTrap(), false
		got := record(ramps(p, func(yield func(int) bool) {
			yield(1)
			if p.Stop(); blocks {
				trap.hold(func() { ended = !yield(3) })
				return
			}
			ended = !yield(2)
		}))
		mustRun(t, p)
		want := "[[0] [0 1]]"
		if blocks {
			want = "[[0]]"
			trap.open(t)
		}
		equal(t, "chunks", fmt.Sprint(got.chunks), want)
		equal(t, "the iterator was told to end", ended, true)
	}
}

func TestLastingDamageEndsTheRunWithoutAQuestion(t *testing.T) {
	for name, declare := range map[string]func(p *stage.Pipeline, dev *clmem.Device) error{
		"source, chunk 0": func(p *stage.Pipeline, _ *clmem.Device) error {
			stage.FromReader[byte](p, readerFunc(func([]byte) (int, error) { return 0, errBoom }), 1)
			return errBoom
		},
		"source, chunk 1: panic": func(p *stage.Pipeline, _ *clmem.Device) error {
			ramps(p, func(yield func(int) bool) {
				yield(1)
				panic(errBoom)
			})
			return errBoom
		},
		"source, chunk 0: panic": func(p *stage.Pipeline, _ *clmem.Device) error {
			stage.FromReader[byte](p, strings.NewReader("text"), 2, stage.CutBy(func(byte) int64 { panic(errBoom) }))
			return errBoom
		},
		"chunk 2": func(p *stage.Pipeline, _ *clmem.Device) error {
			counter(p, 1, 2)
			stage.Emit(p, "total", 1, func(*stage.Chunk, clmem.View[byte]) flow.Command { panic(errBoom) })
			return errBoom
		},
		"build, chunk 0": func(p *stage.Pipeline, dev *clmem.Device) error {
			stage.Visit(counter(p, 1, 2), "build", func(context.Context, *stage.Chunk, []uint32) error {
				_, err := flow.Build(dev, "no source")
				return err
			})
			return clmem.ErrInvalid
		},
		"closed": func(p *stage.Pipeline, dev *clmem.Device) error {
			copied(stage.FromFunc(p, 1, func(context.Context, *stage.Chunk, []byte) (int, error) {
				_ = dev.Close() // it reports the source's mapping
				return 1, nil
			}))
			return clmem.ErrClosed
		},
	} {
		t.Run(name, func(t *testing.T) {
			dev := cltest.Open(t)
			p := stage.New(dev, stage.OnError(func(_ *stage.Chunk, err error) error {
				t.Errorf("OnError is asked about %v", err)
				return io.EOF
			}))
			cause := declare(p, dev)
			_, err := run(t, p)
			wantError(t, err, cause, name)
		})
	}
}

func TestSpoiledStateEndsTheRunAtTheNextChunk(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		state, err := clmem.New[uint32](dev, 1)
		must(t, err)
		defer state.Close()
		var asked []int64
		p := stage.New(dev, stage.OnError(func(c *stage.Chunk, _ error) error {
			asked = append(asked, c.Seq())
			return nil
		}))
		got := record(stage.Apply(counter(p, 1, 9), "count", func(c *stage.Chunk, _, out clmem.View[uint32]) flow.Command {
			return flow.Group("", flow.MapFunc(state, flow.ForUpdate, func(_ context.Context, n []uint32) error {
				if n[0]++; c.Seq() == 2 {
					return errBoom
				}
				return nil
			}), flow.Copy(out, state))
		}))
		_, err = run(t, p)
		wantError(t, err, flow.ErrSpoiled, "chunk 3")
		equalSlices(t, "OnError's chunks", asked, []int64{2})
		equalSlices(t, "output", got.all(), []uint32{1, 2})
	})
}

// The Write is blocked for longer than one that the end of the run would leave behind.
func TestADroppedChunkKeepsItsMemoryUntilEverySinkHasReturned(t *testing.T) {
	p, trap := stage.New(cltest.Open(t), stage.Depth(1), stage.OnError(forgive)), newTrap()
	in := stage.FromReader[byte](p, strings.NewReader("ab"), 1)
	var written []byte
	stage.ToWriter(in, writerFunc(func(data []byte) (int, error) {
		if len(written) == 0 {
			trap.hold(func() {})
		}
		written = append(written, data...)
		return len(data), nil
	}))
	stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []byte) error {
		if <-trap.entered; c.Seq() == 0 {
			return errBoom
		}
		return nil
	})
	done := start(cltest.Context(t), p)
	eventually(t, "the drop", func() bool { return p.Stats().Dropped == 1 })
	time.Sleep(3 * settle)
	trap.open(t)
	must(t, receive(t, done).err)
	equal(t, "written", string(written), "ab")
}
