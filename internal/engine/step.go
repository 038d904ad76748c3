package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/errs"
)

// Path is the groups around a command, innermost first. Nil is none.
type Path struct {
	Name  string
	Outer *Path
	// Whole means that the group is one operation, whose parts all go by its name.
	Whole bool
}

// Step is a command within a job or a graph.
type Step struct {
	*Command
	Path *Path
}

// String returns the step's name, after those of its groups.
func (s Step) String() string { return fullName(s.Name.String(), s.Path, nil) }

func fullName(name string, inner, outer *Path) string {
	names := []string{name}
	for _, p := range [...]*Path{inner, outer} {
		for ; p != nil; p = p.Outer {
			if p.Whole {
				names = names[:0]
			}
			names = append(names, p.Name)
		}
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// commandError says which command an error is of. It spells the groups out only when asked, since they
// may be nested deeply, and does not point to the command, which would keep its memory alive.
type commandError struct {
	name            string
	inner, outer    *Path
	index, commands int
	err             error
}

func (e *commandError) Error() string {
	name := fullName(e.name, e.inner, e.outer)
	if e.commands > 1 {
		name = fmt.Sprintf("command %d (%s)", e.index, name)
	}
	return errs.Chain(name, e.err).Error()
}

func (e *commandError) Unwrap() error { return e.err }
