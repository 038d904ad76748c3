package command

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/compile"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// launcher builds a command that runs a kernel.
type launcher struct {
	*builder
	launch     backend.Launch
	uses       []use // with room for all, as the accesses point into it
	windows    []window
	values     []byte // of all the arguments, so that they take one allocation
	localBytes int64
}

// Launch runs the named kernel.
func Launch(p *engine.Program, name string, sizes Sizes, args []Arg) *Node {
	k, err := findKernel(p, name)
	if err != nil {
		return Invalid(name, err)
	}
	l := &launcher{builder: newBuilder(name), localBytes: k.LocalMemory}
	context := p.Device.Backend
	l.launch = backend.Launch{Kernel: k, Args: make([]backend.Arg, len(args))}
	l.launch.Ranges, err = sizes.ranges(k, context, args)
	if err != nil {
		return l.invalid(err)
	}
	if len(args) != len(k.Params) {
		return l.invalid(fmt.Errorf("got %d arguments, but %s takes %d", len(args), signature(k), len(k.Params)))
	}
	regions := 0
	for i := range args {
		if args[i].Kind == MemoryArg {
			regions++
		}
	}
	l.Work = context.NewWork()
	l.Accesses = make([]engine.Access, 0, regions)
	l.uses = make([]use, 0, regions)
	l.windows = make([]window, 0, regions)
	l.values = make([]byte, 0, 8*(len(args)-regions))
	l.UseProgram(p)
	for i := range args {
		if err := l.bind(i, &args[i]); err != nil {
			if !errors.Is(err, errs.ErrInvalid) && !errors.Is(err, errs.ErrUnsupported) {
				err = errs.Invalidf("%w", err)
			}
			l.Err = fmt.Errorf("%s: %w", describeParam(k, i), err)
			return l.done()
		}
	}
	if limit := context.Info.LocalMemory; l.localBytes > limit {
		return l.invalid(fmt.Errorf("it needs %d bytes of local memory, and the device has %d", l.localBytes, limit))
	}
	if err := l.separateWindows(); err != nil {
		return l.invalid(err)
	}
	if len(l.launch.Ranges) == 0 {
		for i := range l.Accesses {
			l.Accesses[i].Span.Hi = 0
		}
		return l.done()
	}
	if k.OneShape {
		k.FirstShape.CompareAndSwap(nil, &l.launch.Ranges[0])
		if *k.FirstShape.Load() != l.launch.Ranges[0] {
			l.Err = compile.ErrCopiedVariables
			return l.done()
		}
	}
	l.launch.Windows = make([]backend.Window, len(l.windows))
	for i, w := range l.windows {
		l.launch.Windows[i] = backend.Window{Operand: l.operand(*w.region), Writes: w.writes, Exact: w.exact}
	}
	l.Work.Launch(&l.launch)
	return l.as(engine.Queued)
}

func findKernel(p *engine.Program, name string) (*backend.Kernel, error) {
	if p == nil {
		return nil, errs.Invalidf("the program is nil; get one from Build")
	}
	if k, ok := p.ByName[name]; ok {
		return k, nil
	}
	return nil, errs.Invalidf("no kernel is named %q; the program has %s", name,
		cmp.Or(strings.Join(slices.Sorted(maps.Keys(p.ByName)), ", "), "none"))
}

// MaxLocal returns the most work-items that a group of the kernel may have.
func MaxLocal(p *engine.Program, name string) (int, error) {
	k, err := findKernel(p, name)
	if err == nil {
		err = p.CheckOpen()
	}
	if err != nil {
		return 0, err
	}
	return k.MaxLocal, nil
}

func signature(k *backend.Kernel) string {
	params := make([]string, len(k.Params))
	for i, p := range k.Params {
		params[i] = cmp.Or(strings.TrimSpace(p.Type+" "+p.Name), "?")
	}
	return fmt.Sprintf("%s(%s)", k.Name, strings.Join(params, ", "))
}

func describeParam(k *backend.Kernel, i int) string {
	if p := k.Params[i]; p.Type != "" {
		return fmt.Sprintf("argument %d (%s %s)", i, p.Type, p.Name)
	}
	return fmt.Sprint("argument ", i)
}
