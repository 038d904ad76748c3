package engine

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/pool"
)

// Config holds the options of one Open.
type Config struct {
	// Only tests set these two. Nil stands for the system's OpenCL, and for real time.
	Driver cl.Driver
	Sleep  func(time.Duration)

	Match   string
	Budget  int64
	MaxJobs int
	Serial  bool
	Profile bool
}

// Device is an OpenCL context with its queues.
type Device struct {
	// Fixed by Open.
	Backend *backend.Context
	Label   string // tells this Open from every other
	Public  any    // the *clmem.Device, a type that this package cannot name
	number  int64
	config  Config

	Operations atomic.Value // what package algo has compiled for the device, which lives as long

	// Guarded by the lock, except where they say otherwise.
	lifetime
	roster
	scheduler
	budget budget
	pool   pool.Pool[blockKind, blockState]
	temps  temps
}

// DeviceRef is embedded by the public Device, so that other packages can reach the engine's.
type DeviceRef struct{ device *Device }

func (r DeviceRef) deviceOf() *Device { return r.device }

// DeviceOf returns the device behind a value that embeds a DeviceRef.
func DeviceOf(x interface{ deviceOf() *Device }) (*Device, error) {
	if v := reflect.ValueOf(x); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() || x.deviceOf() == nil {
		return nil, errs.Invalidf("the device is nil; get one from Open")
	}
	return x.deviceOf(), nil
}

var opens atomic.Int64

// Open makes a context on the device. The id names it in errors and traces.
func Open(id string, info cl.DeviceInfo, config Config, public any) (DeviceRef, error) {
	file, err := traceFile()
	if err != nil {
		return DeviceRef{}, err
	}
	d := &Device{Label: id, Public: public, config: config}
	d.number = opens.Add(1)
	if d.number > 1 {
		d.Label = fmt.Sprintf("%s#%d", id, d.number)
	}
	options := backend.Options{Queues: maxQueues, Profile: config.Profile || file != nil, Sleep: config.Sleep, Lose: d.loseLocking}
	if config.Serial {
		options.Queues = 1
	}
	d.Backend, err = backend.Open(config.Driver, info, options)
	if err != nil {
		return DeviceRef{}, err
	}
	d.lifetime = lifetime{
		swept: make(chan struct{}), freeingHost: semaphore.NewWeighted(1), resources: map[*resource]struct{}{}, foreign: map[*op]struct{}{},
	}
	d.roster = roster{jobs: map[*Job]struct{}{}, leads: map[unsafe.Pointer]*lead{}}
	d.dispatcher.background = d.dispatchInBackground
	d.dispatcher.alwaysInBackground = d.Backend.Quirks.Has(cl.RunsInFlush)
	d.pool.Free = d.freeBlock
	d.budget.closing = map[*Memory]struct{}{}
	d.makeQueues()
	lock()
	defer unlock()
	order.devices[d] = struct{}{}
	return DeviceRef{d}, nil
}

// unusable says why the device takes no more commands, or returns nil.
func (d *Device) unusable() error {
	if d.lost == nil && d.closed {
		return d.closedError()
	}
	return d.lost
}

func (d *Device) closedError() error { return fmt.Errorf("device %s is %w", d.Label, errs.ErrClosed) }

// useDriverUnlocking calls the driver, unless the device is closed or lost. Close waits for the call.
func (d *Device) useDriverUnlocking(call func() error) error {
	if d.closed {
		return d.closedError()
	}
	if d.lost != nil {
		return d.lost
	}
	d.busy++
	unlock()
	err := call()
	lock()
	d.leave()
	return err
}

func (d *Device) leave() {
	d.busy--
	announce()
}

// lose gives the device up: after a command fails inside the driver, OpenCL promises nothing about its context.
func (d *Device) lose(cause error) {
	if d.lost == nil {
		d.lost = fmt.Errorf("%w: %s: %w", errs.ErrDeviceLost, d.Label, cause)
		d.interruptJobs(d.lost)
		d.progress.Broadcast()
	}
}

// loseLocking takes the lock, and returns the error with which the device was lost.
func (d *Device) loseLocking(cause error) error {
	lock()
	defer unlock()
	d.lose(cause)
	return d.lost
}

func (d *Device) isLostLocking() bool {
	lock()
	defer unlock()
	return d.lost != nil
}

func (d *Device) interruptJobs(cause error) {
	for job := range d.jobs {
		job.exec.interrupt(d, cause)
	}
	d.openGates()
	announce()
}
