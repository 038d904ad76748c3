package flow

import "github.com/clflow/clflow/internal/engine"

// Errors wrap these, and those of package clmem. Test for them with [errors.Is].
var (
	// ErrSpoiled means that a command did not run, because an earlier one failed to
	// write its input. The error also wraps that first failure.
	ErrSpoiled = engine.ErrSpoiled
	// ErrUnmapped means that a [Mapping] was claimed after it had been unmapped, or
	// that one made ForOverwrite was unmapped without being claimed.
	ErrUnmapped = engine.ErrUnmapped
	// ErrNested means that [Start] was given the context of a running [MapFunc].
	ErrNested = engine.ErrNested
	// ErrLimit means that 65,536 jobs on a device already hold a claimed mapping or
	// wait behind one, and that this one would wait too.
	ErrLimit = engine.ErrLimit
)
