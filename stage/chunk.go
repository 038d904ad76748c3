package stage

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/store"
)

// A Chunk identifies one piece of every stream of a pipeline on its way from the sources to the
// sinks. Its methods are safe for concurrent use, and stay valid after the chunk is finished.
type Chunk struct {
	pipeline *Pipeline
	slot     *slot
	seq      int64  // its place in the turns
	shown    int64  // its Seq, in which barriers do not count
	label    string // for errors and traces
	parts    []part // by stream. The comment on run says who owns them

	partition  string
	disconnect func()     // as in Filling
	member     *partition // nil unless the pipeline ends its partitions
	place      int64      // among the chunks of that
	dropped    int        // as in partition, before this chunk
	end        End
	key        int64
	closing    bool // it ends a group
	last       bool // it follows all input
	extra      bool // no source was asked for it: it is a waker's, or ends a crew, or has a finale
	finale     *finale
	filled     time.Time // when the sources let go of it
	messages   *messages // if its input is a broker's

	// These are for a Checkpoint.
	barrier         *barrier // if it is one
	hasElements     bool
	partitionStates int          // that steps have asked for
	piled           atomic.Int64 // the bytes that outputs keep of it

	// These are for Groups: see bridge.Arrival.
	quiet    []*bridge.Partition
	caughtUp bool
	endsCrew bool
	failing  bool // it ends a partition because a source has failed

	ctx        context.Context // ends when the chunk is given up
	giveUp     context.CancelCauseFunc
	failed     atomic.Bool // it has taken its turn for a verdict
	mustArrive atomic.Bool // it may not be dropped

	work     atomic.Pointer[Work]      // while step functions are called for it
	lent     atomic.Pointer[[]*stream] // what Data may give, while a Go stage or the sinks have it
	caller   atomic.Pointer[caller]    // the step or Go stage that has it
	editions map[*dict]*edition
	temps    map[memory]user   // those that its steps have used
	reached  atomic.Int32      // sinks that have taken it
	batches  []<-chan struct{} // by sink: closed when its Batch is released, or nil
	replaced []memory          // of the stores that its streams have outgrown
	pieces   []*Filling        // of the sources that want to know its fate, or that a Checkpoint saves

	loads    []loaded
	flaw     error         // why it cannot be loaded
	loadSize int           // the bytes of those
	share    int64         // of the allowance
	previous *Chunk        // for a closing chunk, until it has that one's Vars
	computed chan struct{} // closed when it has passed its legs, if there are closing chunks

	mu   sync.Mutex // also guards what a source may ask for while the feeder sets it
	vars vars
	// cutShort is the bad record at which a stage gave up the rest of the chunk. The sinks get the part before it.
	cutShort error
}

// part is one stream's share of a chunk, in elements.
type part struct {
	store  store.Store // nil if the stream is not stored, or has no room yet
	length int         // what the stages that read it see
	extent int         // what a Step may write: the length, before a count or a missing command cuts that
	offset int64
	needed int // the greatest extent that it has had
	// defined is how many bytes from its start hold this chunk's data. The rest is zeroed before anything can see it.
	defined int

	writes int   // commands so far that may have changed it
	basis  basis // if it is the result of a fusion

	written bool // by a source, a Go stage or a command
	missing bool // no command gave it elements, so one that would read it is left out
	adopted bool // its store is a slice that a Go stage gave up
}

func (p *part) setMissing() {
	if !p.written {
		p.length, p.missing = 0, true
	}
}

// newChunk gives s to the next chunk. It needs r.mu.
func (r *run) newChunk(s *slot) *Chunk {
	c := &Chunk{
		pipeline: r.plan.pipeline,
		slot:     s,
		parts:    make([]part, len(r.plan.streams)),
	}
	r.number(c)
	if r.plan.keepsVars {
		c.computed = make(chan struct{})
	}
	c.ctx, c.giveUp = s.chunkContext()
	for i, st := range r.plan.streams {
		part := &c.parts[i]
		if !st.owned && !st.grows() {
			part.length, part.extent = st.capacity, st.capacity
		}
		part.store = s.stores[i]
		if part.store != nil {
			part.store.Reset()
		}
	}
	return c
}

// number makes c the next chunk. It needs r.mu.
func (r *run) number(c *Chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seq = r.chunks
	if shown := r.chunks - r.barriers; c.label == "" || shown != c.shown {
		c.shown, c.label = shown, "chunk "+strconv.FormatInt(shown, 10)
	}
}

// Seq returns the chunk's number. The first of each run is 0. Behind a [Merge], chunks are numbered as they leave
// their sources, so until then it is only the least that the number can be.
func (c *Chunk) Seq() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown
}

// Partition returns the file, connection or topic partition that the chunk's input is from, or "".
// Behind a [Merge], a source that has no partitions is one, and has its name.
func (c *Chunk) Partition() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.partition
}

// Device returns the device that holds the chunk's buffers and runs its steps.
func (c *Chunk) Device() *clmem.Device { return c.slot.device }

// Key returns the key of the chunk's group, or 0 without [CutBy].
func (c *Chunk) Key() int64 { return c.key }

// EndsGroup reports whether this is a group's closing chunk. See [Emit].
func (c *Chunk) EndsGroup() bool { return c.closing }

// EndsInput reports whether this is the chunk that follows all input, in a pipeline that has closing chunks or a [PartitionState].
func (c *Chunk) EndsInput() bool { return c.last }

// hasInput reports whether the sources were asked to fill c.
func (c *Chunk) hasInput() bool { return !c.closing && c.end == 0 && !c.extra }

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

// offsets has, by stream, how many elements the chunks that have passed some point had.
type offsets []int64

// advance gives c its offset in s, and counts it.
func (o offsets) advance(c *Chunk, s *stream) {
	part := &c.parts[s.index]
	part.offset = o[s.index]
	if !part.missing {
		o[s.index] += int64(max(part.extent-s.overlap, 0))
	}
}

// fill notes that the host has written n elements of s.
func (c *Chunk) fill(s *stream, n int) {
	part := &c.parts[s.index]
	part.length = n
	part.extent = n
	part.needed = n
	part.defined = n * s.elemSize
	part.written = true
	if part.store != nil {
		part.store.Filled(n)
	}
}

// hostData returns the elements of s, which a phase must have fetched.
func (c *Chunk) hostData(s *stream) []byte {
	part := &c.parts[s.index]
	if part.length == 0 {
		return nil
	}
	return slices.Clip(part.store.Host()[:part.length*s.elemSize])
}

// lend starts user code that uses the streams' host memory, which stays valid until the code returns.
func (c *Chunk) lend(fn func() error, streams ...*stream) *call.Call {
	var borrowed []*store.Pinned
	for _, s := range withTexts(streams...) {
		if held := c.parts[s.index].store; held != nil {
			borrowed = append(borrowed, held.Borrow())
		}
	}
	return call.Start(func() error {
		for _, memory := range borrowed {
			defer memory.Release()
		}
		return fn()
	})
}
