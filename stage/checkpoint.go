package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// Checkpoint has Run resume from the folder dir, which it makes if need be, and save to it. However often the process is killed
// and started again, the Write of packages files, kafka and jetstream then ends up with the output of one run that was never
// interrupted. Any other sink gets every result at least once, and [OnReject] every bad record.
//
// Run saves about once in each every, sooner when results pile up, at the end of the input, and at [Pipeline.Stop], which then
// closes no window and cuts no record short. Those three sinks get their results after each save. A run that fails stays at its last save.
//
// Every source must be able to resume: see [Source]. The sources' positions, unfinished records, Groups, [Windows], each [State] and
// [PartitionState], and i are saved, and any device can resume them. What a Go function keeps is not, so [Closing] is
// refused, and a step that writes a buffer of the user's own fails the run.
//
// Run fails, and changes nothing, if another run holds dir, if the checkpoint is damaged, or if an input or an output is not as
// it was left. Its error is [clmem.ErrInvalid] if the sources, the sinks or a stage with state are declared otherwise than they were.
//
// Those are: the sources and the sinks, with their order and names; a formatter's columns; the order of Groups, parsers
// and other stages with state; a Group's fields, code, variables and Window; and the name and shape of Windows or a
// State. It is also refused to use i behind a Filter or a Go stage that is new, since it would start again. The device,
// Depth, the interval, Maps, Filters, Go stages and the struct that is parsed may change.
//
// The end of the input closes all windows. In a later run those that came out, and those that the clock had passed,
// stay closed. A Group with no Window starts afresh. A chunk that OnError has dropped stays dropped.
//
// Each save writes the whole state, beside the work, and every counts from the end of the last. The disk needs room for
// two checkpoints. A save takes as much memory again as the open groups, and results may pile up to that size, or to 32
// MiB.
func Checkpoint(dir string, every time.Duration) Option {
	return func(p *Pipeline) {
		switch {
		case dir == "":
			p.Refuse("Checkpoint: the folder has no name")
		case every <= 0:
			p.Refuse("Checkpoint: it is to save every %v, which must be positive", every)
		case p.saves():
			p.Refuse("Checkpoint is given twice")
		}
		p.folder, p.every = dir, every
	}
}

func (d *declarations) saves() bool { return d.folder != "" }

// checkSaving refuses what a Checkpoint could not resume.
func (p *Pipeline) checkSaving() {
	for _, s := range p.sources {
		if s.resume == nil {
			p.Refuse("Checkpoint: %s cannot resume; use %s, or give a Source of your own a Resume", s.name, resumableSources)
		}
	}
	for _, s := range p.steps {
		if s.host != nil && s.Flush != 0 {
			p.Refuse("Checkpoint: the Go stage %q has Closing, and what it holds back would not be saved; "+
				"use agg.Group, or an Operator with a State", s.Name)
		}
	}
	for i, o := range p.outputs {
		if o.Alone && slices.ContainsFunc(p.outputs[:i], func(other *output) bool { return other.Name == o.Name }) {
			p.Refuse("Checkpoint: there are two of %s, and each must be the only writer there; Merge their input, or write elsewhere",
				o.Name)
		}
	}
}

const resumableSources = "files.Read, or the Read or ReadText of package kafka or jetstream"

// A keeper is a stage, or a State, that has a section in the checkpoint.
type keeper struct {
	bridge.Keeper
	name string
	step *step // that uses it. It is nil until one has, and then guarded by run.stepping
}

func (p *Pipeline) addKeeper(k bridge.Keeper, s *step) *keeper {
	added := &keeper{Keeper: k, name: p.unique(k.Kind), step: s}
	p.keepers = append(p.keepers, added)
	return added
}

// unique numbers the things that have the same name.
func (p *Pipeline) unique(name string) string {
	if p.names == nil {
		p.names = map[string]int{}
	}
	p.names[name]++
	return numbered(name, p.names[name]-1)
}

func (b bridged) Saves() bool { return b.pipeline.saves() }

func (b bridged) Declare(line string) { b.declaration = line }

func (b bridged) Keep(k bridge.Keeper) {
	p := b.pipeline
	s := p.steps[len(p.steps)-1]
	s.keeper, s.ownsBuffers = p.addKeeper(k, s), k.OwnsBuffers
}

// A savedPart is anything that has a section.
type savedPart struct {
	name, declaration string
	restore           func(fields [][]byte) error
}

