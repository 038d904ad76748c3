package stage

import (
	"context"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
)

// A Pipeline moves chunks from its sources, through its steps on a device, to its sinks. Make one with [New].
//
// Declare the streams, steps and sinks from one goroutine, then call [Pipeline.Run]. Run reports
// any mistake in the declarations; declaring more once Run has been called panics.
type Pipeline struct {
	declarations
	mistake error // the first one in the declarations

	started atomic.Bool
	meters  atomic.Pointer[meters] // nil until Run
	stopped context.Context        //nolint:containedctx // it ends at Stop
	stop    func()
}

// declarations are the pipeline as its user gave it. Run turns them into a plan.
type declarations struct {
	devices  []*clmem.Device
	depth    int // 0 selects each device's default
	progress func(Stats)
	onError  func(*Chunk, error) error
	onReject func(*RecordError) error
	folder   string // of the Checkpoint
	every    time.Duration

	streams []*stream
	sources []*source
	steps   []*step // on the device and in Go, in order
	merges  []*step // among those
	sinks   []*sink
	after   []func(context.Context, *Chunk, error) error
	states  []state
	flush   Flush  // the most that any stage asks for
	holder  string // the first State or stage that holds input from chunk to chunk
	dicts   []*dict
	outputs []*output
	keepers []*keeper
	names   map[string]int // see unique
	files   []fs.FileInfo  // that sources read, and sinks write

	groups []group

	partitioned    []*stream // those that have a PartitionState
	endsPartitions bool      // each partition gets a last chunk
}

// New returns an empty pipeline on dev. It allocates nothing on the device until Run.
func New(dev *clmem.Device, opts ...Option) *Pipeline {
	p := new(Pipeline)
	p.stopped, p.stop = context.WithCancel(context.Background())
	p.addDevice(dev)
	configure(p, "New", p, opts)
	return p
}

// AfterSinks has fn told the fate of every chunk, so that a source can acknowledge its input.
//
// A nil failure means that every sink has finished the chunk and every [Batch] of it is released.
// Otherwise failure says why the chunk is given up, and ctx, which is Run's, may have ended. The
// calls come one at a time, in order, and the chunk counts against [Depth] until fn returns. An
// error from fn ends the run. Run waits for these calls, and therefore for unreleased Batches.
//
// Without a [Checkpoint] it is refused beside a stage that holds input from chunk to chunk, whose results would not be safe yet.
// With one, fn is called after the save that covers the chunk, which meanwhile keeps only its Seq, its Partition and its
// Vars, and does not count against Depth.
func (p *Pipeline) AfterSinks(fn func(ctx context.Context, c *Chunk, failure error) error) {
	p.declare()
	if fn == nil {
		p.Refuse("AfterSinks: the function is nil")
	}
	p.after = append(p.after, fn)
}

// Run allocates the streams' buffers, moves chunks until the sources end, and frees the buffers.
// It may be called once. The Stats are valid even if the error is not nil.
//
// An error or a panic in any stage ends the run, unless [OnError] says otherwise. The chunks before the
// failed one still reach the sinks, and Run's error names the stage and the chunk and wraps the cause. When ctx
// ends, the chunks in flight are dropped, and Run returns ctx's error once the device has let go of them.
// A mistake in the declarations is [clmem.ErrInvalid], and nothing is read.
func (p *Pipeline) Run(ctx context.Context) (Stats, error) {
	if p.started.Swap(true) {
		return Stats{}, invalid("a pipeline runs only once")
	}
	if ctx == nil {
		p.Refuse("the context is nil")
	}
	plan, err := p.freeze()
	if err != nil {
		closeSinks(p.sinks)
		_ = closeSources(p.sources) // the mistake matters more
		return Stats{}, err
	}
	r := newRun(ctx, plan)
	p.meters.Store(r.meters)
	return r.execute()
}

// Stop ends the sources. What they have already read goes on to the sinks, and Run then returns nil. If some of it
// cannot, Run's error says which, and matches [io.ErrUnexpectedEOF] or the source's own error. With a [Checkpoint], the
// next run goes on from there. Stop does not block, and may be called from any goroutine, more than once, or before
// Run.
func (p *Pipeline) Stop() {
	if p.stop != nil {
		p.stop()
	}
}

// Stats returns the figures so far: none before Run, and the final ones after it. It may be called at
// any time, from any goroutine.
func (p *Pipeline) Stats() Stats {
	if m := p.meters.Load(); m != nil {
		return m.snapshot()
	}
	return Stats{}
}

// declare guards every change to the pipeline's shape. Nothing would report an error here.
func (p *Pipeline) declare() {
	if p.started.Load() {
		panic("stage: streams, steps and sinks must be declared before Run")
	}
}

// Refuse records a mistake in the declarations, for the function that declares an [Operator] or a [Source].
// Run reports the first as [clmem.ErrInvalid]. The format is that of [fmt.Errorf].
func (p *Pipeline) Refuse(format string, args ...any) {
	if p.mistake == nil {
		p.mistake = invalid(format, args...)
	}
}

func invalid(format string, args ...any) error {
	return inStage(invalidf(format, args...))
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", clmem.ErrInvalid, fmt.Errorf(format, args...))
}

// numbered names the i-th of a kind: "sink", "sink 2", "sink 3".
func numbered(kind string, i int) string {
	if i == 0 {
		return kind
	}
	return fmt.Sprintf("%s %d", kind, i+1)
}
