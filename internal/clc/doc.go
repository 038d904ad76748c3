// Package clc writes and reads OpenCL C as text: declarations of Go types, and compilers' diagnostics.
// It calls no driver.
package clc
