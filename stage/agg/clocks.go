package agg

import (
	"cmp"
	"time"

	"github.com/clflow/clflow/stage/internal/bridge"
)

// clocks are those of the partitions that have not ended.
type clocks struct {
	idle     time.Duration
	all      map[*bridge.Partition]*clock
	restored map[string]savedClock // by key, until their partitions begin

	greatest instant   // of any partition so far
	last     instant   // the time of the last record
	single   instant   // that of the last partition to end with no clock
	heard    time.Time // when a sound record last came
	hasInput bool
}

// A clock is one partition's.
type clock struct {
	name       string
	time, last instant   // last is that of its last record
	heard      time.Time // when it began, or last gave a sound record
	quiet      time.Time // when it was last known to have nothing waiting
}

// arrive takes what a chunk tells of the partitions, and returns the clock for its records.
func (cs *clocks) arrive(a bridge.Arrival) *clock {
	if cs.heard.IsZero() && cs.hasInput { // time does not run on for as long as no run was there
		cs.heard = a.At
	}
	for _, p := range a.Begun {
		saved := cs.restored[p.Key]
		delete(cs.restored, p.Key)
		cs.all[p] = &clock{name: p.Name, time: saved.Time, last: saved.Last, heard: a.At}
	}
	for _, p := range a.Quiet {
		if c := cs.all[p]; c != nil {
			c.quiet = a.At
		}
	}
	c := cs.all[a.Of]
	if c == nil { // what a stage has held back until the end
		return new(clock)
	}
	c.name = cmp.Or(a.Name, c.name)
	return c
}

// note follows a chunk that had records of c. Unless some are sound, and so neither rejected nor far in the future,
// it may still turn idle. Otherwise one sender with a wrong clock would hold all windows back for good.
func (cs *clocks) note(c *clock, at time.Time, someAreSound bool) {
	if someAreSound {
		c.heard = at
		cs.heard = at
	}
	cs.hasInput = true
	cs.greatest = max(cs.greatest, c.time)
	cs.last = cmp.Or(c.last, cs.last)
}

// end forgets a partition. With Idle, those that end before they have a clock share one, since
// time would never run on while senders keep coming with one record each.
func (cs *clocks) end(p *bridge.Partition) {
	if c := cs.all[p]; c != nil && cs.idle > 0 && c.time == 0 && c.last != 0 {
		cs.greatest = max(cs.greatest, min(cs.single, c.last))
		cs.single = c.last
	}
	delete(cs.all, p)
}

func (cs *clocks) isIdle(c *clock) bool { return cs.idle > 0 && c.quiet.Sub(c.heard) >= cs.idle }

// time returns the instant by which windows close, and the clock that holds it back, if one does.
func (cs *clocks) time(now time.Time) (_ instant, slowest *clock) {
	heard, quiet := cs.heard, now
	for _, c := range cs.all {
		switch {
		case cs.isIdle(c):
			heard, quiet = later(heard, c.heard), earlier(quiet, c.quiet)
		case slowest == nil || cmp.Or(cmp.Compare(c.time, slowest.time), cmp.Compare(c.name, slowest.name)) < 0:
			slowest = c
		}
	}
	if slowest != nil {
		return slowest.time, slowest
	}
	from, ranOn := cmp.Or(cs.greatest, cs.last), quiet.Sub(heard)-cs.idle
	if cs.idle == 0 || ranOn < 0 || from == 0 {
		return cs.greatest, nil
	}
	return from + instant(ranOn), nil
}

// nextLook returns when a partition may turn idle, or else when time will have run on a little.
func (cs *clocks) nextLook(now time.Time, hop time.Duration) time.Time {
	var first time.Time
	for _, c := range cs.all {
		if due := c.heard.Add(cs.idle); !cs.isIdle(c) && (first.IsZero() || due.Before(first)) {
			first = due
		}
	}
	if first.After(now) {
		return first
	}
	return now.Add(min(max(min(cs.idle, hop)/4, 10*time.Millisecond), time.Second))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
