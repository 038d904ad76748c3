// Package command builds and plans commands. It checks what can be checked before Start, lists what each
// command reads and writes, and turns it into the backend's instructions. Nothing here takes the engine's
// lock for longer than a look, or calls the driver, and a mistake is kept in the command until it is started.
package command

import (
	"context"
	"reflect"

	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// MaxSize is the most commands and groups that one job or graph may have. Groups may share their
// parts, so a few lines could otherwise describe more than any memory holds.
const MaxSize = 1 << 24

// Node is one command, a group of them or a planned graph. It never changes. flow's types
// embed it, so it has no exported method or field.
type Node struct {
	command *engine.Command

	name  string
	whole bool
	parts []*Node
	size  int // commands and groups, or MaxSize+1 if there are more

	plan []engine.Step // if not nil, it does what the parts do
}

// Sequence is a value that embeds a Node.
type Sequence interface{ node() *Node }

func (n *Node) node() *Node { return n }

var nilCommand = Invalid("nil", errs.Invalidf("the command is nil"))

func nodeOf(s Sequence) *Node {
	if n, ok := s.(*Node); ok && n != nil {
		return n
	}
	if isNil(s) {
		return nilCommand
	}
	return s.node()
}

func isNil(x any) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// Group makes one command of several. Unless the name is empty, it prefixes theirs.
func Group[S Sequence](name string, parts ...S) *Node {
	n := &Node{name: name, parts: make([]*Node, len(parts)), size: 1}
	for i, part := range parts {
		n.parts[i] = nodeOf(part)
		n.size = min(n.size+n.parts[i].size, MaxSize+1)
	}
	return n
}

// Operation is a Group whose parts all go by its name, in errors and traces.
func Operation[S Sequence](name string, parts ...S) *Node {
	n := Group(name, parts...)
	n.whole = true
	return n
}

// Start enters the commands in the order, as job. With wait, it returns when the job has ended.
func Start[S Sequence](ctx context.Context, job *engine.Job, wait bool, commands []S) error {
	size := 0
	for _, c := range commands {
		size += nodeOf(c).size
	}
	if size > MaxSize {
		return tooLarge()
	}
	draft := engine.NewDraft()
	for _, c := range commands {
		if n := nodeOf(c); n.command != nil {
			draft.Add(engine.Step{Command: n.command}, nil)
		} else {
			n.walk(true, draft.Add)
		}
	}
	return draft.Start(ctx, job, wait)
}

func tooLarge() error {
	return errs.Invalidf("there are more than %d commands and groups; start them as several jobs", MaxSize)
}

// walk visits each step in order, with the groups that are around it but not in its own Path.
// It is a loop because groups may nest to any depth.
func (n *Node) walk(usePlans bool, visit func(engine.Step, *engine.Path)) {
	type level struct {
		parts []*Node
		path  *engine.Path
	}
	stack := make([]level, 0, 8)
	for path := (*engine.Path)(nil); ; {
		switch {
		case n.command != nil:
			visit(engine.Step{Command: n.command}, path)
		case n.plan != nil && usePlans:
			for _, step := range n.plan {
				visit(step, path)
			}
		default:
			if n.name != "" {
				path = &engine.Path{Name: n.name, Outer: path, Whole: n.whole}
			}
			stack = append(stack, level{n.parts, path})
		}
		for len(stack) > 0 && len(stack[len(stack)-1].parts) == 0 {
			stack = stack[:len(stack)-1]
		}
		if len(stack) == 0 {
			return
		}
		top := &stack[len(stack)-1]
		n, top.parts, path = top.parts[0], top.parts[1:], top.path
	}
}

// Steps returns the commands of s in order, with groups and graphs flattened.
func Steps(s Sequence) ([]engine.Step, error) {
	n := nodeOf(s)
	if n.size > MaxSize {
		return nil, tooLarge()
	}
	steps := make([]engine.Step, 0, n.size)
	n.walk(false, func(step engine.Step, path *engine.Path) {
		steps = append(steps, engine.Step{Command: step.Command, Path: path})
	})
	return steps, nil
}
