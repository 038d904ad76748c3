package agg

import (
	"fmt"
	"time"

	"github.com/clflow/clflow/stage/internal/bridge"
)

// progress is what Stats show of a Group, as of its latest chunk.
type progress struct {
	began     time.Time
	hasInput  bool // records have come
	isOver    bool
	open      int
	time      instant
	heldBy    string
	lacksTime bool // that partition has no clock
}

func (g *grouper) publish(p progress) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.progress = p
}

func (g *grouper) noteProgress(slowest *clock) {
	p := progress{
		began: g.progress.began, hasInput: g.clocks.hasInput, isOver: g.open == forever,
		open: g.table.used.entries - g.closed, time: g.time,
	}
	if slowest != nil && g.timing.late != forever && !p.isOver {
		p.heldBy, p.lacksTime = slowest.name, slowest.time == 0
	}
	g.publish(p)
}

func (g *grouper) stats() bridge.GroupStats {
	g.mu.Lock()
	p := g.progress
	g.mu.Unlock()
	stats := bridge.GroupStats{Name: g.name, Open: int64(p.open), HeldBy: p.heldBy}
	switch {
	case g.window == nil || p.began.IsZero():
	case p.time == 0:
		stats.Behind = time.Since(p.began)
	default:
		stats.Time = g.timing.timeOf(p.time)
		stats.Behind = max(time.Since(stats.Time), 0)
	}
	stats.Status = g.status(p, stats.Time)
	return stats
}

func (g *grouper) status(p progress, now time.Time) string {
	var cure string
	if g.clocks.idle == 0 {
		cure = "; with an Idle, a quiet partition would not hold it back"
	}
	switch {
	case p.isOver:
		return "the input has ended"
	case !p.hasInput:
		return "no record has reached it yet"
	case g.window == nil:
		return "it has no Window, so its rows come when the input ends"
	case g.timing.late == forever:
		return "its Window has no Late, so its rows come when the input ends"
	case p.lacksTime:
		return fmt.Sprintf("it waits for %s to give two records whose times are not in the future%s", p.heldBy, cure)
	case p.time == 0:
		return "no partition has given two records yet" + cure
	}
	next := g.timing.timeOf((g.timing.firstOpen(p.time) + 1) * g.timing.hop).Add(time.Duration(g.timing.late))
	status := fmt.Sprintf("its time is %s, and the next window closes at %s", now.Format(time.RFC3339Nano), next.Format(time.RFC3339Nano))
	if p.heldBy != "" {
		status += fmt.Sprintf("; it waits for %s%s", p.heldBy, cure)
	}
	return status
}
