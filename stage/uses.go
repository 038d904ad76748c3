package stage

import (
	"slices"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// A use is that of a stream by a command.
type use struct {
	stream *stream
	writes bool
}

// An access is a use, with its bytes.
type access struct {
	use
	lo, hi     int
	overwrites bool // it sets them all, and reads none
}

// memory identifies an allocation.
type memory = *engine.Memory

// inspect returns, in order, what a step's command does to streams. It refuses other memory that another phase uses too.
func (w *Work) inspect(cmd flow.Command) (accesses []access) {
	if cmd == nil {
		return nil
	}
	steps, err := command.Steps(cmd)
	w.fail(err)
	for _, step := range steps {
		from := len(accesses)
		var overwritten []access // they come last, since the step may read the same bytes
		for i := range step.Accesses {
			a := &step.Accesses[i]
			switch s := w.chunk.slot.streams[a.Memory]; {
			case s != nil:
				if found := accessTo(s, a); found.overwrites {
					overwritten = append(overwritten, found)
				} else {
					accesses = append(accesses, found)
				}
			case a.Host != nil:
				w.fail(w.shareSlice(a))
			case a.Memory == nil:
				w.fail(w.shareVariables(a.Space))
			case !a.Span.Empty() && slices.Contains(w.chunk.replaced, a.Memory):
				w.refuse("%s is from before a Resize that moved the stream; call At again", a.Name)
			default:
				w.fail(w.share(a))
			}
		}
		accesses = append(accesses, overwritten...)
		w.checkCrew(accesses[from:])
	}
	return accesses
}

func accessTo(s *stream, a *engine.Access) access {
	found := access{use: use{s, a.Writes()}}
	if !a.Span.Empty() {
		found.lo = a.Shape.Offset
		found.hi = a.Shape.End()
		found.overwrites = a.Shape.Contiguous() && (a.Overwrites() || a.Writes() && s.trusted)
	}
	return found
}
