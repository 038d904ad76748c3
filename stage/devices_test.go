package stage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// openDevices opens every device, or the only one twice. The options are for the last.
func openDevices(t *testing.T, lastOpts ...clmem.Option) []*clmem.Device {
	t.Helper()
	infos, err := clmem.Devices()
	must(t, err)
	if len(infos) == 1 {
		if os.Getenv("CLFLOW_TEST_DEVICES") == "2" {
			t.Fatalf("CLFLOW_TEST_DEVICES is 2, but the only device is %s", infos[0].Name)
		}
		infos = append(infos, infos[0])
	}
	var devices []*clmem.Device
	for i, info := range infos {
		opts := []clmem.Option{clmem.Match(info.ID)}
		if i == len(infos)-1 {
			opts = append(opts, lastOpts...)
		}
		devices = append(devices, cltest.Open(t, opts...))
	}
	return devices
}

func TestDevicesShareTheChunksAndKeepTheOrder(t *testing.T) {
	const chunkLen, chunks = 8, 24
	devices := openDevices(t, cltest.Discrete())
	kernels := map[*clmem.Device]func(string) flow.Kernel{}
	for _, dev := range devices {
		kernels[dev] = build(t, dev)
	}
	p := stage.New(devices[0], stage.Also(devices[1:]...))
	seen := map[*clmem.Device]int64{}
	got := record(stage.Apply(counter(p, chunkLen, chunks), "affine", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		seen[c.Device()]++
		return kernels[c.Device()]("affine").With(in.Len(), in, out)
	}))
	stats := mustRun(t, p)

	want := ramp(chunkLen * chunks)
	for i := range want {
		want[i] = want[i]*3 + 1
	}
	equalSlices(t, "output", got.all(), want)
	equal(t, "devices that got chunks", len(seen), len(devices))
	equal(t, "devices in the Stats", len(stats.Devices), len(devices))
	for i, dev := range devices {
		equal(t, "device", stats.Devices[i].Device, dev)
		equal(t, "its chunks", stats.Devices[i].Chunks, seen[dev])
		equal(t, "its live bytes", dev.Usage().Live, 0)
	}
}

// The first chunk's work ends only after the second's has, on another device.
func TestDevicesWorkAtOnceAndALateChunkKeepsItsPlace(t *testing.T) {
	devices := openDevices(t)
	p := stage.New(devices[0], stage.Also(devices[1:]...), stage.Depth(1))
	out := copied(counter(p, 4, 6))
	overtaken := make(chan struct{})
	p.Step("race", func(c *stage.Chunk) flow.Command {
		return flow.MapFunc(out.At(c), flow.ForUpdate, func(ctx context.Context, _ []uint32) error {
			switch c.Seq() {
			case 0:
				select {
				case <-overtaken:
				case <-ctx.Done():
				}
			case 1:
				close(overtaken)
			}
			return ctx.Err()
		})
	})
	got := record(out)
	must(t, receive(t, start(cltest.Context(t), p)).err)
	equalSlices(t, "output", got.all(), ramp(24))
}

func TestDevicesDeliverTheChunksBeforeALoss(t *testing.T) {
	for name, opts := range map[string][]clmem.Option{"native": nil, "staged": {cltest.Discrete()}} {
		t.Run(name, func(t *testing.T) {
			var lost atomic.Bool
			unplug := cltest.Wrap(func(d cl.Driver) cl.Driver {
				return cl.Around(d, func(name string, call func() error) error {
					err := call()
					if lost.Load() && (name == "clWaitForEvents" || name == "clGetEventInfo") {
						return errors.Join(err, errBoom)
					}
					return err
				})
			})
			devices := openDevices(t, append(opts, unplug)...)
			p := stage.New(devices[0], stage.Also(devices[1:]...))
			out := copied(counter(p, 4, endless))
			got := record(out)
			stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
				lost.Store(c.Seq() >= 10)
				return nil
			})
			stats, err := run(t, p)

			wantError(t, err, clmem.ErrDeviceLost, fmt.Sprintf("chunk %d:", stats.Chunks))
			if stats.Chunks <= 10 {
				t.Errorf("only %d chunks were delivered", stats.Chunks)
			}
			equalSlices(t, "output", got.all(), ramp(4*int(stats.Chunks)))
			for _, dev := range devices {
				equal(t, "live bytes", dev.Usage().Live, 0)
			}
			if err := devices[len(devices)-1].Close(); err != nil {
				wantError(t, err, clmem.ErrDeviceLost)
			}
		})
	}
}
