package engine

import (
	"cmp"

	"github.com/clflow/clflow/internal/cl"
)

// pageableAsync is the largest upload from pageable memory that drivers copy aside without blocking.
const pageableAsync = 64 << 10

// onHost reports whether the op runs outside the queues' books: it starts once its
// predecessors have ended, and its successors are held until it has.
func (o *op) onHost() bool {
	return o.task != nil || o.recovers || o.blocksCaller()
}

func (o *op) blocksCaller() bool {
	return o.send != nil && o.device.quirks.Has(cl.BlockingPageable) && o.mapper == nil && len(o.loans) == 0 &&
		(o.lane == downloadLane || o.lane == uploadLane && o.bytes > pageableAsync)
}

func (o *op) startTask() {
	if o.screen(); o.err != nil || o.recovers {
		o.endTask()
		return
	}
	o.state = working
	if !o.userCode {
		o.eachDevice(func(d *Device) { d.busy++ })
	}
	go o.work()
}

// work runs without the lock.
func (o *op) work() {
	began := Now()
	task := o.task
	if task == nil {
		task = func(o *op) error { return o.device.queueFor(o.lane).runInTurn(func(s *sender) { o.send(s, o) }) }
	}
	protect(func() error { return task(o) }, func(err error) {
		if o.userCode {
			lock()
			o.state = scheduled // what is left is the driver's, and Close waits for that
			o.eachDevice(func(d *Device) { d.busy++ })
			unlock()
			// The marker ends after whatever the function enqueued, even if it then failed.
			err = cmp.Or(err, o.device.queueFor(computeLane).runInTurn(func(s *sender) { s.next(cl.OpMarker) }))
		}
		o.traceOnHost(firstPhase, "host tasks", began, err)

		lock()
		defer unlock()
		o.eachDevice((*Device).leave)
		if err = cmp.Or(err, o.deviceLost()); err != nil {
			o.fail(err)
		}
		o.endTask()
	})
}

// runInTurn sends work and waits for it, without the lock.
func (q *queue) runInTurn(send func(*sender)) error {
	q.turn.Lock()
	defer q.turn.Unlock()
	_, err := q.device.runNow(q.handle, send)
	return err
}

func (o *op) endTask() {
	o.ticket.release()
	o.finish()
}

// eachDevice visits the device of each region, so one device perhaps several times.
func (c *Command) eachDevice(visit func(*Device)) {
	for i := range c.accesses {
		if a := &c.accesses[i]; a.host == nil {
			visit(a.memory.device)
		}
	}
}

func (c *Command) deviceLost() error {
	if c.device == nil {
		return nil
	}
	err := c.device.lost
	if c.task != nil {
		c.eachDevice(func(d *Device) { err = cmp.Or(err, d.lost) })
	}
	return err
}
