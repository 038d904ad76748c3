package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
)

// resource is something that commands use and that is freed when it is closed and they have ended.
type resource struct {
	device   *Device
	users    int
	closed   bool
	free     func()
	orphaned runtime.Cleanup // closes it if the program can no longer reach it
}

func (d *Device) adopt(r *resource, free func()) {
	r.device, r.free = d, free
	d.resources[r] = struct{}{}
}

func (r *resource) unuse() {
	r.users--
	r.freeIfUnused()
}

func (r *resource) close() {
	r.closed = true
	r.orphaned.Stop() // which would keep the whole device in memory for as long as the hold lives, and a collection more
	r.orphaned = runtime.Cleanup{}
	r.freeIfUnused()
}

func (r *resource) freeIfUnused() {
	if free := r.free; r.closed && r.users == 0 && free != nil {
		r.free = nil
		delete(r.device.resources, r)
		free()
		announce()
	}
}

// Close frees the resource once the commands that use it have ended. It does not wait for them.
func (r *resource) Close() {
	lock()
	defer unlock()
	r.close()
}

// garbage is a handle for the dispatcher to release, outside the lock.
type garbage struct {
	kind     cl.Kind
	handle   cl.Handle
	released chan struct{} // if not nil, closed afterwards
}

func (d *Device) discard(g garbage) {
	d.trash = append(d.trash, g)
	d.kick()
}

// quiet reports whether the driver has nothing of ours, and nothing is on its way there.
func (d *Device) quiet() bool {
	return d.busy == 0 && !d.dispatching && !d.kicked &&
		!slices.ContainsFunc(d.queues, func(q *queue) bool { return q.ops.len() > 0 || q.watched })
}

// Close waits for the driver, but never for user code. What that still holds is freed when it ends.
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
	_ = await(context.Background(), d.quiet)
	for r := range d.resources {
		r.close()
	}
	_ = await(context.Background(), d.quiet)

	failure := errors.Join(d.stray, d.heldByUsers())
	d.stray = nil
	lingering := len(d.resources) > 0
	unlock()
	if !lingering {
		return errors.Join(failure, d.tearDown())
	}
	go func() {
		if err := d.tearDown(); err != nil {
			slog.Warn("clflow: closing a device", "device", d.label, "error", err)
		}
	}()
	return failure
}

func (d *Device) tearDown() error {
	lock()
	_ = await(context.Background(), func() bool { return len(d.resources) == 0 && d.quiet() })
	for _, q := range d.queues {
		close(q.wake)
	}
	unlock()
	d.waiters.Wait()
	err := d.destroy()
	lock()
	defer unlock()
	delete(order.devices, d)
	if d.lost != nil {
		err = nil // its jobs have already said so
	}
	return errors.Join(d.stray, err)
}

func (d *Device) heldByUsers() error {
	var holders []string
	for job := range d.jobs {
		for i := range job.run.ops {
			switch o := &job.run.ops[i]; {
			case o.state == finished || o.device != d:
			case o.state == working && o.userCode:
				holders = append(holders, "the running "+o.name())
			case o.mapping == nil || o.mapping.state != claimed:
			case o.mapper.Func != nil:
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
	return fmt.Errorf("device %s is closed, but memory lives on until these end: %s", d.label, strings.Join(holders, ", "))
}
