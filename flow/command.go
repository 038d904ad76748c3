package flow

import (
	"github.com/clflow/clflow/internal/engine"
)

// Command is a description of work, which [Start] sets going. It is immutable, and may be started
// many times, from many goroutines. It keeps its buffers and slices from being garbage collected.
// Only this package can implement it.
type Command interface {
	steps() []engine.Step
}

// single is a Command of one step.
type single [1]engine.Step

func (s *single) steps() []engine.Step { return s[:] }

func newCommand(c *engine.Command) Command { return &single{{Command: c}} }

func invalid(name, problem string) Command {
	return newCommand(engine.Invalid(name, engine.Invalidf("%s", problem)))
}

var nilCommand = invalid("nil", "the command is nil")

func stepsOf(c Command) []engine.Step {
	if c == nil {
		c = nilCommand
	}
	return c.steps()
}

type group []engine.Step

func (g group) steps() []engine.Step { return g }

// Group makes one Command of several, with the same effect as starting them in order.
// Unless the name is empty, it prefixes theirs in errors, graphs and traces.
func Group(name string, cmds ...Command) Command { return flatten(name, cmds) }

func flatten(name string, cmds []Command) group {
	total := 0
	for _, c := range cmds {
		total += len(stepsOf(c))
	}
	steps := make(group, 0, total)
	for _, c := range cmds {
		steps = append(steps, stepsOf(c)...)
	}
	if name == "" {
		return steps
	}
	inner, path := "", name+"/"
	for i := range steps {
		if steps[i].Group != inner {
			inner, path = steps[i].Group, name+"/"+steps[i].Group
		}
		steps[i].Group = path
	}
	return steps
}
