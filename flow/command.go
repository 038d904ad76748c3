package flow

import (
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
)

// Command is a description of work, which [Start] sets going. It is immutable, and may be started
// many times, from many goroutines. It keeps its buffers and slices from being garbage collected.
// Only this module can implement it.
type Command interface{ sequence }

// These aliases reach internal types without a name that users could see.
type (
	sequence  = command.Sequence
	planned   = command.Node
	sealedArg = command.Sealed
)

func invalid(name, problem string) Command {
	return command.Invalid(name, errs.Invalidf("%s", problem))
}

// Group makes one Command of several, with the same effect as starting them in order.
// Unless the name is empty, it prefixes theirs in errors, graphs and traces.
func Group(name string, cmds ...Command) Command { return command.Group(name, cmds...) }
