// Package cltest has what the tests of every package share: devices, deadlines and the check for leaks.
package cltest

import (
	"context"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
)

// Timeout is how long a test waits for anything. It is generous, since only a hang should reach it.
const Timeout = 2 * time.Minute

// Open opens a device, or fails the test. When the test ends, closing the device must succeed.
func Open(t testing.TB, opts ...clmem.Option) *clmem.Device {
	t.Helper()
	d, err := clmem.Open(opts...)
	if err != nil {
		t.Fatal(err)
	}
	closeAfter(t, d)
	return d
}

func closeAfter(t testing.TB, d *clmem.Device) {
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
}

// SkipOtherFamily leaves the kernels that the device would not choose out of a -short run. Compiling those takes minutes.
func SkipOtherFamily(t *testing.T, gpu bool) {
	t.Helper()
	if testing.Short() && gpu != algo.TuningOf(Open(t)).GPU {
		t.Skip("-short has only the device's own family of kernels")
	}
}

// Context ends after Timeout, or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// Driver has Open use the given driver, with its handles in the ledger that Main checks.
func Driver(d cl.Driver) clmem.Option {
	return func(c *engine.Config) { c.Driver, c.Sleep = Track(d), time.Sleep }
}

// Wrap has Open use what wrap makes of the driver chosen so far, which by default is the system's.
func Wrap(wrap func(cl.Driver) cl.Driver) clmem.Option {
	return func(c *engine.Config) {
		if c.Driver == nil {
			c.Driver, _ = cl.Load() // if it fails, Open tries again and reports why
		}
		if c.Driver != nil {
			c.Driver = wrap(c.Driver)
		}
	}
}

// Describe changes what the driver says of its devices.
func Describe(change func(*cl.DeviceInfo)) clmem.Option {
	return Wrap(func(d cl.Driver) cl.Driver { return redescribed{d, change} })
}

// Discrete has the device deny that it shares the host's memory, so that the paths for discrete GPUs run.
func Discrete() clmem.Option { return Describe(func(info *cl.DeviceInfo) { info.Unified = false }) }

type redescribed struct {
	cl.Driver
	change func(*cl.DeviceInfo)
}

func (r redescribed) Devices() ([]cl.DeviceInfo, error) {
	devices, err := r.Driver.Devices()
	for i := range devices {
		r.change(&devices[i])
	}
	return devices, err
}

// Until waits until the condition holds, and fails the test if ctx ends first.
func Until(ctx context.Context, t testing.TB, what string, condition func() bool) {
	t.Helper()
	for !condition() {
		select {
		case <-ctx.Done():
			t.Fatalf("timed out before %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
