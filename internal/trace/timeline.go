package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The timeline's measures, in pixels.
const (
	pageWidth   = 960
	margin      = 14
	plotLeft    = 140
	plotWidth   = 710
	busyRight   = 894
	axisHeight  = 30
	titleHeight = 24
	laneGap     = 6

	fullRowHeight = 22
	minRowHeight  = 3
	maxLaneHeight = 4 * fullRowHeight
	maxDrawnRows  = maxLaneHeight / minRowHeight

	// A span narrower than this is shaded together with its neighbours.
	minBarWidth = 2
)

// A timeline gives each span its place on the page.
type timeline struct {
	lanes        []*lane // those of one device together
	origin, span time.Duration
	bottom       float64
}

type lane struct {
	laneKey
	family       int // shared by "queue 1" and "queue 2", which go together in one colour
	opensGroup   bool
	rows         [][]*Span // each in order of Start
	atOnce       int       // rows needed, which may be more than are drawn
	work         *Lane     // nil if the lane only waits for others
	y, rowHeight float64
}

func (l *lane) height() float64      { return l.rowHeight * float64(len(l.rows)) }
func (l *lane) rowY(row int) float64 { return l.y + l.rowHeight*float64(row) }

func newTimeline(spans []Span) *timeline {
	t := &timeline{bottom: axisHeight}
	byLane := map[laneKey][]*Span{}
	deviceRank, familyRank := map[string]int{"": 0}, map[laneKey]int{}
	for i, s := range byStart(spans) {
		if i == 0 {
			t.origin = s.Start
		}
		t.span = max(t.span, s.end()-t.origin)
		key := laneKey{s.Device, s.Lane}
		if byLane[key] == nil {
			family := laneKey{s.Device, withoutNumber(s.Lane)}
			t.lanes = append(t.lanes, &lane{laneKey: key, family: rank(familyRank, family)})
			rank(deviceRank, s.Device)
		}
		byLane[key] = append(byLane[key], s)
	}
	slices.SortFunc(t.lanes, func(a, b *lane) int {
		return cmp.Or(deviceRank[a.device]-deviceRank[b.device], a.family-b.family, len(a.lane)-len(b.lane), cmp.Compare(a.lane, b.lane))
	})
	work := map[laneKey]*Lane{}
	for _, l := range Lanes(spans) {
		work[laneKey{l.Device, l.Name}] = &l
	}
	for i, l := range t.lanes {
		l.work = work[l.laneKey]
		l.arrange(byLane[l.laneKey])
		l.opensGroup = i == 0 || l.device != t.lanes[i-1].device
		if l.opensGroup {
			t.bottom += titleHeight
		}
		l.y = t.bottom
		t.bottom += l.height() + laneGap
	}
	return t
}

// rank numbers keys in the order in which they are first seen.
func rank[K comparable](ranks map[K]int, key K) int {
	if _, seen := ranks[key]; !seen {
		ranks[key] = len(ranks)
	}
	return ranks[key]
}

// withoutNumber makes "sink" of "sink 2", and leaves "sha256" alone.
func withoutNumber(name string) string {
	if stem := strings.TrimRight(name, "0123456789"); stem != name && strings.HasSuffix(stem, " ") {
		return stem[:len(stem)-1]
	}
	return name
}

// arrange spreads spans, which are in order of Start, over the lane's rows.
func (l *lane) arrange(spans []*Span) {
	var free rows
	for i, s := range spans {
		row, ok := free.place(s)
		if !ok {
			row = i
		}
		row %= maxDrawnRows
		if row == len(l.rows) {
			l.rows = append(l.rows, nil)
		}
		l.rows[row] = append(l.rows[row], s)
	}
	l.atOnce = len(free)
	l.rowHeight = float64(min(fullRowHeight, maxLaneHeight/len(l.rows)))
}

// share is d as a part of the whole timeline.
func (t *timeline) share(d time.Duration) float64 { return float64(d) / float64(max(t.span, 1)) }

func (t *timeline) x(at time.Duration) float64 { return plotLeft + plotWidth*t.share(at-t.origin) }

// tickStep is 1, 2 or 5 times a power of ten, and gives at most 10 intervals.
func (t *timeline) tickStep() time.Duration {
	for power := time.Duration(1); ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if t.span/step < 10 {
				return step
			}
		}
	}
}

// A shade is a run of pixel columns in which narrow spans are equally dense.
type shade struct {
	column, width int
	level         int // 1 to shadeLevels
	failed        bool
}

const shadeLevels = 5

// shades sums up a row's narrow spans, so that the picture's size is bounded
// however many there are. A column with any work in it stays visible.
func (t *timeline) shades(spans []*Span) []shade {
	var busy [plotWidth]float64
	var failed [plotWidth]bool
	for _, s := range spans {
		left, right := t.x(s.Start)-plotLeft, t.x(s.end())-plotLeft
		for c := min(max(int(left), 0), plotWidth-1); c < plotWidth && float64(c) <= right; c++ {
			busy[c] += max(min(right, float64(c+1))-max(left, float64(c)), 1e-9)
			failed[c] = failed[c] || s.Err != ""
		}
	}
	var runs []shade
	for c, part := range busy {
		if part == 0 {
			continue
		}
		next := shade{c, 1, max(int(math.Round(min(part, 1)*shadeLevels)), 1), failed[c]}
		if n := len(runs) - 1; n >= 0 && runs[n].column+runs[n].width == c && runs[n].level == next.level && runs[n].failed == next.failed {
			runs[n].width++
		} else {
			runs = append(runs, next)
		}
	}
	return runs
}

// formatTime gives d to three digits, in the unit that suits scale.
func formatTime(d, scale time.Duration) string {
	unit, name := time.Nanosecond, "ns"
	for _, larger := range []string{"µs", "ms", "s"} {
		if scale >= 1000*unit {
			unit, name = 1000*unit, larger
		}
	}
	value := float64(d) / float64(unit)
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, name)
	}
	return fmt.Sprintf("%.3g %s", value, name)
}
