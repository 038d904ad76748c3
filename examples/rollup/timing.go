package main

import (
	"errors"
	"fmt"
	"time"
)

const (
	liveLate = "10s" // the default -late for a pipe, a port or a broker
	untilEnd = "end"
)

// A timing says how long windows are, and when they close. Zero means what it does in agg.Window.
type timing struct {
	window, late, idle time.Duration
}

// settle checks the flags, and sets late from the text of -late.
func (t *timing) settle(late string, in input) (err error) {
	switch {
	case t.window <= 0:
		return errors.New("-window must be above zero")
	case t.idle < 0:
		return errors.New("-idle cannot be negative")
	case late == untilEnd && in.isEndless():
		return errors.New("the input has no end: give -late a time, such as 5m")
	case late == untilEnd:
		return nil
	case late == "" && !in.isLive:
		// Files may be unsorted or overlap in time, as rotated logs and those of several servers do. Waiting loses nothing.
		return nil
	case late == "":
		late = liveLate
	}
	t.late, err = time.ParseDuration(late)
	if err != nil || t.late <= 0 {
		return fmt.Errorf("-late %s: give a time above zero, such as 30s or 5m, or %q", late, untilEnd)
	}
	return nil
}
