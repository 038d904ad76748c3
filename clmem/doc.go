// Package clmem opens OpenCL devices and allocates typed memory on them.
// Package flow has the commands that use that memory.
//
// OpenCL is loaded at run time, so programs need no C compiler, headers or SDK.
//
// # Element types
//
// An element is any fixed-size type without pointers: numbers, complex64 (a
// float2), arrays and structs. int, uint, uintptr and bool have no fixed size in
// OpenCL and are refused. A vector such as float4 is an array, and one of three
// components takes the room of four. OpenCL aligns a vector to its whole size and
// Go does not, so pad a struct that holds one with blank fields.
//
// # Lifetime
//
// Closing a buffer never blocks and is safe while commands use it: the memory is
// freed when they have ended. Closing a device frees all that is left on it. A
// buffer that is garbage collected unclosed is freed too, but the collector does
// not know how scarce device memory is, so do not count on it.
//
// Everything in this package is safe for concurrent use.
package clmem
