//go:build !windows

package clock

import "time"

func read() time.Time { return time.Now() }

func since(began time.Time) time.Duration { return time.Since(began) }
