package flow

import "github.com/clflow/clflow/internal/errs"

// Errors wrap these, and those of package clmem. Test for them with [errors.Is].
var (
	// ErrSpoiled means that a command did not run, because an earlier one failed to
	// write its input. The error also wraps that first failure.
	ErrSpoiled = errs.ErrSpoiled
	// ErrUnmapped means that a [Mapping] was claimed after it had been unmapped, or
	// that one made ForOverwrite was unmapped without being claimed.
	ErrUnmapped = errs.ErrUnmapped
	// ErrNested means that [Start] was given the context of a running [MapFunc] or [Func].
	ErrNested = errs.ErrNested
	// ErrLimit means that 65,536 jobs on a device already wait for the holders of
	// mappings, that some mapping is claimed, and that this job would wait too.
	ErrLimit = errs.ErrLimit
)
