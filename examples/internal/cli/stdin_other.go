//go:build !unix

package cli

import "os"

// Stdin returns standard input. Call it once, before any device is opened, and use it in place of
// [os.Stdin].
func Stdin() *os.File { return os.Stdin }
