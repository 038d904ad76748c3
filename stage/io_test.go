package stage_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// A lateContext is cancelled at once, but tells the contexts made from it only when asked to. So does any
// context, for a moment, if it has many children or is of the user's own type.
type lateContext struct {
	context.Context
	cancelled atomic.Bool
	done      chan struct{}
}

func newLateContext() *lateContext {
	return &lateContext{Context: context.Background(), done: make(chan struct{})}
}

func (c *lateContext) Done() <-chan struct{} { return c.done }

func (c *lateContext) Err() error {
	if c.cancelled.Load() {
		return context.Canceled
	}
	return nil
}

func TestACancellationIsNeverTakenForAnEnd(t *testing.T) {
	dev := cltest.Open(t)
	for _, then := range []string{"children hear", "channel closes", "Stop"} {
		ctx, pieces := newLateContext(), make(chan []byte)
		p := stage.New(dev)
		var out strings.Builder
		stage.ToWriter(stage.FromChan(p, pieces, 64, stage.Delimiter('\n')), &out)
		done := start(ctx, p)
		pieces <- []byte("pay 10")
		pieces <- []byte("0")
		switch ctx.cancelled.Store(true); then {
		case "children hear":
			close(ctx.done)
		case "channel closes":
			close(pieces)
		default:
			p.Stop()
		}
		wantError(t, receive(t, done).err, context.Canceled)
		equal(t, then+": output", out.String(), "")
	}
}

func TestASinkThatCancelsAndFailsIsNotAcknowledged(t *testing.T) {
	ctx, p := newLateContext(), stage.New(cltest.Open(t))
	stage.ToFunc(counter(p, 1, 1), func(context.Context, *stage.Chunk, []uint32) error {
		ctx.cancelled.Store(true)
		return errBoom
	})
	fates := recordFates(p)
	wantError(t, receive(t, start(ctx, p)).err, context.Canceled)
	equalSlices(t, "fates", *fates, []string{"0 lost"})
}

func TestNoDatagramLosesBytes(t *testing.T) {
	const size, count = 1472, 7
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		for _, opts := range [][]stage.SourceOption{nil, {stage.Linger(settle)}} {
			conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
			must(t, err)
			defer conn.Close()
			var want []byte
			for i := range count + 1 {
				datagram := bytes.Repeat([]byte{byte('a' + i)}, size)
				if i == count {
					datagram = []byte("end")
				}
				_, err := conn.WriteTo(datagram, conn.LocalAddr())
				must(t, err)
				want = append(want, datagram...)
			}
			p := stage.New(dev)
			got := record(copied(stage.FromReader[byte](p, readerFunc(func(dst []byte) (int, error) {
				n, err := conn.Read(dst)
				if n == len("end") {
					err = io.EOF
				}
				return n, err
			}), 2048, opts...)))
			mustRun(t, p)
			equal(t, "output", string(got.all()), string(want))
		}
	})
}

func TestWhatCannotWorkFailsAtOnce(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(4096))
		record(copied(stage.FromReader[byte](p, strings.NewReader("text"), int(min(256<<20, dev.Info().MaxAlloc)))))
		_, err := run(t, p)
		wantError(t, err, clmem.ErrBudget, "lower Depth")
		equal(t, "peak bytes", dev.Usage().Peak, 0)
	})
	var zero stage.Pipeline
	batches := stage.ToChan(counter(&zero, 1, 1))
	zero.Stop()
	_, err := run(t, &zero)
	wantError(t, err, clmem.ErrInvalid, "New")
	equal(t, "batch", receive(t, batches), nil)
}

// Intel's GPUs work in place only on whole cache lines, and Rusticl confuses maps that differ.
func TestWrappedBuffersAreWholeCacheLinesAndAlwaysMappedAlike(t *testing.T) {
	spy := new(driverSpy)
	dev := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Unified, info.Type = true, cl.TypeGPU }), cltest.Wrap(spy.watch))
	if !dev.Info().Unified {
		return // a remote device, whose claim is not believed
	}
	p, wrapped := stage.New(dev, stage.Depth(1)), 0
	in := stage.FromFunc(p, 7, func(_ context.Context, c *stage.Chunk, dst [][3]byte) (int, error) {
		if c.Seq() < int64(len(dst)) {
			return int(c.Seq()) + 1, nil
		}
		spy.mu.Lock()
		defer spy.mu.Unlock()
		for mem, spec := range spy.buffers {
			if spec.Flags&cl.UseHostPtr == 0 {
				continue
			}
			if wrapped++; spec.Size%64 != 0 || len(spy.maps[mem]) != 1 {
				t.Errorf("a buffer of %d bytes is mapped as %v", spec.Size, spy.maps[mem])
			}
		}
		return 0, io.EOF
	})
	out, count := copied(in), stage.NewStream[uint32](p, 1)
	p.Step("count", func(c *stage.Chunk) flow.Command { return flow.Fill(count.At(c), 1) })
	out.Trim(count)
	got := record(out)
	mustRun(t, p)
	equal(t, "elements", len(got.all()), 7)
	equal(t, "wrapped buffers", wrapped, 3)
}
