package stage

import (
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/clflow/clflow/clmem"
)

// A Chunk identifies one piece of every stream of a pipeline on its way from the sources to the
// sinks. Its methods are safe for concurrent use, and stay valid after the chunk is finished.
type Chunk struct {
	run   *run
	slot  *slot
	seq   int64
	label string // for errors and traces
	parts []part // by stream

	inSteps atomic.Bool
	mistake error // made by a step function

	computed chan struct{}  // closed when the device is done with the chunk, well or badly
	visits   sync.WaitGroup // the device and the sinks that have yet to see the chunk
	holders  atomic.Int32   // the same, and unreleased Batches
	released chan struct{}  // closed when there are no holders; nil without AfterSinks

	mu   sync.Mutex
	vars map[any]any // *Var[M] to *M
}

// part is one stream's share of a chunk, in elements.
type part struct {
	length int
	offset int64
}

func newChunk(r *run, s *slot, seq int64) *Chunk {
	c := &Chunk{
		run:      r,
		slot:     s,
		seq:      seq,
		label:    "chunk " + strconv.FormatInt(seq, 10),
		parts:    make([]part, len(r.streams)),
		computed: make(chan struct{}),
	}
	for i, st := range r.streams {
		c.parts[i].length = st.capacity
	}
	c.visits.Add(1 + len(r.sinks))
	c.holders.Store(int32(1 + len(r.sinks)))
	if len(r.after) > 0 {
		c.released = make(chan struct{})
	}
	return c
}

// Seq returns the chunk's number. The first is 0.
func (c *Chunk) Seq() int64 { return c.seq }

// Device returns the device that holds the chunk's buffers and runs its steps.
func (c *Chunk) Device() *clmem.Device { return c.slot.device }

func (c *Chunk) part(s *stream) *part {
	if s.pipeline != c.run.Pipeline {
		panic("stage: " + s.name + " and " + c.label + " belong to different pipelines")
	}
	return &c.parts[s.index]
}

func (c *Chunk) store(s *stream) store { return c.slot.stores[s.index] }

// leave ends the visit of the device or of a sink.
func (c *Chunk) leave() {
	c.release()
	c.visits.Done()
}

// release passes the slot on when its last holder lets go. It never blocks, even after Run.
func (c *Chunk) release() {
	switch {
	case c.holders.Add(-1) > 0:
	case c.released != nil:
		close(c.released)
	default:
		c.run.free <- c.slot
	}
}

// A Var carries one host value with each chunk, from the source through the steps to the sinks:
// a frame's header, say, or the messages to acknowledge. The zero Var is ready to use. It must not
// be copied after its first use.
type Var[M any] struct {
	_ [0]sync.Mutex // has go vet report copies
	_ byte          // gives each Var its own address
}

// At returns chunk c's value, which starts as M's zero value and lives as long as c. A chunk's
// sources, steps and sinks run one group after the other, so handing the value on needs no lock.
// Several sources run at the same time, however, and so do several sinks.
func (v *Var[M]) At(c *Chunk) *M {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.vars[v].(*M)
	if !ok {
		if c.vars == nil {
			c.vars = make(map[any]any)
		}
		value = new(M)
		c.vars[v] = value
	}
	return value
}
