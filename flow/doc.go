// Package flow runs commands on OpenCL devices, asynchronously, under one rule:
//
// The result is that of running the commands one at a time, in the order in which they were started.
//
// The rule holds for the whole process, for device memory and for the host slices
// that commands name. There are no queues, events or flushes: flow sees what each
// command reads and writes, and overlaps those that do not conflict.
//
// # Conflicts
//
// Two commands conflict if one of them writes, and they touch the same buffer, a
// buffer and its sub-buffer, overlapping sub-buffers, or overlapping host memory.
// A kernel reads its const and constant pointers, and buffers made with
// KernelAccess(ReadOnly). It reads and writes the rest, unless [In] or [Out] says
// otherwise. What a host function touches without naming it is outside the rule, and
// so is the program's own use of a slice: leave that alone from [Start] until the job is done.
//
// # Failure
//
// A command that the driver refuses, whose host function fails, or that is cancelled
// before the driver has it, spoils the bytes that it would have written. A command
// that reads spoiled bytes, in the same job or a later one, does not run: it fails with
// [ErrSpoiled] and the first cause, and spoils its own output. Overwriting the bytes,
// or [Recover], heals them. Independent commands go on. A host slice stays spoiled
// only for jobs that were started before the failing job was done.
//
// A command that fails inside the driver may have ruined the context, so every
// unfinished and later job on that device fails with clmem.ErrDeviceLost.
//
// # Concurrency
//
// Everything in this package is safe for concurrent use. Commands and kernels are
// immutable values, and constructors never fail: a mistake surfaces at [Start] or
// [NewGraph], as clmem.ErrInvalid, before anything has run.
package flow
