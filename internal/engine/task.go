package engine

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
	"github.com/clflow/clflow/internal/errs"
)

// A task is an op that has no position in a queue. It starts once its predecessors have
// ended, mostly on a goroutine of its own, and its successors are held until it has ended.

func (o *op) isTask() bool { return o.Kind >= Recovery || o.blocksCaller() }

// blocksCaller reports whether the op is a transfer that the driver would wait for inside the call.
func (o *op) blocksCaller() bool {
	return o.Lane != ComputeLane && o.Kind == Queued && o.Device.Backend.Quirks.Has(cl.BlockingPageable) &&
		(o.Lane == DownloadLane || o.Bytes > backend.PageableAsync) && !o.usesLockedPages()
}

// worker is a permit that one op has at a time, such as for a transfer that blocks its caller. The
// other ops stay held, where they take no thread and can be dropped.
type worker struct {
	busy    bool
	waiting fifo[*ticket]
}

// workerFor returns nil if the op needs none.
func (o *op) workerFor() *worker {
	switch {
	case o.Kind == Across && o.Copy.Lender() == &o.Copy.Src:
		return &o.source().copier
	case o.Kind == Across:
		return &o.Device.copier
	case o.blocksCaller():
		return &o.Device.queueFor(o.Lane).worker
	}
	return nil
}

// await blocks the ticket until the worker, which is busy, wakes it.
func (w *worker) await(t *ticket) {
	w.waiting.push(t)
	t.blockers++
}

func (w *worker) wakeNext() {
	for !w.busy && w.waiting.len() > 0 {
		if t := w.waiting.pop(); t.op != nil {
			t.worker = w
			t.unblock()
			return
		}
	}
}

func (o *op) startTask() {
	o.state = working
	o.screen()
	if o.err != nil || o.Kind == Recovery {
		o.endTask()
		return
	}
	o.bindSlots(nil)
	w := o.workerFor()
	if w != nil {
		w.busy = true
	}
	if o.Kind == Foreign {
		o.Device.foreign[o] = struct{}{}
	} else if o.Kind != HostFunc {
		o.enterDriver()
	}
	go o.work(w)
}

// enterDriver makes Close wait for the task.
func (o *op) enterDriver() {
	o.addInDriver(1)
	o.Device.busy++
	if o.Kind == Across {
		o.source().busy++
	}
}

func (o *op) leaveDriver() {
	o.addInDriver(-1)
	o.Device.leave()
	if o.Kind == Across {
		o.source().leave()
	}
}

// work runs without the lock.
func (o *op) work(w *worker) {
	began, slots := clock.Now(), o.bindings.Slots
	end := func(lane string, err error) {
		o.traceOnHost(firstPhase, lane, began, err)
		lock()
		defer unlock()
		if o.Kind != HostFunc {
			o.leaveDriver()
		}
		err = cmp.Or(err, o.deviceLost())
		if err != nil {
			o.fail(err)
		}
		if w != nil {
			w.busy = false
			w.wakeNext()
		}
		o.endTask()
		dispatchUnlocking()
	}
	switch o.Kind {
	case HostFunc:
		callHostFunc(o.exec.ctx, o.Func, func(err error) { end(functionLane, err) })
	case Foreign:
		o.runForeign(func(err error) { end(taskLane, err) })
	case Verdict:
		end(taskLane, o.Judge(slots))
	case Across:
		n := len(o.Copy.Dst.Work.Slots)
		end(taskLane, o.Copy.Run(slots[:n], slots[n:]))
	default:
		_, err := o.Device.Backend.RunNow(o.Device.queueFor(o.Lane).backend, &o.Work, slots)
		end(taskLane, err)
	}
}

// runForeign runs without the lock.
func (o *op) runForeign(then func(error)) {
	context, q := o.Device.Backend, o.Device.queueFor(ComputeLane).backend
	errs.Protect(func() error {
		if err := context.Provide(o.bindings.Slots...); err != nil {
			return err
		}
		return o.Native(q.Handle, o.bindings.Slots)
	}, func(err error) {
		lock()
		delete(o.Device.foreign, o)
		o.enterDriver()
		unlock()
		// Empty work ends after whatever the function enqueued, even if it then failed.
		_, failure := context.RunNow(q, new(backend.Work), nil)
		then(cmp.Or(err, failure))
	})
}

func (o *op) endTask() {
	o.ticket.release()
	o.finish()
}

type hostFuncKey struct{}

// callHostFunc calls the user's function, without the lock, with a context that Start refuses until it has returned.
func callHostFunc(ctx context.Context, fn func(context.Context) error, then func(error)) {
	running := new(atomic.Bool)
	running.Store(true)
	errs.Protect(func() error { return fn(context.WithValue(ctx, hostFuncKey{}, running)) }, func(err error) {
		running.Store(false)
		then(err)
	})
}

// insideHostFunc needs no lock.
func insideHostFunc(ctx context.Context) bool {
	running, ok := ctx.Value(hostFuncKey{}).(*atomic.Bool)
	return ok && running.Load()
}
