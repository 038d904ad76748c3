package stage_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

type asker = func(context.Context, uint32) (uint32, error)

func ask(ctx context.Context, serve asker, q uint32) <-chan error {
	result := make(chan error, 1)
	go func() {
		answer, err := serve(ctx, q)
		if err == nil && answer != q {
			err = errors.New("the answer is another call's")
		}
		result <- err
	}()
	return result
}

// echo answers each query with itself, once check has let its chunk pass.
func echo(p *stage.Pipeline, maxBatch int, linger time.Duration, check func(queries []uint32) ([]uint32, error)) asker {
	return stage.Serve(p, maxBatch, linger, func(queries *stage.Stream[uint32]) *stage.Stream[uint32] {
		return copied(stage.Host(queries, "check", func(_ context.Context, _ *stage.Chunk, in, _ []uint32) ([]uint32, error) {
			return check(in)
		}))
	})
}

func pass(queries []uint32) ([]uint32, error) { return queries, nil }

func TestServePacksCallsAndGivesEachItsAnswer(t *testing.T) {
	const callers, rounds = 8, 5
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		ctx, p := cltest.Context(t), stage.New(dev, stage.Also(cltest.Open(t)))
		serve := echo(p, callers, time.Hour, pass)
		var calls sync.WaitGroup
		for caller := range uint32(callers) {
			calls.Go(func() { // before Run
				for round := range uint32(rounds) {
					if err := <-ask(ctx, serve, caller*100+round); err != nil {
						t.Error(err)
					}
				}
			})
		}
		done := start(ctx, p)
		calls.Wait()
		p.Stop()
		result := receive(t, done)
		must(t, result.err)
		equal(t, "Chunks", result.stats.Chunks, rounds)
	})
}

func TestAFailedChunkFailsOnlyItsOwnCalls(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		ctx, p := cltest.Context(t), stage.New(dev)
		serve := echo(p, 8, time.Millisecond, func(queries []uint32) ([]uint32, error) {
			switch queries[0] {
			case 1:
				panic(errBoom)
			case 2:
				return slices.Repeat(queries, 2), nil
			}
			return queries, nil
		})
		done := start(ctx, p)
		wantError(t, receive(t, ask(ctx, serve, 1)), errBoom, "check, chunk 0")
		wantError(t, receive(t, ask(ctx, serve, 2)), clmem.ErrInvalid, "2 answers for 1 queries")
		must(t, receive(t, ask(ctx, serve, 3)))
		p.Stop()
		result := receive(t, done)
		must(t, result.err)
		equal(t, "Dropped", result.stats.Dropped, 2)
	})
}

func TestEveryCallReturnsHoweverServingEnds(t *testing.T) {
	dev := cltest.Open(t)
	for _, how := range []string{"Stop", "cancel", "OnError"} {
		t.Run(how, func(t *testing.T) {
			ctx := cltest.Context(t)
			running, cancel := context.WithCancel(ctx)
			defer cancel()
			p, trap := stage.New(dev, stage.Depth(1), stage.OnError(func(_ *stage.Chunk, err error) error { return err })), newTrap()
			serve := echo(p, 1, 0, func(queries []uint32) ([]uint32, error) {
				if trap.hold(func() {}); how == "OnError" {
					return nil, errBoom
				}
				return queries, nil
			})
			done := start(running, p)
			inFlight := ask(ctx, serve, 1)
			receive(t, trap.entered)
			waiting := ask(ctx, serve, 2)
			impatient, giveUp := context.WithTimeout(ctx, settle)
			defer giveUp()
			wantError(t, receive(t, ask(impatient, serve, 3)), context.DeadlineExceeded)

			want := map[string]error{"cancel": context.Canceled, "OnError": errBoom}[how]
			switch how {
			case "Stop":
				p.Stop()
			case "cancel":
				cancel()
			}
			trap.open(t)
			for _, err := range []error{receive(t, inFlight), receive(t, done).err} {
				if !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
			wantError(t, receive(t, waiting), clmem.ErrClosed)
			wantError(t, receive(t, ask(ctx, serve, 4)), clmem.ErrClosed)
		})
	}

	p := stage.New(dev, stage.Depth(0))
	early := ask(cltest.Context(t), echo(p, 1, 0, pass), 1)
	_, err := run(t, p)
	wantError(t, err, clmem.ErrInvalid)
	wantError(t, receive(t, early), clmem.ErrClosed)
}
