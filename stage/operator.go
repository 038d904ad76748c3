package stage

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/clflow/clflow/clmem"
)

// An Operator is work on the device that says which streams it reads and writes. [Pipeline.Add] adds one.
// What it keeps from chunk to chunk goes in a [State] or a [PartitionState], or follows from [Work.Position]: a [Checkpoint] saves those.
type Operator struct {
	Name string
	// Reads are the streams whose real length it needs. Writes are its results: streams from [NewStream], which are
	// empty in each chunk until Step resizes and writes them. It may also write the count of a [Stream.Trim] of one.
	Reads, Writes []Port
	// Sees are further Reads, whose elements Step may also look at on the host, with [Stream.Data].
	Sees []Port
	// Flush asks for closing chunks, in which to give what it has held back.
	Flush Flush
	// Prepare, unless it is nil, is called for each device in turn before anything is read: to build programs, say.
	Prepare func(dev *clmem.Device) error
	// Step gives w the commands for one chunk. It is called as the function of [Pipeline.Step] is, also for empty
	// chunks. After an error none of them runs.
	Step func(w *Work) error
	// Close, unless it is nil, frees what Prepare and Step have made. It is called once all commands have ended, also if Prepare was not.
	Close func()
}

// Flush says where closing chunks come. See [Emit].
type Flush uint8

// The zero Flush asks for none.
const (
	AtEnd       Flush = iota + 1 // after all input
	AtGroupEnds                  // and after each group of [CutBy]
)

// A step is anything between the sources and the sinks: an Operator, or a Go stage.
type step struct {
	Operator
	index           int // among the declared steps
	inputs, outputs []*stream
	seen            []*stream // among the inputs
	cuts            []cutting // of its outputs, by counts that it writes
	positions       []int64   // in its inputs; guarded by its phase's turn
	key             string    // of those, in a Checkpoint
	lacksCounts     bool      // the run resumes from one that has not saved them
	keeper          *keeper   // if it has state of its own there
	ownsBuffers     bool      // which its keeper saves
	uses            usesSoFar
	announced       []announcement // for a Group; guarded by run.mu

	formula *formula // if it is a Map or a Filter, or after planning the last of a run of them
	host    hostFunc // if it is a Go stage
	workers int
}

// A cutting gives a stream the length that a count on the device has.
type cutting struct {
	stream, count *stream
	final         bool // the stream's writer has made the count, so no later Step sees past it
}

// Add adds an operator. Its place among the steps is that of this call.
func (p *Pipeline) Add(op Operator) {
	s := p.newStep(op)
	s.refuseOverlap(p)
	p.addStep(s, op.Step != nil)
}

func (p *Pipeline) newStep(op Operator) *step {
	p.declare()
	p.flush = max(p.flush, op.Flush)
	if op.Flush != 0 {
		p.holder = cmp.Or(p.holder, strconv.Quote(op.Name))
	}
	s := &step{Operator: op, index: len(p.steps)}
	s.Reads = slices.Concat(op.Reads, op.Sees)
	s.positions = make([]int64, len(s.Reads))
	s.inputs = p.resolve(op.Name, s.Reads)
	s.seen = p.resolve(op.Name, op.Sees)
	for _, seen := range s.seen {
		seen.hostReads = true
	}
	s.outputs = p.own(op.Name, op.Writes)
	for _, out := range s.outputs {
		out.origins, out.merged = originsOf(s.inputs)
		for _, in := range s.inputs {
			out.joints = union(out.joints, in.joints)
		}
	}
	return s
}

func (s *step) refuseOverlap(p *Pipeline) {
	if i := slices.IndexFunc(s.inputs, func(in *stream) bool { return in.overlaps }); i >= 0 {
		p.Refuse("%s: %s has Overlap, so some elements would count twice; remove the Overlap, and keep a history with Windows",
			s.Name, s.inputs[i].name)
	}
}

func (p *Pipeline) addStep(s *step, hasFunc bool) {
	if !hasFunc {
		p.Refuse("step %q: the function is nil", s.Name)
	}
	p.steps = append(p.steps, s)
}
