package stage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// An output is a sink that a Checkpoint can make exact.
type output struct {
	bridge.Output
	name string // of its sink

	pile     [][]byte // the results since the last barrier; guarded by the sink's turn
	position []byte   // before the results that are not delivered
	owed     [][]byte // those of the save from which the run resumes
	isStale  bool     // the last save has results
}

func (b bridged) AddOutput(declared bridge.Output) {
	p := b.pipeline
	o := &output{Output: declared, name: numbered("sink", len(p.sinks))}
	p.outputs = append(p.outputs, o)
	resultsOf := func(c *Chunk) []byte {
		if o.Results != nil {
			return o.Results(c)
		}
		return c.hostData(b.stream)
	}
	addFuncSink(b.stream, call.FuncGrace, func(ctx context.Context, c *Chunk) error {
		results := resultsOf(c)
		switch {
		case len(results) == 0:
			return nil
		case !p.saves():
			return o.Write(ctx, [][]byte{results})
		}
		o.pile = append(o.pile, bytes.Clone(results))
		c.piled.Add(int64(len(results)))
		return nil
	})
	p.sinks[len(p.sinks)-1].output = o
}

func (o *output) restore(fields [][]byte) error {
	if len(fields) == 0 {
		return fmt.Errorf("%w: it has no position", checkpoint.ErrDamaged)
	}
	o.position, o.owed = bytes.Clone(fields[0]), fields[1:]
	return nil
}

// openOutputs returns those that must be closed.
func (r *run) openOutputs(ctx context.Context) ([]*output, error) {
	outputs := r.plan.outputs
	for i, o := range outputs {
		var from bridge.Start
		if s := r.saver; s != nil {
			from = bridge.Start{
				ID: fmt.Sprintf("%s-%d", s.ledger.ID, i+1), Folder: r.plan.folder,
				Resumes: s.resumes, Position: o.position, Owes: sizeOf(o.owed),
			}
		}
		if err := o.call(func() error { return o.Open(ctx, from) }); err != nil {
			return outputs[:i+1], err
		}
	}
	for _, o := range outputs {
		err := o.call(func() error { return o.Begin(ctx) })
		if err == nil && r.saver != nil && sizeOf(o.owed) == 0 {
			err = o.notePosition()
		}
		if err != nil {
			return outputs, err
		}
	}
	return outputs, nil
}

// deliver writes results that are saved.
func (o *output) deliver(ctx context.Context, results [][]byte) error {
	if sizeOf(results) == 0 {
		return nil
	}
	if err := o.call(func() error { return o.Write(ctx, results) }); err != nil {
		return err
	}
	return o.notePosition()
}

func (o *output) notePosition() error {
	return o.call(func() (err error) {
		o.position, err = o.Position()
		return err
	})
}

// call guards against the panics of a client's hooks, which are the user's.
func (o *output) call(fn func() error) error {
	if err := call.Start(fn).Wait(); err != nil {
		return fmt.Errorf("stage: %s: %w", o.name, err)
	}
	return nil
}

func closeOutputs(outputs []*output) (first error) {
	for _, o := range outputs {
		first = cmp.Or(first, o.call(o.Close))
	}
	return first
}
