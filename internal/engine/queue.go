package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
)

// Lane is the queue that a heavy command takes on a discrete device, whose copy engines run beside its kernels.
type Lane uint8

// The lanes.
const (
	ComputeLane Lane = iota
	UploadLane
	DownloadLane
	// expressLane never has a kernel or waits for another queue, so what is put there is soon done.
	expressLane
	maxQueues = 4
)

// scheduler is the part of a device that owns its queues.
type scheduler struct {
	queues     []*queue
	lastSeq    uint64
	inFlight   int // commands that the dispatcher has taken and that have not ended
	dispatcher dispatcher
	progress   sync.Cond // on the order's lock: a queue has retired ops, or the device is lost
	waiters    sync.WaitGroup
	copier     worker // for copies to other devices
}

// queue is the engine's record of an in-order OpenCL queue. Sequence numbers are the device's, so they rise along it with gaps.
type queue struct {
	device  *Device
	index   int
	name    string
	backend *backend.Queue
	wake    chan struct{}

	ops fifo[*op] // scheduled and unfinished
	// The last op that has ended, that the dispatcher has flushed, and that it has taken: ended ≤ issued ≤ taken.
	// The op at issued is a checkpoint, so the waiter always has an event to wait for.
	ended, issued, taken uint64
	takenOps, inFlight   int  // the ops up to taken, and the commands that they stand for
	paused               bool // its next op waits for the driver to catch up

	lastHeavy uint64        // the last op that may stop the queue for long
	lastSlow  uint64        // the last one that is, or waits for, a slow kernel or a large transfer
	busySince time.Duration // when the driver could start on the first of ops
	watched   bool          // a goroutine is the queue's waiter
	lastEnd   time.Duration // of its last span; the waiter's own
	worker    worker        // for transfers that block their caller
}

func (d *Device) makeQueues() {
	d.progress.L = &order.mu
	for i, q := range d.Backend.Queues {
		name := [...]string{"compute", "upload", "download", "express"}[i]
		if d.config.Serial {
			name = "queue"
		} else if d.Backend.Info.Unified {
			name = fmt.Sprint("queue ", i+1)
		}
		d.queues = append(d.queues, &queue{
			device: d, index: i, name: name, backend: q,
			wake: make(chan struct{}, 1), lastEnd: math.MinInt64,
		})
		d.waiters.Go(d.queues[i].serve)
	}
}

// queueFor needs no lock.
func (s *scheduler) queueFor(l Lane) *queue { return s.queues[int(l)%len(s.queues)] }

func (q *queue) hasSlowWork() bool { return q.lastSlow > q.ended }

// placement is the part of an op that its queue owns.
type placement struct {
	position
	waits      [maxQueues]uint64 // for each other queue, the last position to wait for
	checkpoint bool              // it gets an event, and the waiter stops at it
	unmaps     bool              // the map has ended, and the op now stands for the unmap
	passedOn   bool              // its temporaries may have a next user
	depth      int               // length of the chain of events behind it
	event      cl.Event
}

// position is a place in a queue. It stays meaningful after its op has been reused.
type position struct {
	queue *queue
	seq   uint64
}

// Finished implements hazard.User.
func (p position) Finished() bool { return p.seq <= p.queue.ended }

// Implies implements hazard.User.
func (p position) Implies(earlier position) bool {
	return p.queue == earlier.queue && p.seq >= earlier.seq
}

// onward returns the ops of the queue from this position, which is unfinished.
func (p position) onward() []*op {
	ops := p.queue.ops.all()
	i, _ := slices.BinarySearchFunc(ops, p.seq, func(o *op, seq uint64) int { return cmp.Compare(o.seq, seq) })
	return ops[i:]
}

// demand returns the op at this position, and asks for an event for it. If the dispatcher
// has already taken the op, the event of the queue's next checkpoint stands in.
func (p position) demand() *op {
	o := p.onward()[0]
	if o.seq > p.queue.taken {
		o.checkpoint = true
	}
	return o
}

// lastIn returns, for each of a device's queues, the last of the positions that is in it.
func (d *Device) lastIn(positions []position) (last [maxQueues]uint64) {
	for _, p := range positions {
		if q := p.queue; q.device == d {
			last[q.index] = max(last[q.index], p.seq)
		}
	}
	return last
}
