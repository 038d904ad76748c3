package stage_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// A trap holds a call until the run is over and the device is closed, and then has it use its slice.
type trap struct{ entered, opened, left chan struct{} }

func newTrap() *trap {
	return &trap{make(chan struct{}), make(chan struct{}), make(chan struct{})}
}

func (tr *trap) hold(use func()) {
	close(tr.entered)
	<-tr.opened
	use()
	close(tr.left)
}

func (tr *trap) open(t testing.TB) {
	t.Helper()
	close(tr.opened)
	receive(t, tr.left)
}

// after returns a Reader that delivers text and then falls into the trap.
func (tr *trap) after(text string) io.Reader {
	return io.MultiReader(strings.NewReader(text), readerFunc(func(dst []byte) (int, error) {
		tr.hold(func() { clear(dst) })
		return len(dst), nil
	}))
}

// large makes a chunk big enough for the allocator to give its pages back to the system when it is freed.
const large = 1 << 20

func TestABlockedReaderHoldsUpNeitherRunNorClose(t *testing.T) {
	const text = "one\ntwo\nthr"
	for name, opts := range map[string][]stage.SourceOption{
		"plain":     nil,
		"records":   {stage.Delimiter('\n')},
		"lingering": {stage.Delimiter('\n'), stage.Linger(time.Millisecond)},
		"patient":   {stage.Linger(time.Hour)},
	} {
		for _, how := range []string{"stop", "cancel"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
					ctx, cancel := context.WithCancelCause(cltest.Context(t))
					defer cancel(nil)
					p, trap := stage.New(dev), newTrap()
					var out strings.Builder
					stage.ToWriter(copied(stage.FromReader[byte](p, trap.after(text), large, opts...)), &out)
					done := start(ctx, p)
					receive(t, trap.entered)
					if how == "stop" {
						p.Stop()
						must(t, receive(t, done).err)
						equal(t, "output", out.String(), text)
					} else {
						cancel(errBoom)
						err := receive(t, done).err
						wantError(t, err, context.Canceled)
						wantError(t, err, errBoom)
					}
					equal(t, "live bytes", dev.Usage().Live, 0)
					must(t, dev.Close())
					trap.open(t)
				})
			})
		}
	}
}

func TestABlockedWriterHoldsUpNeitherCancellationNorClose(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		ctx, cancel := context.WithCancel(cltest.Context(t))
		defer cancel()
		p, trap := stage.New(dev), newTrap()
		text, late := strings.Repeat("x", large), ""
		stage.ToWriter(copied(stage.FromReader[byte](p, strings.NewReader(text), large)), writerFunc(func(data []byte) (int, error) {
			trap.hold(func() { late = string(data) })
			return len(data), nil
		}))
		done := start(ctx, p)
		receive(t, trap.entered)
		cancel()
		wantError(t, receive(t, done).err, context.Canceled)
		must(t, dev.Close())
		trap.open(t)
		equal(t, "the Write's data is intact", late == text, true)
	})
}

func TestAFillThatIgnoresItsContextIsLeftBehindWithValidMemory(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p, trap := stage.New(dev), newTrap()
		got := record(copied(stage.FromFunc(p, large, func(_ context.Context, c *stage.Chunk, dst []byte) (int, error) {
			if c.Seq() == 2 {
				trap.hold(func() { clear(dst) })
			}
			return copy(dst, "ab"), nil
		})))
		done := start(cltest.Context(t), p)
		receive(t, trap.entered)
		p.Stop()
		wantError(t, receive(t, done).err, nil, "source did not return after Stop")
		equal(t, "output", string(got.all()), "abab")
		if err := dev.Close(); dev.Info().Unified {
			must(t, err)
		} else {
			wantError(t, err, nil, "source#2 staging")
		}
		trap.open(t)
		eventually(t, "the staging memory to be freed", func() bool { return dev.Usage().Live == 0 })
	})
}

func TestStopKeepsWhatFillReturnsWithItsContextsError(t *testing.T) {
	p := stage.New(cltest.Open(t))
	got := record(stage.FromFunc(p, 8, func(ctx context.Context, _ *stage.Chunk, dst []byte) (int, error) {
		p.Stop()
		<-ctx.Done()
		return copy(dst, "last"), errors.Join(errors.New("fetch"), ctx.Err())
	}))
	mustRun(t, p)
	equal(t, "output", string(got.all()), "last")
}

