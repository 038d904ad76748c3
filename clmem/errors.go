package clmem

import (
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
)

// Errors from this package, flow and stage wrap these. Test for them with [errors.Is].
var (
	// ErrNoDevice means that there is no OpenCL, no device, or none that matches.
	ErrNoDevice = errs.ErrNoDevice
	// ErrInvalid means that the caller got something wrong. If a constructor or Start returns it, nothing ran and nothing changed.
	ErrInvalid = errs.ErrInvalid
	// ErrUnsupported means that the device lacks a capability. It matches [errors.ErrUnsupported].
	ErrUnsupported = errs.ErrUnsupported
	// ErrClosed means that a device, a buffer or a program was used after its Close.
	ErrClosed = errs.ErrClosed
	// ErrBudget means that an allocation would pass the [Budget], or all of the device's memory.
	ErrBudget = errs.ErrBudget
	// ErrDeviceLost means that a command failed inside the driver. Every unfinished
	// and later job on the device fails with it: close the device and open it again.
	ErrDeviceLost = errs.ErrDeviceLost
)

// DriverError is a failed OpenCL call. Errors wrap a pointer to it, for [errors.As].
// Its message has the code's OpenCL name, and its fields are:
//
//	Op   string // the OpenCL function
//	Code int32  // such as -5, for CL_OUT_OF_RESOURCES
type DriverError = cl.Error