// parts returns them all, in the order of the file.
func (s *saver) parts() []savedPart {
	all := []savedPart{{name: ledgerSection, restore: s.ledger.restore}}
	for _, in := range s.inletsInOrder() {
		all = append(all, savedPart{in.name, in.declaration(), in.book.restore})
	}
	for _, k := range s.plan.keepers {
		part := savedPart{k.name, k.Declaration(), k.Restore}
		if k.step != nil {
			part.declaration += "\n" + declareInput(k.step.inputs...)
		}
		all = append(all, part)
	}
	for i, sink := range s.plan.sinks {
		part := savedPart{numbered("sink", i), "a function, a Writer or a channel", func([][]byte) error { return nil }}
		if o := sink.output; o != nil {
			part.declaration, part.restore = o.Name, o.restore
		}
		part.declaration += "\n" + declareInput(sink.streams[0])
		all = append(all, part)
	}
	return all
}

// load takes the folder, and reads its checkpoint.
func (s *saver) load() (err error) {
	s.folder, err = checkpoint.Open(s.plan.folder)
	if err == nil {
		s.loaded, err = s.folder.Load()
	}
	return s.blame(err)
}

// restore gives each part its section, if the pipeline is the one that saved them.
func (s *saver) restore() error {
	s.declared = s.parts()
	loaded := s.loaded
	if loaded == nil {
		s.ledger.ID = uuid.NewString()
		s.isDirty = true
		return nil
	}
	if err := compare(loaded, s.declared); err != nil {
		return s.blame(invalidf("%w; declare it as it was, or start afresh in another folder", err))
	}
	for _, part := range s.declared {
		section := loaded[slices.IndexFunc(loaded, func(saved checkpoint.Section) bool { return saved.Name == part.name })]
		if err := call.Start(func() error { return part.restore(section.Data) }).Wait(); err != nil {
			return s.blame(fmt.Errorf("%s: %w", part.name, err))
		}
	}
	if err := s.findCounts(); err != nil {
		return s.blame(err)
	}
	s.resumes = true
	s.restoreCounts()
	for _, f := range s.feeders {
		if err := f.reopen(); err != nil {
			return s.blame(err)
		}
	}
	s.open, s.hadEnded, s.key = s.ledger.Open, s.ledger.Ended, s.ledger.Key
	if s.waker != nil {
		s.waker.wake(time.Now()) // for Stats, and for Idle if no input comes
	}
	return nil
}

// compare returns the first difference between what was saved and what is declared.
func compare(loaded []checkpoint.Section, declared []savedPart) error {
	for _, saved := range loaded {
		i := slices.IndexFunc(declared, func(part savedPart) bool { return part.name == saved.Name })
		if i < 0 {
			return fmt.Errorf("it was saved by a pipeline with %s, and this one has none", saved.Name)
		}
		if was, is := firstDifference(saved.Declaration, declared[i].declaration); was != is {
			return fmt.Errorf("%s differs: it was saved with %s, and now has %s", saved.Name, was, is)
		}
	}
	for _, part := range declared {
		if !slices.ContainsFunc(loaded, func(saved checkpoint.Section) bool { return saved.Name == part.name }) {
			return fmt.Errorf("this pipeline has %s, and the one that saved it had none", part.name)
		}
	}
	return nil
}

// firstDifference returns the first lines that differ, or two equal ones.
func firstDifference(a, b string) (inA, inB string) {
	for inA == inB && a+b != "" {
		inA, a, _ = strings.Cut(a, "\n")
		inB, b, _ = strings.Cut(b, "\n")
	}
	return cmp.Or(inA, "nothing more"), cmp.Or(inB, "nothing more")
}

func (s *saver) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage: the checkpoint in %s: %w", s.plan.folder, err)
}

// errStopped is for a run that was stopped while it waited to begin.
var errStopped = errors.New("stopped")

// begin readies the sources and the outputs, and returns the outputs that must be closed.
func (r *run) begin() (opened []*output, err error) {
	ctx, cancel := context.WithCancel(r.running)
	defer cancel()
	defer context.AfterFunc(r.plan.pipeline.stopped, cancel)()
	err = r.resumeSources(ctx)
	if err == nil {
		opened, err = r.openOutputs(ctx)
	}
	if r.stopped() && errors.Is(err, context.Canceled) {
		return opened, errStopped
	}
	if err == nil && r.saver != nil {
		err = r.saver.deliverOwed()
	}
	return opened, err
}
