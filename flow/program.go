package flow

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/compile"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// Program is OpenCL C source, compiled for one device.
//
// If it has variables at program scope that are not constant, its kernels conflict with one another,
// as if each wrote one more buffer.
//
// No driver reliably reports those, so Build reads the source and its headers, with every branch of an #if but #if 0. A
// source that it cannot follow is taken to have them, which can cost overlap but never a result.
//
// What a kernel prints is on standard output when its job is done. For this, building a program that mentions printf
// turns off the buffering of C's stdout, on Linux.
type Program struct{ program *engine.Program }

// Build compiles source for the device, and blocks until the driver has finished.
// If the compiler rejects the source, the error is a *[BuildError].
func Build(d *clmem.Device, source string, opts ...BuildOption) (*Program, error) {
	var c buildConfig
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	flags := strings.Join(c.flags, " ")
	device, err := engine.DeviceOf(d)
	if strings.Contains(source+flags, "\x00") {
		err = errs.Invalidf("the source or the flags hold a NUL byte; save UTF-16 text as UTF-8")
	}
	err = cmp.Or(c.err, err)
	if err != nil {
		return nil, fmt.Errorf("flow: build: %w", err)
	}
	program, err := device.Build(compile.Request{
		Source: source, Types: &c.types, Defines: c.defines.String(), Flags: flags, Headers: c.headers,
	})
	switch rejected, isRejected := errors.AsType[*compile.SourceError](err); {
	case err == nil:
		return &Program{program}, nil
	case isRejected:
		return nil, &BuildError{Log: rejected.Log}
	case errors.Is(err, compile.ErrFlags):
		err = errs.Invalidf("%w", err)
	}
	return nil, fmt.Errorf("flow: build: %w", err)
}

// Log returns the compiler's warnings, or "" if there were none. Positions are as in a [BuildError]'s Log.
// Some drivers give no warnings, and some none for a program that they find in their cache.
func (p *Program) Log() string {
	if p == nil || p.program == nil {
		return ""
	}
	return p.program.Log
}

// Close never blocks. Commands that were started before it still run; later ones fail with
// clmem.ErrClosed. It may be repeated, and returns nil. Closing the device closes its programs too.
func (p *Program) Close() error {
	if p != nil && p.program != nil {
		p.program.Close()
	}
	return nil
}

// BuildError is the compiler's rejection of a program. It matches clmem.ErrInvalid.
type BuildError struct {
	// Log is all that the compiler said. It calls the source "<source>", and a header by its path.
	Log string
}

// Error returns the first diagnostic, with its line and column, and before those the name of its header if it is in one.
func (e *BuildError) Error() string { return "flow: build: " + clc.Summary(e.Log) }

// Unwrap returns clmem.ErrInvalid.
func (e *BuildError) Unwrap() error { return clmem.ErrInvalid }
