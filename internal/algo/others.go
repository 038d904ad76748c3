package algo

import (
	"cmp"
	"sync"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/expr"
)

// Other packages that have kernels of their own cut up their work in the same way, and keep their programs here.

// TuningOf takes a device that came from Open.
func TuningOf(d *clmem.Device) Tuning { return deviceOf(d).Tuning }

// TargetOf returns what source is generated for on a device.
func TargetOf(d *clmem.Device) expr.Target { return deviceOf(d).target() }

// Built returns the device's program of the given name, which it builds the first time.
func Built(d *clmem.Device, name string, build func() (*flow.Program, error)) (*flow.Program, error) {
	others := &deviceOf(d).others
	kept, _ := others.LoadOrStore(name, sync.OnceValues(build))
	once, _ := kept.(func() (*flow.Program, error))
	program, err := once()
	if err != nil {
		others.Delete(name) // the compiler may only have lacked descriptors
	}
	return program, err
}

// A Launcher collects launches of another package's kernels, whose source follows that of a tuple and kernels/common.cl.
// Its methods add arguments in the order of the kernel's parameters.
type Launcher struct {
	o       *operation
	plan    *expr.Plan
	program *program
}

// Begin compiles the source. A fault in the plan's code spoils result.
func Begin(verb string, result command.Regional, plan *expr.Plan, source string) Launcher {
	o, _ := begin(verb, result)
	return Launcher{o, plan, o.compile(recipe{source: source, plan: plan})}
}

// Params adds PARAMS.
func (l Launcher) Params() Launcher {
	l.o.params(l.plan)
	return l
}

// OpParams adds OP_PARAMS.
func (l Launcher) OpParams() Launcher {
	l.o.opParams(l.plan)
	return l
}

// Numbers adds parameters of the type uint.
func (l Launcher) Numbers(values ...int) Launcher {
	l.o.numbers(values...)
	return l
}

// Words adds parameters of the type ulong.
func (l Launcher) Words(values ...uint64) Launcher {
	for _, value := range values {
		l.o.args = append(l.o.args, command.ArgOf(value))
	}
	return l
}

// Uses adds a SOURCE or a TARGET for each region.
func (l Launcher) Uses(mode engine.Mode, regions ...command.Regional) Launcher {
	for _, r := range regions {
		a, err := expr.ArrayOf(r)
		l.o.err = cmp.Or(l.o.err, err)
		if l.o.err == nil {
			l.o.uses(mode, a)
		}
	}
	return l
}

// Launch launches a kernel with n independent work-items, which has EACH and GUARD. On a CPU each has a work-group.
func (l Launcher) Launch(kernel string, n int) {
	if l.o.err == nil && l.o.GPU {
		l.o.launchEach(l.program, kernel, n)
	} else {
		l.o.numbers(n).launchGroups(l.program, kernel, n)
	}
}

// Command returns all the launches as one command. It is the last use of l.
func (l Launcher) Command() flow.Command { return l.o.command() }
