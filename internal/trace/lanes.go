package trace

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Lane sums up the work of one queue or host stage.
type Lane struct {
	Device, Name string
	Busy         time.Duration // the union of its work
	Hidden       time.Duration // the part of Busy in which another lane worked too
	Estimated    bool          // Busy or Hidden rests on estimated spans
}

// Lanes sums up each lane that has work, in the order of their first spans.
func Lanes(spans []Span) []Lane {
	var lanes []Lane
	var edges []edge
	ranks := map[laneKey]int{}
	for _, s := range withoutWaits(spans) {
		i := rank(ranks, laneKey{s.Device, s.Lane})
		if i == len(lanes) {
			lanes = append(lanes, Lane{Device: s.Device, Name: s.Lane})
		}
		if s.duration() > 0 {
			lanes[i].Estimated = lanes[i].Estimated || s.Estimated
			edges = append(edges, edge{s.Start, i, +1}, edge{s.End, i, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	for i, total := range sweep(edges, lanes) {
		lanes[i].Busy = total.busy
		lanes[i].Hidden = total.shared
		lanes[i].Estimated = lanes[i].Estimated || total.doubtful > 0
	}
	return lanes
}

// An edge is where a span of a lane begins (+1) or ends (-1).
type edge struct {
	at         time.Duration
	lane, step int
}

// A tally is some time, the part of it in which several lanes worked, and the
// part of that in which at most one of them had exact times.
type tally struct{ busy, shared, doubtful time.Duration }

// sweep keeps one running tally, and gives each lane what it gains while that lane works.
func sweep(edges []edge, lanes []Lane) []tally {
	totals := make([]tally, len(lanes))
	began := make([]tally, len(lanes))
	open := make([]int, len(lanes))
	var now tally
	var working, exact int
	for i, e := range edges {
		if working > 0 {
			elapsed := e.at - edges[i-1].at
			now.busy += elapsed
			if working > 1 {
				now.shared += elapsed
			}
			if working > 1 && exact < 2 {
				now.doubtful += elapsed
			}
		}
		open[e.lane] += e.step
		switch {
		case open[e.lane] == 0:
			totals[e.lane].busy += now.busy - began[e.lane].busy
			totals[e.lane].shared += now.shared - began[e.lane].shared
			totals[e.lane].doubtful += now.doubtful - began[e.lane].doubtful
		case open[e.lane] == 1 && e.step > 0:
			began[e.lane] = now
		default:
			continue
		}
		working += e.step
		if !lanes[e.lane].Estimated {
			exact += e.step
		}
	}
	return totals
}

// withoutWaits drops the spans in which package stage only waits for other
// lanes, as they would hide all the work. A step that waits for the device has
// such a span within its own, and is cut in two around it.
func withoutWaits(spans []Span) []Span {
	sorted := slices.Clone(spans)
	slices.SortStableFunc(sorted, func(a, b Span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID)) })
	var work []Span
	steps := map[string]int{} // by chunk, where its last span of steps is in work
	for _, s := range sorted {
		switch {
		case s.Device == "" && s.Lane == "pipeline" && strings.HasPrefix(s.Name, "run "):
		case s.isChunkIn("device"):
			if i, ok := steps[s.Name]; ok && work[i].Start <= s.Start && s.end() <= work[i].End {
				rest := work[i]
				rest.Start = s.end()
				work[i].End = s.Start
				steps[s.Name] = len(work)
				work = append(work, rest)
			}
		case s.isChunkIn("steps"):
			steps[s.Name] = len(work)
			work = append(work, s)
		default:
			work = append(work, s)
		}
	}
	return work
}

// isChunkIn goes by the names that package stage gives its lanes and its chunks.
func (s *Span) isChunkIn(lane string) bool {
	return s.Device == "" && withoutNumber(s.Lane) == lane && (withoutNumber(s.Name) == "chunk" || s.Name == "a save")
}
