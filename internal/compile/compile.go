// Package compile turns OpenCL C into kernel objects, and learns what must be known to launch them
// safely: their parameters' types, their limits, and whether they share variables. It keeps no state.
package compile

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Target is an open device.
type Target struct {
	Driver  cl.Driver
	Context cl.Context
	Device  *cl.DeviceInfo
}

// Request is a program to build.
type Request struct {
	Source  string
	Types   *clc.Types // declared before the source; not nil
	Defines string     // whole lines, to go between the two
	Flags   string
	Headers []fs.FS
}

// Program is a compiled program. Its handle and those of its kernels are the caller's to release.
type Program struct {
	Handle  cl.Program
	Kernels []Kernel
	Log     string // "" unless there were warnings
	// SharesState means that the kernels may pass data through program-scope variables, so that
	// their launches conflict with one another whatever their arguments.
	SharesState bool
}

// Kernel is a kernel object.
type Kernel struct {
	cl.KernelInfo
	Types  []layout.Type // of its parameters
	Limits layout.LaunchLimits
	// SeesLaunch means that it may use the size of its launch or its group, so that the launch cannot be cut in two.
	SeesLaunch bool
	// OneShape means that all its launches must have one index space; see ErrCopiedVariables.
	OneShape bool
}

// ErrCopiedVariables refuses what would show the driver's fault of that name.
var ErrCopiedVariables = errs.Unsupportedf("this driver gives each kernel, and each size of launch, its own copy of a variable " +
	"at program scope, and keeps no static one; pass a buffer, or use PoCL 4 or later")

// SourceError is the compiler's rejection of the source.
type SourceError struct{ Log string }

func (e *SourceError) Error() string { return clc.Summary(e.Log) }

// Build calls the compiler once, and once more if it has typedefs or structs to measure.
// If the source is at fault the error is a *SourceError, and if the flags are it matches ErrFlags.
func (t Target) Build(r Request) (*Program, error) {
	flags, err := parseFlags(r.Flags, t.Device)
	if err != nil {
		return nil, err
	}
	unit, survey := assemble(r, flags, t.Device)
	// Parameters' qualifiers are what the wait lists are derived from.
	options := strings.TrimSpace("-cl-kernel-arg-info " + flags.String())
	if survey.HasState && t.Device.KernelFaults().FalseVariables {
		options = strings.ReplaceAll(options, "-cl-std=CL2.0", "-cl-std=CL3.0") // in which the compiler refuses them
	}
	p, log, err := t.compile(unit.Text, options)
	log = unit.Relocate(log)
	if err != nil {
		return nil, t.explain(err, log, r.Flags)
	}
	if clc.HasWarnings(log) {
		p.Log = log + "\n"
	}
	p.SharesState = survey.HasState
	var copied, static bool
	if survey.HasState && t.Device.KernelFaults().CopiedVariables {
		copied, static = t.findVariables(unit.Text, options)
	}
	if static || copied && len(p.Kernels) > 1 {
		return nil, errors.Join(ErrCopiedVariables, t.release(p))
	}
	for i := range p.Kernels {
		k := &p.Kernels[i]
		k.SeesLaunch, k.OneShape = copied || survey.SeesLaunch(k.Name), copied
	}
	if survey.Prints {
		cl.UnbufferOutput()
	}
	if err := t.resolveTypes(p, r.Types, survey, unit.Text, options); err != nil {
		return nil, errors.Join(err, t.release(p))
	}
	return p, nil
}

func (t Target) compile(source, options string) (*Program, string, error) {
	handle, log, err := t.Driver.Build(t.Context, t.Device.Handle, source, options)
	if err != nil {
		return nil, log, err
	}
	p := &Program{Handle: handle}
	infos, err := t.Driver.CreateKernels(handle, t.Device.Handle)
	if err != nil {
		return nil, log, errors.Join(err, t.release(p))
	}
	for _, info := range infos {
		k := Kernel{KernelInfo: info, Limits: launchLimits(t.Device, info)}
		for _, param := range info.Params {
			k.Types = append(k.Types, layout.ParseType(param.Type))
		}
		p.Kernels = append(p.Kernels, k)
	}
	return p, log, nil
}

// findVariables asks the compiler, which refuses variables at program scope in OpenCL C 3.0. A survey reads branches that are not taken.
func (t Target) findVariables(source, options string) (atProgramScope, inFunctions bool) {
	if !strings.Contains(options, "-cl-std=CL2.0") {
		return false, false
	}
	p, log, err := t.compile(source, strings.ReplaceAll(options, "-cl-std=CL2.0", "-cl-std=CL3.0"))
	if err == nil {
		_ = t.release(p) // it was only a trial
	}
	return strings.Contains(log, "program scope variable"), strings.Contains(log, "static local variable")
}

// explain finds whose fault a failed build is.
func (t Target) explain(err error, log, flags string) error {
	if unlinked, ok := errors.AsType[*cl.UnlinkedError](err); ok {
		return &SourceError{log + "\nerror: " + unlinked.Error()}
	}
	switch cl.Code(err) {
	case cl.InvalidBuildOptions:
		return flagsError(flags, err)
	case cl.BuildProgramFailure:
		if strings.Contains(log, "Too many open files") {
			return fmt.Errorf("%w: %w", err, syscall.EMFILE)
		}
		if !slices.ContainsFunc(clc.Diagnostics(log), func(d clc.Diagnostic) bool { return d.Severity == "error" }) {
			if unusable := t.Device.CheckCache(); unusable != nil {
				return fmt.Errorf("%w: %w", err, unusable)
			}
		}
		return &SourceError{log}
	}
	return err
}

func (t Target) release(p *Program) (err error) {
	for _, k := range p.Kernels {
		err = errors.Join(err, t.Driver.Release(cl.KindKernel, cl.Handle(k.Handle)))
	}
	return errors.Join(err, t.Driver.Release(cl.KindProgram, cl.Handle(p.Handle)))
}

func launchLimits(d *cl.DeviceInfo, k cl.KernelInfo) layout.LaunchLimits {
	faults := d.KernelFaults()
	return layout.LaunchLimits{
		AddressBits: d.AddressBits, MaxLocal: k.MaxLocal, MaxLocalSizes: d.MaxLocalSizes, RequiredLocal: k.RequiredLocal,
		MaxGroups: faults.MaxGroups, MaxIndex: faults.MaxIndex, SafeLocal: faults.SafeLocal, ComputeUnits: d.ComputeUnits,
	}
}
