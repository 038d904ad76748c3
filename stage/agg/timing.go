package agg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// An instant is nanoseconds since a timing's earliest, or 0 for no time at all. A pane is an instant over the Hop.
// A window has the number of its last pane, so a record's first window is that of its own pane.
type instant = uint64

const (
	forever  = math.MaxUint64 // as a Late, or as a window that is after all others
	maxPanes = 4096           // in a window
	// A clock passes over a time that is further ahead of the wall clock.
	furthestAhead = 24 * time.Hour
)

// A timing is a Window that has been checked.
type timing struct {
	earliest  int64 // the start of pane 0: the first multiple of Hop whose windows all start within the range of times
	hop, late uint64
	panes     uint64 // in a window
}

// untimed puts all records in one window, which the end of the input closes.
var untimed = timing{hop: forever, late: forever, panes: 1}

func timingOf(w Window, follows bool) (timing, error) {
	hop := cmp.Or(w.Hop, w.Size)
	switch {
	case w.Size <= 0:
		return timing{}, fmt.Errorf("its Size is %v, and must be positive", w.Size)
	case w.Hop < 0 || w.Late < 0 || w.Idle < 0:
		return timing{}, errors.New("its Hop, Late and Idle cannot be negative")
	case w.Size%hop != 0 || w.Size/hop > maxPanes:
		return timing{}, fmt.Errorf("its Hop of %v must divide its Size of %v, at most %d times", hop, w.Size, maxPanes)
	}
	earliest := -time.Duration(math.MaxInt64).Truncate(hop) + (w.Size - hop)
	t := timing{earliest: int64(earliest), hop: uint64(hop), late: uint64(w.Late), panes: uint64(w.Size / hop)}
	if w.Late == 0 && !follows {
		t.late = forever
	}
	return t, nil
}

func (t timing) instantOf(nanoseconds int64) instant {
	return uint64(max(nanoseconds, t.earliest)) - uint64(t.earliest)
}

func (t timing) timeOf(i instant) time.Time { return time.Unix(0, int64(i)+t.earliest).UTC() }

// start returns that of a window, in nanoseconds since 1970.
func (t timing) start(window uint64) int64 { return int64((window-(t.panes-1))*t.hop) + t.earliest }

// firstPane returns that of a window.
func (t timing) firstPane(window uint64) uint64 {
	if window == forever {
		return forever
	}
	return window - min(window, t.panes-1)
}

// firstOpen returns the first window that a clock has not closed.
func (t timing) firstOpen(clock instant) uint64 { return (clock - min(clock, t.late)) / t.hop }
