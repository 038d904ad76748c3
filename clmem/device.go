package clmem

import (
	"fmt"
	"math"
	"os"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// Device is an open OpenCL device. Each [Open] makes one of its own, with its own
// memory and limits, even on the same hardware.
type Device struct {
	deviceRef
	engine *engine.Device
	info   DeviceInfo
}

// These aliases let flow reach the engine's objects without a name that users could see.
type (
	deviceRef = engine.DeviceRef
	region    = command.Region
	config    = engine.Config
)

// Option changes how [Open] opens a device.
type Option func(*config)

// Match chooses the best device that s describes, in any letter case: by its ID,
// by "gpu" or "cpu", or by part of its name or its platform's. An empty s is no choice.
func Match(s string) Option { return func(c *config) { c.Match = s } }

// Budget limits the bytes allocated at one time, pinned memory included. An allocation that would
// pass it fails at once with [ErrBudget], and names the largest live buffers. A [Temp] may wait for room.
//
// Neither it nor [Usage] counts the memory that some commands take for themselves, from the pool of the Temps:
//
//   - A Copy between devices: 8 MiB of pinned memory, and up to 4 MiB for each side that has host flags.
//   - A Fill that the driver cannot do, of a region with gaps or of a buffer that the host may not write: up to 1 MiB,
//     and the pattern.
//   - The bytes copied, for a Copy within one allocation that has gaps or is between overlapping sub-buffers, for a
//     copy between an image and a rectangle with gaps, and for a CopyImage of which only one side is Normalized.
//   - On PoCL and Rusticl the same, for a copy between a sub-buffer and a rectangle or an image. A rectangle with gaps
//     in a sub-buffer also takes its whole span. On Rusticl, a copy from an image to an offset in a buffer takes its
//     bytes.
//   - On PoCL-Remote, a view or a sub-buffer that is given to a kernel.
//
// Nor do they count what the pool rounds a Temp up by while there is room: at most an eighth, or 256 bytes. Up to 64
// idle blocks stay in the pool, and give way to New. Before the pool grows, it cuts them down to twice the most that it
// has had in use, or to 16 MiB if that is more.
func Budget(bytes int64) Option { return func(c *config) { c.Budget = bytes } }

// MaxJobs sets how many jobs may be unfinished before flow.Start blocks. The default is 1024.
func MaxJobs(n int) Option { return func(c *config) { c.MaxJobs = n } }

// Serial uses one queue, so that no commands overlap. It is a baseline for measurements, and a debugging aid.
func Serial() Option { return func(c *config) { c.Serial = true } }

// Profile has the device keep timestamps, for flow's traces.
func Profile() Option { return func(c *config) { c.Profile = true } }

// Open opens the device that [Match] chooses; without that, the one that the environment
// variable CLFLOW_DEVICE chooses in the same way; and otherwise the best, a discrete GPU first.
// If there is none, the error matches [ErrNoDevice].
//
// Then come an integrated GPU, an accelerator and a CPU, and among those of one kind the widest. Makers of GPUs count
// compute units differently, so one counts as 8 lanes for Intel, as 128 for NVIDIA, Apple and RDNA under AMD's own
// driver, and otherwise as 64. That is an estimate: name the device if it matters.
func Open(opts ...Option) (*Device, error) {
	d, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("clmem: open: %w", err)
	}
	return d, nil
}

func open(opts []Option) (*Device, error) {
	c := config{Budget: math.MaxInt64, MaxJobs: 1024}
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	if c.Budget < 0 {
		return nil, errs.Invalidf("Budget(%d) is negative", c.Budget)
	}
	if c.MaxJobs < 1 {
		return nil, errs.Invalidf("MaxJobs(%d) is less than 1", c.MaxJobs)
	}
	found, driver, err := discover(c.Driver)
	if err != nil {
		return nil, err
	}
	c.Driver = driver
	chosen, err := pick(found, c.Match)
	if c.Match == "" {
		chosen, err = pick(found, os.Getenv("CLFLOW_DEVICE"))
		if err != nil {
			err = fmt.Errorf("CLFLOW_DEVICE: %w", err)
		}
	}
	if err != nil {
		return nil, err
	}
	d := &Device{info: chosen.DeviceInfo}
	d.deviceRef, err = engine.Open(chosen.ID, chosen.raw, c, d)
	if err != nil {
		return nil, err
	}
	d.engine, err = engine.DeviceOf(d)
	return d, err
}

// Info describes the device.
func (d *Device) Info() DeviceInfo { return d.info }

// Usage is the memory allocated on a device, in bytes. Sub-buffers and views add nothing to it.
type Usage struct {
	Live    int64            // now, including closed buffers that commands still use
	Peak    int64            // the most that Live has been
	Buffers map[string]int64 // Live, by the name of each buffer, Temp, image or pinned block
}

// Usage returns a snapshot of the device's allocations.
func (d *Device) Usage() Usage {
	var u Usage
	u.Live, u.Peak, u.Buffers = d.engine.Usage()
	return u
}

// Close fails the commands that the driver does not have yet with [ErrClosed], unmaps
// unclaimed mappings, waits for the driver, and frees every buffer, program and pinned block.
//
// It never waits for user code. If mappings are still claimed or host functions still
// running, it returns an error that names each, and their memory lives until they end.
// Calling it again returns nil.
func (d *Device) Close() error {
	if d == nil || d.engine == nil {
		return nil
	}
	if err := d.engine.Close(); err != nil {
		return fmt.Errorf("clmem: close: %w", err)
	}
	return nil
}
