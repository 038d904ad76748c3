package stage_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestBatchesCountAgainstDepthAndOutliveTheDevice(t *testing.T) {
	const chunkLen = large / 4
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(2))
		batches := stage.ToChan(copied(counter(p, chunkLen, endless)))
		done := start(cltest.Context(t), p)

		first, latest := receive(t, batches), receive(t, batches)
		for range 3 { // one batch is kept, and the other slot goes round
			time.Sleep(settle)
			equal(t, "batches beyond the depth", len(batches), 0)
			latest.Release()
			latest.Release()
			latest = receive(t, batches)
		}
		p.Stop()
		must(t, receive(t, done).err)
		equal(t, "batch after the last", receive(t, batches), nil)
		equal(t, "live bytes", dev.Usage().Live, 0)
		must(t, dev.Close())

		equal(t, "first Seq", first.Chunk.Seq(), 0)
		equal(t, "last Seq", latest.Chunk.Seq(), 4)
		want := ramp(5 * chunkLen)
		equalSlices(t, "first batch", first.Data, want[:chunkLen])
		equalSlices(t, "last batch", latest.Data, want[4*chunkLen:])
		first.Release()
		latest.Release()
	})
}

// The run's end is held up in the driver's unmap of the batch's memory.
func TestABatchCanBeUploadedWhileTheRunEnds(t *testing.T) {
	var armed atomic.Bool
	// The other device is simulated, since Oclgrind takes one call at a time in the whole process.
	trap, other := newTrap(), cltest.Open(t, cltest.Driver(clsim.New(1)))
	dev := cltest.Open(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if name == cl.OpUnmap.String() && armed.Swap(false) {
				trap.hold(func() {})
			}
			return call()
		})
	}))
	copied, err := clmem.New[uint32](other, 4)
	must(t, err)
	ctx, p, input := cltest.Context(t), stage.New(dev, stage.Depth(1)), make(chan []uint32, 1)
	input <- ramp(4)
	batches := stage.ToChan(stage.FromChan(p, input, 4))
	done := start(ctx, p)
	batch := receive(t, batches)
	defer batch.Release()
	armed.Store(true)
	p.Stop()
	receive(t, trap.entered)
	err = flow.Run(ctx, flow.Write(copied, batch.Data))
	trap.open(t)
	must(t, errors.Join(err, receive(t, done).err))
	got, err := flow.ReadAll(ctx, copied)
	must(t, err)
	equalSlices(t, "uploaded", got, ramp(4))
}

func recordFates(p *stage.Pipeline) *[]string {
	fates := new([]string)
	p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
		fate := "finished"
		if failure != nil {
			fate = "lost"
		}
		*fates = append(*fates, fmt.Sprint(c.Seq(), " ", fate))
		return nil
	})
	return fates
}

func TestAfterSinksWaitsForEverySinkAndBatch(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(3))
		out := copied(counter(p, 4, 2))
		batches, proceed := stage.ToChan(out), make(chan struct{})
		stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
			if c.Seq() == 1 {
				<-proceed
			}
			return nil
		})
		finished := make(chan int64, 2)
		p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
			finished <- c.Seq()
			return failure
		})
		done := start(cltest.Context(t), p)
		nothingYet := func(why string) {
			time.Sleep(settle)
			equal(t, "calls "+why, len(finished)+len(done), 0)
		}

		first, second := receive(t, batches), receive(t, batches)
		equal(t, "batch after the last", receive(t, batches), nil)
		second.Release()
		nothingYet("before the first batch is released")
		first.Release()
		equal(t, "chunk", receive(t, finished), 0)
		nothingYet("before the other sink returns")
		close(proceed)
		equal(t, "chunk", receive(t, finished), 1)
		must(t, receive(t, done).err)
	})
}

func TestAfterSinksHearsOfEveryChunkThatIsGivenUp(t *testing.T) {
	dev := cltest.Open(t)
	for _, where := range []string{"source", "sink", "after sinks", "cancel"} {
		t.Run(where, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(cltest.Context(t))
			defer cancel(nil)
			try := func(here string, c *stage.Chunk) error {
				if here == where && c.Seq() == 4 {
					return errBoom
				}
				return nil
			}
			var filled atomic.Int64
			p := stage.New(dev)
			in := stage.FromFunc(p, 1, func(_ context.Context, c *stage.Chunk, _ []byte) (int, error) {
				filled.Add(1)
				return 1, try("source", c)
			})
			stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []byte) error { return try("sink", c) })
			p.AfterSinks(func(_ context.Context, c *stage.Chunk, _ error) error {
				if err := try("cancel", c); err != nil {
					cancel(err)
				}
				return try("after sinks", c)
			})
			fates := recordFates(p)
			wantError(t, receive(t, start(ctx, p)).err, errBoom)

			want := []string{"0 finished", "1 finished", "2 finished", "3 finished", "4 lost"}
			for seq := int64(len(want)); seq < filled.Load(); seq++ {
				want = append(want, fmt.Sprint(seq, " lost"))
			}
			equalSlices(t, "fates", *fates, want)
		})
	}
}
