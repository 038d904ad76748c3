//go:build !(linux && (amd64 || arm64))

package cl

// guardSignals does nothing here: drivers are known to replace Go's handlers only on Linux.
func guardSignals() (repair func()) { return func() {} }
