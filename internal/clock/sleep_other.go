//go:build !linux

package clock

import "time"

// Sleep is time.Sleep, whose timers are fine enough on these systems.
func Sleep(d time.Duration) { time.Sleep(d) }
