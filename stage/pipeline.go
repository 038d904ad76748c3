package stage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// The default depth is one chunk for each stage that can work at the same time.
const (
	unifiedDepth  = 3 // source, kernels, sinks
	discreteDepth = 5 // and the upload and the download
)

// maxDepth keeps a pipeline's mappings well within what a device allows.
const maxDepth = 4096

// A Pipeline moves chunks from its sources, through its steps on a device, to its sinks.
//
// Declare the streams, steps and sinks from one goroutine, then call [Pipeline.Run]. Run reports
// any mistake in the declarations; declaring more once Run has been called panics.
type Pipeline struct {
	devices  []*clmem.Device
	depth    int // 0 selects each device's default
	progress func(Stats)

	streams []*stream
	sources []*source
	steps   []step
	sinks   []*sink
	after   []func(context.Context, *Chunk, error) error
	mistake error // the first one in the declarations

	started  atomic.Bool
	stopOnce sync.Once
	stop     chan struct{}
}

type step struct {
	name    string
	command func(*Chunk) flow.Command
}

// An Option configures a [Pipeline].
type Option func(*Pipeline)

// Depth sets how many chunks may be in flight on each device, from the moment a source starts to
// fill one until the last sink has finished with it. Each stream has that many buffers. The default
// lets every stage work at once: 3 where the device shares memory with the host, and 5 elsewhere.
func Depth(n int) Option {
	return func(p *Pipeline) {
		if n < 1 || n > maxDepth {
			p.refuse("Depth(%d): the depth must be from 1 to %d", n, maxDepth)
			return
		}
		p.depth = n
	}
}

// Also adds devices. Each chunk goes to a device that has a free slot, so a faster one takes more,
// and sinks still get the chunks in order. Programs and buffers belong to one device, so steps choose theirs by
// [Chunk.Device].
func Also(devices ...*clmem.Device) Option {
	return func(p *Pipeline) {
		for _, dev := range devices {
			p.addDevice(dev)
		}
	}
}

// Progress has fn called with the figures so far ten times a second, and with the final ones before
// Run returns. The calls come one at a time and do not hold up the chunks.
func Progress(fn func(Stats)) Option {
	return func(p *Pipeline) { p.progress = fn }
}

// New returns an empty pipeline on dev. It allocates nothing on the device until Run.
func New(dev *clmem.Device, opts ...Option) *Pipeline {
	p := &Pipeline{stop: make(chan struct{})}
	p.addDevice(dev)
	for _, opt := range opts {
		opt(p)
	}
	return p
}

func (p *Pipeline) addDevice(dev *clmem.Device) {
	switch {
	case dev == nil:
		p.refuse("the device is nil")
	case slices.Contains(p.devices, dev):
		p.refuse("device %s is given twice", dev.Info().Name)
	default:
		p.devices = append(p.devices, dev)
	}
}

// Step adds device work. For each chunk, fn returns the command to run, or nil for none.
//
// Step functions are called one at a time: chunk by chunk, and within a chunk in the order in which
// they were added. One chunk's commands are then started together, so state that lasts across chunks
// is an ordinary buffer. The commands run after fn has returned, and the sinks get the chunk when all
// of them are done. fn itself should not block.
func (p *Pipeline) Step(name string, fn func(c *Chunk) flow.Command) {
	p.declare()
	if fn == nil {
		p.refuse("step %q: the function is nil", name)
	}
	p.steps = append(p.steps, step{name, fn})
}

// AfterSinks has fn told the fate of every chunk, so that a source can acknowledge its input.
//
// A nil failure means that every sink has finished the chunk and every [Batch] of it is released.
// Otherwise failure says why the chunk is given up, and ctx, which is Run's, may have ended. The
// calls come one at a time, in order, and the chunk counts against [Depth] until fn returns. An
// error from fn ends the run. Run waits for these calls, and therefore for unreleased Batches.
func (p *Pipeline) AfterSinks(fn func(ctx context.Context, c *Chunk, failure error) error) {
	p.declare()
	if fn == nil {
		p.refuse("AfterSinks: the function is nil")
	}
	p.after = append(p.after, fn)
}

// Run allocates the streams' buffers, moves chunks until the sources end, and frees the buffers.
// It may be called once. The Stats are valid even if the error is not nil.
//
// An error or a panic in any stage ends the run. The chunks before the failed one still reach the
// sinks, and Run's error names the stage and the chunk and wraps the cause. When ctx ends, the
// chunks in flight are dropped, and Run returns ctx's error once the device has let go of them.
// A mistake in the declarations is [clmem.ErrInvalid], and nothing is read.
func (p *Pipeline) Run(ctx context.Context) (Stats, error) {
	if p.started.Swap(true) {
		return Stats{}, fmt.Errorf("stage: %w: a pipeline runs only once", clmem.ErrInvalid)
	}
	if len(p.sources) == 0 {
		p.refuse("the pipeline has no source; add one with FromFunc, FromReader or FromChan")
	}
	if p.mistake != nil {
		p.closeSinks()
		return Stats{}, p.mistake
	}
	return newRun(ctx, p).execute()
}

// Stop ends the sources. What they have already read goes on to the sinks, and Run then returns
// nil. Stop does not block, and may be called from any goroutine, more than once, or before Run.
func (p *Pipeline) Stop() {
	p.stopOnce.Do(func() { close(p.stop) })
}

func (p *Pipeline) stopped() bool {
	select {
	case <-p.stop:
		return true
	default:
		return false
	}
}

func (p *Pipeline) closeSinks() {
	for _, s := range p.sinks {
		s.close()
	}
}

// declare guards every change to the pipeline's shape. Nothing would report an error here.
func (p *Pipeline) declare() {
	if p.started.Load() {
		panic("stage: streams, steps and sinks must be declared before Run")
	}
}

func (p *Pipeline) refuse(format string, args ...any) {
	if p.mistake == nil {
		p.mistake = fmt.Errorf("stage: %w: %s", clmem.ErrInvalid, fmt.Sprintf(format, args...))
	}
}

func (p *Pipeline) depthOn(dev *clmem.Device) int {
	switch {
	case p.depth > 0:
		return p.depth
	case dev.Info().Unified:
		return unifiedDepth
	default:
		return discreteDepth
	}
}

// slotCount is the most chunks that can be in flight.
func (p *Pipeline) slotCount() int {
	n := 0
	for _, dev := range p.devices {
		n += p.depthOn(dev)
	}
	return n
}

// numbered names the i-th of a kind: "sink", "sink 2", "sink 3".
func numbered(kind string, i int) string {
	if i == 0 {
		return kind
	}
	return fmt.Sprintf("%s %d", kind, i+1)
}
