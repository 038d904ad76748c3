//go:build !linux

package work

import "time"

func nap(d time.Duration) { time.Sleep(d) }