func TestClosingTheInputAfterStopIsNoError(t *testing.T) {
	dev := cltest.Open(t)
	for _, closed := range []error{io.ErrClosedPipe, io.EOF} {
		for _, kind := range []string{"reader", "func"} {
			p := stage.New(dev)
			input := io.MultiReader(strings.NewReader("aab"), readerFunc(func([]byte) (int, error) {
				p.Stop()
				return 0, closed
			}))
			var in *stage.Stream[uint16]
			if kind == "reader" {
				in = stage.FromReader[uint16](p, input, 1)
			} else {
				in = stage.FromFunc(p, 1, func(_ context.Context, _ *stage.Chunk, dst []uint16) (int, error) {
					if err := binary.Read(input, binary.NativeEndian, dst); err != nil {
						return 0, err
					}
					return 1, nil
				})
			}
			counter(p, 1, endless) // zipped sources learn of Stop late
			var out strings.Builder
			stage.ToWriter(in, &out)
			mustRun(t, p)
			equal(t, kind+" output", out.String(), "aa")
		}
	}
}

func TestStopDeliversTheRestOfALongSlice(t *testing.T) {
	p := stage.New(cltest.Open(t), stage.Depth(1))
	ch := make(chan []uint32, 2)
	ch <- ramp(18)
	ch <- ramp(1)
	in := stage.FromChan(p, ch, 4)
	got := record(in)
	stage.ToFunc(in, func(context.Context, *stage.Chunk, []uint32) error {
		p.Stop()
		return nil
	})
	mustRun(t, p)
	equalSlices(t, "output", got.all(), ramp(18))
	equal(t, "slices left in the channel", len(ch), 1)
}

func TestNothingIsReadAfterAnEarlyStopOrCancellation(t *testing.T) {
	dev := cltest.Open(t)
	input := strings.NewReader("text")
	p := stage.New(dev)
	stage.FromReader[byte](p, input, 2)
	p.Stop()
	p.Stop()
	equal(t, "Chunks", mustRun(t, p).Chunks, 0)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p = stage.New(dev)
	stage.FromReader[byte](p, input, 2)
	wantError(t, receive(t, start(ctx, p)).err, context.Canceled)
	equal(t, "unread bytes", input.Len(), 4)
}

func TestCancellationAtAnyMomentLeavesAPrefixAndNoMemory(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		for i := range 30 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*100*time.Microsecond)
			p := stage.New(dev)
			got := record(copied(counter(p, 4, endless)))
			wantError(t, receive(t, start(ctx, p)).err, context.DeadlineExceeded)
			cancel()
			equalSlices(t, "output", got.all(), ramp(4*len(got.chunks)))
			equal(t, "live bytes", dev.Usage().Live, 0)
		}
	})
}

func TestLingerSendsWholeRecordsOfAQuietStream(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		r, w := io.Pipe()
		defer w.Close()
		p := stage.New(dev, stage.Depth(1))
		batches := stage.ToChan(copied(stage.FromReader[byte](p, r, 64, stage.Delimiter('\n'), stage.Linger(time.Millisecond))))
		done := start(cltest.Context(t), p)
		for _, turn := range []struct{ write, want string }{
			{"one\ntw", "one\n"}, {"o", ""}, {"\nthree\n", "two\nthree\n"}, {"four\n", "four\n"},
		} {
			_, err := io.WriteString(w, turn.write)
			must(t, err)
			if turn.want == "" {
				time.Sleep(settle)
				continue
			}
			batch := receive(t, batches)
			equal(t, "chunk", string(batch.Data), turn.want)
			batch.Release()
		}
		must(t, w.Close())
		must(t, receive(t, done).err)
	})
}

func TestFromChanPacksSlicesOnlyWhenItLingers(t *testing.T) {
	dev := cltest.Open(t)
	for _, test := range []struct {
		opts []stage.SourceOption
		want []int
	}{
		{nil, []int{1, 0, 4, 2, 2}},
		{[]stage.SourceOption{stage.Linger(time.Hour)}, []int{4, 4, 1}},
	} {
		ch := make(chan []uint32, 4)
		for _, n := range []int{1, 0, 6, 2} {
			ch <- ramp(n)
		}
		close(ch)
		p := stage.New(dev)
		got := record(stage.FromChan(p, ch, 4, test.opts...))
		mustRun(t, p)
		var lengths []int
		for _, chunk := range got.chunks {
			lengths = append(lengths, len(chunk))
		}
		equalSlices(t, "lengths", lengths, test.want)
		equalSlices(t, "output", got.all(), slices.Concat(ramp(1), ramp(6), ramp(2)))
	}
}
