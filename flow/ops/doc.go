// Package ops has common operations for which there is no kernel to write: map, filter, reduce,
// scan, group, scatter and sort. Each returns a plain [flow.Command], runs on the device of its
// regions, and leaves its result there.
//
//	ops.Store(y, ops.Map[float32](ops.Of(x), "a*x + y", ops.Vars{"a": 2.5, "y": y}))
//
// An [Expr] stores nothing, so a chain of Maps and Filters adds no launch and no memory to the command that uses it.
//
// # Code
//
// Code is OpenCL C: an expression, or statements with return. It sees the element x, its position i
// (a long), its [Vars], and T, the type of its result. The result is converted as by assignment,
// and a condition holds if it is not zero. Code may run more than once for an element.
//
// Go structs have their Go field names, and (T){.Count = 1} makes one. An array of 2, 4, 8 or 16
// numbers is that vector, and complex64 is float2. Any other array is read as x[k], and cannot be a result.
//
// A literal such as 1.8, and a float64 variable, are doubles beside a double or an integer of over 16 bits, and
// else floats, unless an input, a Table or the result of that piece of code holds doubles. An int is a long.
// Complex numbers have cmul, cdiv, conj, cabs, carg and cexp. Where C and Go differ on the same text, code gives
// Go's result or an error; docs/ops.md has the rules.
//
// # Compiling and mistakes
//
// The first command of a shape (its code, types and names) blocks while it is compiled for the
// device. Lengths, offsets and values compile nothing. All functions are safe for concurrent use.
//
// Mistakes surface at [flow.Start], as clmem.ErrInvalid. One in the code is a *[flow.BuildError] that quotes it.
// An integer division by zero or an index outside an array fails the command when it runs, and spoils its output.
//
// # Regions
//
// Views must be contiguous, may start at any element, and have fewer than 2³¹ elements. A command
// reads, heals and spoils only its views. Unless a function says otherwise, dst is as long as the
// input and may be exactly one of the inputs, which include the regions among the variables. Any
// other overlap is a mistake. Temporary memory is that of clmem.Temp, and counts against the device's Budget.
package ops
