package algo

import (
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/expr"
)

// Code that divides an integer by zero, or indexes outside an array, raises a flag and goes on with a harmless value.
// After the last launch the flag is read, and fails the command. Code that can do neither has no flag.

// check is a program that can raise a fault, and its flag within one operation.
type check struct {
	program *program
	flag    expr.Array
}

// flagOf returns the argument through which the program raises its faults.
func (o *operation) flagOf(p *program) command.Arg {
	i := slices.IndexFunc(o.checks, func(c check) bool { return c.program == p })
	if i < 0 {
		i = len(o.checks)
		o.checks = append(o.checks, check{p, expr.Temp(o.Device, uint32Type, 1, clmem.Name(o.verb+" flag"))})
	}
	return command.Arg{Kind: command.MemoryArg, Use: command.Use{Region: o.checks[i].flag.Region(), Mode: expr.Updates}, Whole: true}
}

// withChecks returns the launches, and after them the commands that read their flags.
func (o *operation) withChecks() []flow.Command {
	for _, c := range o.checks {
		outputs := []command.Region{o.dst.Region()}
		if o.count.Len > 0 {
			outputs = append(outputs, o.count.Region())
		}
		o.parts = append(o.parts, command.Verify(c.flag.Region(), outputs, c.program.judge))
	}
	return o.parts
}

func (p *program) judge(flag uint32) error {
	if flag == 0 {
		return nil
	}
	return errs.Invalidf("%s", p.faults[min(int(flag), len(p.faults))-1])
}
