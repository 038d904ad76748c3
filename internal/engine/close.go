package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
)

// lifetime is the part of a device that knows what must end before it can be torn down.
type lifetime struct {
	closed    bool
	swept     chan struct{} // closed when the first Close has done all that it can
	lost      error
	stray     error // driver failures that belong to no job, for Close to report
	busy      int   // goroutines that are using the driver outside the queues
	resources map[*resource]struct{}
	foreign   map[*op]struct{} // Natives whose functions are running

	freeingHost *semaphore.Weighted // acquired before the lock is taken, so that thousands of host buffers are not freed on as many threads
}

// quiet reports whether the driver has nothing of ours, and nothing is on its way there.
func (d *Device) quiet() bool {
	return d.busy == 0 && !d.dispatcher.running &&
		!slices.ContainsFunc(d.queues, func(q *queue) bool { return q.ops.len() > 0 || q.watched })
}

func (d *Device) unused() bool { return len(d.resources)+len(d.foreign) == 0 && d.pool.InUse() == 0 }

// Close waits for the driver, but never for user code. Memory that user code still holds is freed when the code ends.
func (d *Device) Close() error {
	lock()
	if d.closed {
		unlock()
		<-d.swept
		return nil
	}
	defer close(d.swept)
	d.closed = true
	d.interruptJobs(d.closedError())
	awaitUnlocking(d.quiet)
	for r := range d.resources {
		r.close()
	}
	awaitUnlocking(d.quiet)
	d.pool.Trim(0)
	held, lingering := d.heldByUsers(), !d.unused()
	unlock()

	failure := errors.Join(d.strayFailures(d.Backend.AwaitReleases()), held)
	if !lingering {
		return errors.Join(failure, d.tearDown())
	}
	go func() {
		if err := d.tearDown(); err != nil {
			slog.Warn("clflow: closing a device", "device", d.Label, "error", err)
		}
	}()
	return failure
}

// strayFailures takes the lock, and returns the failures that nobody has been told of, joined with another.
func (d *Device) strayFailures(another error) (err error) {
	lock()
	defer unlock()
	if d.lost != nil {
		another = nil // its jobs have already said so
	}
	err = errors.Join(d.stray, another)
	d.stray = nil
	return err
}

// tearDown takes the lock.
func (d *Device) tearDown() error {
	lock()
	awaitUnlocking(func() bool { return d.unused() && d.quiet() })
	d.pool.Trim(0)
	for _, q := range d.queues {
		close(q.wake)
	}
	unlock()
	d.waiters.Wait()
	err := d.strayFailures(d.Backend.Destroy())
	lock()
	defer unlock()
	delete(order.devices, d)
	return err
}

func (d *Device) heldByUsers() error {
	var holders []string
	for o := range d.foreign {
		holders = append(holders, "the running "+o.name())
	}
	for job := range d.jobs {
		for _, o := range job.exec.ops {
			switch {
			case o.state == finished || o.Device != d:
			case o.mapping == nil || o.mapping.state != claimed:
			case o.Mapper.Func != nil:
				holders = append(holders, "the running MapFunc of "+o.accesses[0].describe())
			default:
				holders = append(holders, "the claimed mapping of "+o.accesses[0].describe())
			}
		}
	}
	if len(holders) == 0 {
		return nil
	}
	slices.Sort(holders)
	return fmt.Errorf("device %s is closed, but memory lives on until these end: %s", d.Label, strings.Join(holders, ", "))
}
