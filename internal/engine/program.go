package engine

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/compile"
)

// Program is the user's hold on compiled kernels. When it is collected, they are closed.
type Program struct{ *program }

type program struct {
	resource
	*compile.Program
	kernels map[string]*kernel
}

type kernel struct {
	compile.Kernel
	program *program
	set     []setArg // what the kernel object holds now; the dispatcher's own
}

// Build compiles a program, without the lock.
func (d *Device) Build(request compile.Request) (*Program, error) {
	lock()
	err := d.enter()
	unlock()
	if err != nil {
		return nil, err
	}
	compiled, err := compile.Target{Driver: d.driver, Context: d.context, Device: &d.Info}.Build(request)

	lock()
	defer unlock()
	defer d.leave()
	if err != nil {
		return nil, err
	}
	built := &program{Program: compiled, kernels: make(map[string]*kernel, len(compiled.Kernels))}
	for _, k := range compiled.Kernels {
		built.kernels[k.Name] = &kernel{Kernel: k, program: built, set: make([]setArg, len(k.Params))}
	}
	d.adopt(&built.resource, built.dispose)
	p := &Program{built}
	built.orphaned = runtime.AddCleanup(p, (*resource).Close, &built.resource)
	return p, nil
}

func (p *program) dispose() {
	for _, k := range p.kernels {
		p.device.discard(garbage{kind: cl.KindKernel, handle: cl.Handle(k.Handle)})
	}
	p.device.discard(garbage{kind: cl.KindProgram, handle: cl.Handle(p.Handle)})
}

func (p *program) checkOpen() error {
	switch {
	case p.device.closed:
		return p.device.closedError()
	case p.closed:
		return fmt.Errorf("its program is %w", ErrClosed)
	}
	return nil
}

func (p *Program) find(name string) (*kernel, error) {
	if p == nil {
		return nil, Invalidf("the program is nil; get one from Build")
	}
	if k, ok := p.kernels[name]; ok {
		return k, nil
	}
	if len(p.kernels) == 0 {
		return nil, Invalidf("no kernel is named %q; the program has none", name)
	}
	return nil, Invalidf("no kernel is named %q; the program has %s", name, strings.Join(slices.Sorted(maps.Keys(p.kernels)), ", "))
}

// MaxLocal returns the most work-items that a group of the kernel may have.
func (p *Program) MaxLocal(name string) (int, error) {
	k, err := p.find(name)
	if err != nil {
		return 0, err
	}
	lock()
	defer unlock()
	if err := p.checkOpen(); err != nil {
		return 0, err
	}
	return k.MaxLocal, nil
}
