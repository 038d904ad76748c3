package backend

import (
	"sync/atomic"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/compile"
)

// Program is compiled kernels.
type Program struct {
	*compile.Program
	ByName map[string]*Kernel
}

// Kernel is a kernel object. Only one Encoder may launch it.
type Kernel struct {
	compile.Kernel
	FirstShape atomic.Pointer[cl.Range] // if it has OneShape
	set        []setArg                 // what the object holds now
}

// Build compiles a program.
func (c *Context) Build(request compile.Request) (*Program, error) {
	c.building.enter()
	defer c.building.leave()
	compiled, err := compile.Target{Driver: c.driver, Context: c.handle, Device: &c.Info}.Build(request)
	if err != nil {
		return nil, err
	}
	p := &Program{Program: compiled, ByName: make(map[string]*Kernel, len(compiled.Kernels))}
	for _, k := range compiled.Kernels {
		p.ByName[k.Name] = &Kernel{Kernel: k, set: make([]setArg, len(k.Params))}
	}
	return p, nil
}

// ReleaseProgram never blocks.
func (c *Context) ReleaseProgram(p *Program) {
	for _, k := range p.Kernels {
		c.ReleaseLater(Garbage{Kind: cl.KindKernel, Handle: cl.Handle(k.Handle)})
	}
	c.ReleaseLater(Garbage{Kind: cl.KindProgram, Handle: cl.Handle(p.Handle)})
}
