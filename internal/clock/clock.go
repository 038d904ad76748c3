// Package clock tells and waits out times of microseconds, for which package time is too coarse on some systems.
package clock

import "time"

var began = read()

// Now returns the time since the process started.
func Now() time.Duration { return since(began) }
