// Package clc writes and reads OpenCL C as text: declarations of Go types, included headers, build
// flags and compilers' diagnostics. It calls no driver.
package clc
