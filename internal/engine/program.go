package engine

import (
	"fmt"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/compile"
	"github.com/clflow/clflow/internal/errs"
)

// Program stands for the user's interest in compiled kernels. When it is collected, they are closed.
type Program struct {
	*program
	alone [1]*Program // for a command's Programs
}

type program struct {
	resource
	*backend.Program
	variables Space // those at program scope
}

// Build compiles a program.
func (d *Device) Build(request compile.Request) (*Program, error) {
	lock()
	defer unlock()
	built := &program{resource: resource{Device: d}}
	err := d.useDriverUnlocking(func() (err error) {
		built.Program, err = d.Backend.Build(request)
		return err
	})
	if err != nil {
		return nil, err
	}
	d.adopt(&built.resource, func() { d.Backend.ReleaseProgram(built.Program) })
	p := &Program{program: built}
	p.alone[0] = p
	closeWhenUnreachable(&built.resource, p)
	return p, nil
}

// CheckOpen fails if the program or its device has been closed.
func (p *Program) CheckOpen() error {
	lock()
	defer unlock()
	return p.checkOpen()
}

func (p *program) checkOpen() error {
	switch {
	case p.Device.closed:
		return p.Device.closedError()
	case p.closed:
		return fmt.Errorf("its program is %w", errs.ErrClosed)
	}
	return nil
}
