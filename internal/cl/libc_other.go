//go:build !linux

package cl

// UnbufferOutput does nothing here: the drivers that are known to need it are Linux's.
func UnbufferOutput() {}

func widenStacks() (restore func()) { return func() {} }

func affordableStack() uintptr { return 0 }
