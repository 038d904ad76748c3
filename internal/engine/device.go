package engine

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/internal/cl"
)

// Config holds the options of one Open.
type Config struct {
	Driver  cl.Driver // nil for the system's OpenCL; only tests set it
	Match   string
	Budget  int64
	MaxJobs int
	Serial  bool
	Profile bool
}

// Device is an OpenCL context with its queues.
type Device struct {
	// Fixed by Open.
	Info               cl.DeviceInfo
	label              string // tells this Open from every other
	driver             cl.Driver
	quirks             cl.Quirks
	config             Config
	issuesInBackground bool
	context            cl.Context
	queues             []*queue
	side               cl.Queue // for work that is in no job's way: zeroing, pinning, copying across devices
	scratch            cl.Mem   // a byte to copy to

	closed    bool
	swept     chan struct{} // closed when the first Close has done all that it can
	lost      error
	stray     error // driver failures that belong to no job, for Close to report
	busy      int   // goroutines that are using the driver outside the queues
	jobs      map[*Job]struct{}
	stalled   int // jobs that hold or wait behind a claimed mapping, as of the census
	turnstile *semaphore.Weighted
	resources map[*resource]struct{}
	ledger    ledger
	lastSeq   uint64

	progress sync.Cond // on the order's lock: a queue has retired ops, or the device is lost
	waiters  sync.WaitGroup

	backlog     fifo[*op] // scheduled, and not yet taken by the dispatcher
	trash       []garbage
	kicked      bool
	dispatching bool
	paused      bool // the backlog waits for the driver to catch up
	dispatcher  dispatcher

	staging     staging
	disposing   sync.Mutex   // so that thousands of host buffers are not freed on as many threads
	clockOffset atomic.Int64 // host clock minus device clock
}

// DeviceRef is embedded by the public Device, so that other packages can reach the engine's.
type DeviceRef struct{ device *Device }

func (r DeviceRef) deviceOf() *Device { return r.device }

// DeviceOf returns the device behind a value that embeds a DeviceRef.
func DeviceOf(x interface{ deviceOf() *Device }) (*Device, error) {
	if isNil(x) || x.deviceOf() == nil {
		return nil, Invalidf("the device is nil; get one from Open")
	}
	return x.deviceOf(), nil
}

var opens atomic.Int64

// Open makes a context on the device. The id names it in errors and traces.
func Open(id string, info cl.DeviceInfo, config Config) (DeviceRef, error) {
	file, err := traceFile()
	if err != nil {
		return DeviceRef{}, err
	}
	config.Profile = config.Profile || file != nil
	d := &Device{
		Info: info, label: id, driver: info.Quirks().Guard(config.Driver), quirks: info.Quirks(), config: config,
		swept: make(chan struct{}), jobs: map[*Job]struct{}{}, resources: map[*resource]struct{}{},
		turnstile: semaphore.NewWeighted(1), ledger: ledger{live: map[*Memory]struct{}{}},
	}
	if n := opens.Add(1); n > 1 {
		d.label = fmt.Sprintf("%s#%d", id, n)
	}
	d.issuesInBackground = d.quirks.Has(cl.RunsInFlush)
	d.dispatcher.sender.device, d.dispatcher.background, d.progress.L = d, d.dispatchInBackground, &order.mu
	if err := d.create(); err != nil {
		return DeviceRef{}, errors.Join(err, d.destroy())
	}
	for _, q := range d.queues {
		d.waiters.Go(q.serve)
	}
	lock()
	defer unlock()
	order.devices[d] = struct{}{}
	return DeviceRef{d}, nil
}

// create and destroy run without the lock.
func (d *Device) create() (err error) {
	if d.context, err = d.driver.CreateContext(d.Info.Handle); err != nil {
		return err
	}
	if d.side, err = d.driver.CreateQueue(d.context, d.Info.Handle, d.config.Profile); err != nil {
		return err
	}
	if d.config.Serial {
		d.addQueue("queue", d.side)
	}
	for i := 0; i < maxQueues && !d.config.Serial; i++ {
		handle, err := d.driver.CreateQueue(d.context, d.Info.Handle, d.config.Profile)
		if err != nil {
			return err
		}
		if d.Info.Unified {
			d.addQueue(fmt.Sprint("queue ", i+1), handle)
		} else {
			d.addQueue(lane(i).String(), handle)
		}
	}
	d.scratch, err = d.driver.CreateBuffer(d.context, cl.BufferSpec{Size: 1})
	return err
}

func (d *Device) destroy() error {
	failures := []error{d.staging.free(d), d.release(cl.KindMem, cl.Handle(d.scratch))}
	for _, q := range d.queues {
		if q.handle != d.side {
			failures = append(failures, d.release(cl.KindQueue, cl.Handle(q.handle)))
		}
	}
	failures = append(failures, d.release(cl.KindQueue, cl.Handle(d.side)), d.release(cl.KindContext, cl.Handle(d.context)))
	return errors.Join(failures...)
}

// release runs without the lock, and ignores a zero handle.
func (d *Device) release(kind cl.Kind, handle cl.Handle) error {
	if handle == 0 {
		return nil
	}
	return d.driver.Release(kind, handle)
}

// unusable says why the device takes no more commands, or returns nil.
func (d *Device) unusable() error {
	if d.lost == nil && d.closed {
		return d.closedError()
	}
	return d.lost
}

func (d *Device) closedError() error { return fmt.Errorf("device %s is %w", d.label, ErrClosed) }

// enter lets the caller use the driver without the lock. Close waits for its leave.
func (d *Device) enter() error {
	if d.closed {
		return d.closedError()
	}
	if d.lost == nil {
		d.busy++
	}
	return d.lost
}

func (d *Device) leave() {
	d.busy--
	announce()
}

// lose gives the device up: after a command fails inside the driver, OpenCL promises nothing about its context.
func (d *Device) lose(cause error) {
	if d.lost == nil {
		d.lost = fmt.Errorf("%w: %s: %w", ErrDeviceLost, d.label, cause)
		d.interruptJobs(d.lost)
		d.progress.Broadcast()
	}
}

// loseUnlocked returns the error with which the device was lost.
func (d *Device) loseUnlocked(cause error) error {
	lock()
	defer unlock()
	d.lose(cause)
	return d.lost
}

func (d *Device) interruptJobs(cause error) {
	for job := range d.jobs {
		job.run.interrupt(d, cause)
	}
	announce()
}
