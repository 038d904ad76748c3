package engine

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// Program is the user's hold on compiled kernels. When it is collected, they are closed.
type Program struct{ *program }

type program struct {
	resource
	handle  cl.Program
	kernels map[string]*kernel
}

type kernel struct {
	cl.KernelInfo
	program *program
	types   []layout.Type // of its parameters
	set     []setArg      // what the kernel object holds now; the dispatcher's own
}

// Build compiles source after the whole lines of prelude. If the compiler rejects it, log says why.
func (d *Device) Build(prelude, source, options string) (p *Program, log string, err error) {
	lock()
	err = d.enter()
	unlock()
	if err != nil {
		return nil, "", err
	}
	// Parameters' qualifiers are what the wait lists are derived from.
	options = strings.TrimSpace("-cl-kernel-arg-info " + options)
	if prelude != "" {
		prelude += "#line 1\n"
	}
	source = prelude + source
	built, log, err := d.compile(source, options)
	if d.quirks.Has(cl.PhysicalLines) {
		log = renumber(log, strings.Count(prelude, "\n"))
	}
	if err == nil {
		err = d.measureTypes(built, source, options)
	}

	lock()
	defer unlock()
	defer d.leave()
	if built != nil {
		d.adopt(&built.resource, built.dispose)
	}
	if err != nil {
		if built != nil {
			built.close()
		}
		return nil, log, err
	}
	p = &Program{built}
	built.orphaned = runtime.AddCleanup(p, (*resource).Close, &built.resource)
	return p, "", nil
}

var sourceLine = regexp.MustCompile(`\binput\.cl:\d+`)

func renumber(log string, preludeLines int) string {
	return sourceLine.ReplaceAllStringFunc(log, func(position string) string {
		file, number, _ := strings.Cut(position, ":")
		line, _ := strconv.Atoi(number)
		return fmt.Sprintf("%s:%d", file, max(line-preludeLines, 0))
	})
}

// compile runs without the lock.
func (d *Device) compile(source, options string) (*program, string, error) {
	handle, log, err := d.driver.Build(d.context, d.Info.Handle, source, options)
	if err != nil {
		return nil, log, err
	}
	infos, err := d.driver.CreateKernels(handle, d.Info.Handle)
	if err != nil {
		return nil, "", errors.Join(err, d.release(cl.KindProgram, cl.Handle(handle)))
	}
	p := &program{handle: handle, kernels: make(map[string]*kernel, len(infos))}
	for _, info := range infos {
		k := &kernel{KernelInfo: info, program: p, set: make([]setArg, len(info.Params))}
		for _, param := range info.Params {
			k.types = append(k.types, layout.ParseType(param.Type))
		}
		p.kernels[info.Name] = k
	}
	return p, "", nil
}

func (p *program) handles() []garbage {
	all := make([]garbage, 0, len(p.kernels)+1)
	for _, k := range p.kernels {
		all = append(all, garbage{kind: cl.KindKernel, handle: cl.Handle(k.Handle)})
	}
	return append(all, garbage{kind: cl.KindProgram, handle: cl.Handle(p.handle)})
}

func (p *program) dispose() {
	for _, g := range p.handles() {
		p.device.discard(g)
	}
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
