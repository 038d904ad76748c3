package stage

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
)

// A Chunk identifies one piece of every stream of a pipeline on its way from the sources to the
// sinks. Its methods are safe for concurrent use, and stay valid after the chunk is finished.
type Chunk struct {
	pipeline *Pipeline
	slot     *slot
	seq      int64
	label    string // for errors and traces
	parts    []part // by stream. The comment on run says who owns them

	key     int64
	closing bool      // it ends a group
	last    bool      // it closes the last group
	filled  time.Time // when the sources let go of it

	ctx    context.Context // ends when the chunk is given up
	giveUp context.CancelCauseFunc
	failed atomic.Bool // it has taken its turn for a verdict

	work    atomic.Pointer[work]               // while step functions are called for it
	lent    atomic.Pointer[map[*stream][]byte] // while a Go stage is
	temps   map[memory]claimant                // those that its steps have used, if there are several phases
	reached atomic.Int32                       // sinks that have taken it
	batches []<-chan struct{}                  // by sink: closed when its Batch is released, or nil

	mu   sync.Mutex
	vars map[any]any // *Var[M] to *M
}

// part is one stream's share of a chunk, in elements.
type part struct {
	store  store // nil if the stream is not stored, or has no room yet
	length int
	kept   int // the Trim count, once a phase has fetched it
	offset int64
	needed int // the greatest length that it has had

	written bool // by a source, a Go stage or a command
	missing bool // the step that should have written it did not, so it counts as empty
	adopted bool // its store is a slice that a Go stage gave up
	zeroed  bool // a count's first element has been cleared
}

// valid returns how many elements mean anything.
func (p *part) valid() int {
	if p.missing {
		return 0
	}
	return p.length
}

// newChunk gives s to chunk seq.
func (r *run) newChunk(s *slot, seq int64) *Chunk {
	c := &Chunk{
		pipeline: r.plan.pipeline,
		slot:     s,
		seq:      seq,
		label:    "chunk " + strconv.FormatInt(seq, 10),
		parts:    make([]part, len(r.plan.streams)),
	}
	c.ctx, c.giveUp = s.chunkContext()
	for i, st := range r.plan.streams {
		c.parts[i] = part{store: s.stores[i], length: max(st.capacity, 0)}
		if s.stores[i] != nil {
			s.stores[i].reset()
		}
	}
	return c
}

// Seq returns the chunk's number. The first is 0.
func (c *Chunk) Seq() int64 { return c.seq }

// Device returns the device that holds the chunk's buffers and runs its steps.
func (c *Chunk) Device() *clmem.Device { return c.slot.device }

// Key returns the key of the chunk's group, or 0 without [CutBy].
func (c *Chunk) Key() int64 { return c.key }

// EndsGroup reports whether this is a group's closing chunk. See [Emit].
func (c *Chunk) EndsGroup() bool { return c.closing }

func (c *Chunk) part(s *stream) *part {
	if s.pipeline != c.pipeline {
		panic("stage: " + s.name + " and " + c.label + " belong to different pipelines")
	}
	return &c.parts[s.index]
}

func (c *Chunk) offset(s *stream) int64 {
	for s.alike != nil {
		s = s.alike
	}
	return c.part(s).offset
}

// trimmed returns the length of s after any Trim, whose count a phase must have fetched.
func (c *Chunk) trimmed(s *stream) int {
	part := &c.parts[s.index]
	if s.count != nil {
		return min(part.kept, part.valid())
	}
	return part.valid()
}

// fill notes that the host has written n elements of s.
func (c *Chunk) fill(s *stream, n int) {
	part := &c.parts[s.index]
	part.length, part.needed, part.written = n, n, true
	if part.store != nil {
		part.store.filled(n)
	}
}

// hostData returns the elements of s, which a phase must have fetched.
func (c *Chunk) hostData(s *stream) []byte {
	n := c.trimmed(s)
	if n == 0 {
		return nil
	}
	return slices.Clip(c.parts[s.index].store.host()[:n*s.elemSize])
}

// lend starts user code that uses the streams' host memory, which stays valid until the code returns.
func (c *Chunk) lend(fn func() error, streams ...*stream) *call.Call {
	var borrowed []*pinned
	for _, s := range streams {
		if store := c.parts[s.index].store; store != nil {
			if memory := store.borrow(); memory != nil {
				borrowed = append(borrowed, memory)
			}
		}
	}
	return call.Start(func() error {
		for _, memory := range borrowed {
			defer memory.release()
		}
		return fn()
	})
}

// A Var carries one host value with each chunk, from the source through the steps to the sinks:
// a frame's header, say, or the messages to acknowledge. The zero Var is ready to use. It must not
// be copied after its first use.
type Var[M any] struct {
	_ [0]sync.Mutex // has go vet report copies
	_ byte          // gives each Var its own address
}

// At returns chunk c's value, which starts as M's zero value and lives as long as c. A chunk's
// sources, steps, Go stages and sinks run one after the other, so handing the value on needs no lock.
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
