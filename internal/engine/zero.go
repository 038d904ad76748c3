package engine

import (
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/layout"
)

// zeroNewTemps adds a fill for each Temp that the step is the first of its job to use, unless it
// overwrites all of it. The Temp's block would otherwise show the data of another job. It needs no lock.
func (e *execution) zeroNewTemps(step Step, outer *Path) {
	for _, a := range step.Accesses {
		m := a.Memory
		if m == nil || !m.Buffer.Pooled || m.Uninitialized || a.Span.Empty() || e.zeroed[m.Buffer] {
			continue
		}
		if e.zeroed == nil {
			e.zeroed = map[*backend.Buffer]bool{}
		}
		e.zeroed[m.Buffer] = true
		seesOld := func(other Access) bool {
			return other.Memory == m && (!other.Overwrites() || other.Shape.Bytes() < m.Bytes)
		}
		if step.Kind == Recovery || slices.ContainsFunc(step.Accesses, seesOld) {
			e.add(Step{Command: m.zeroingBefore(step.Command), Path: step.Path}, outer, e.commands)
		}
	}
}

// zeroingBefore returns the command that fills m with zeros. It waits for the same buffers as next does,
// or it would take the Temp's memory long before next could use it.
func (m *Memory) zeroingBefore(next *Command) *Command {
	c := &Command{Kind: Queued, Name: text("zero " + m.Name), Bytes: m.Bytes, Work: m.Device.Backend.NewWork()}
	whole := layout.Linear(0, m.Bytes)
	c.Use(m, Writes, &Footprint{Shape: whole, Name: text(m.Name)})
	for _, a := range next.Accesses {
		if a.Memory != nil && a.Memory.Device == m.Device && !a.Memory.Buffer.Pooled {
			c.Accesses = append(c.Accesses, Access{Space: a.Space, Span: a.Span, Mode: a.Mode, Footprint: new(Footprint)})
		}
	}
	c.Work.Zero(m.Buffer, m.Bytes)
	return c
}

// zeroTemp clears a claimed mapping that is to overwrite a Temp. A fill on the device would not do, since such a mapping
// fetches nothing. It runs without the lock.
func (m *Mapping) zeroTemp() {
	a := &m.access
	if a.Overwrites() && a.Memory.Buffer.Pooled && !a.Memory.Uninitialized && m.data != nil {
		m.zeroed.Do(func() { clear(unsafe.Slice((*byte)(m.data), a.Shape.Bytes())) })
	}
}

type text string

func (t text) String() string { return string(t) }
