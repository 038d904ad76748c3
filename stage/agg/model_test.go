package agg_test

import (
	"cmp"
	"database/sql"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage/agg"
)

// This file is the plain loop that random pipelines are compared with.

type event struct {
	ID    int64
	Time  sql.Null[time.Time]
	Day   time.Time
	Name  sql.Null[string]
	Code  sql.Null[int16]
	Flag  bool
	N     int64
	X     float32
	Maybe sql.Null[int32]
	Rank  sql.Null[int32]
	Note  string
}

// A summary has a Field of each kind.
type summary struct {
	Start  time.Time
	Flag   bool
	Count  int
	Name   sql.Null[string]
	Sum    int64
	Code   sql.Null[int16]
	Real   float64
	Least  float32
	Most   sql.Null[int32]
	Mean   sql.Null[float64]
	Median float32
	Note   string
	Bits   uint32
}

// summaryFields has the events' Day in place of a Window that has no Size.
func summaryFields(w agg.Window) agg.Fields {
	fields := agg.Fields{
		"Start":  w,
		"Flag":   agg.Key("x.Flag"),
		"Count":  agg.Count(),
		"Name":   agg.Key("x.Name"),
		"Sum":    agg.Sum("x.N"),
		"Code":   agg.Key("x.Code"),
		"Real":   agg.Sum("x.X"),
		"Least":  agg.Min("x.X"),
		"Most":   agg.Max("x.Maybe"),
		"Mean":   agg.Mean("x.Maybe"),
		"Median": agg.Quantile("x.X", 0.5),
		"Note":   agg.Last("x.Note", "x.Rank"),
		"Bits":   agg.Fold("(uint)x.N", ops.Combine[uint32]("a ^ b", 0)),
	}
	if w.Size == 0 {
		fields["Start"] = agg.Key("x.Day")
	}
	return fields
}

// summarize completes a row that has only its keys.
func summarize(s summary, events []event) summary {
	var values []float64
	var sum, n float64
	last := events[0]
	for _, e := range events {
		s.Count++
		s.Sum += e.N
		s.Real += float64(e.X)
		s.Bits ^= uint32(e.N)
		values = append(values, float64(e.X))
		if compareNulls(e.Maybe, s.Most) > 0 {
			s.Most = e.Maybe
		}
		if e.Maybe.Valid {
			sum += float64(e.Maybe.V)
			n++
			s.Mean = valid(sum / n)
		}
		if compareNulls(e.Rank, last.Rank) >= 0 {
			last = e
		}
	}
	s.Least, s.Median, s.Note = float32(quantileOf(values, 0)), float32(quantileOf(values, 0.5)), last.Note
	return s
}

func quantileOf(values []float64, q float64) float64 {
	values = slices.DeleteFunc(slices.Sorted(slices.Values(values)), math.IsNaN)
	if len(values) == 0 {
		return math.NaN()
	}
	return values[max(int(math.Ceil(q*float64(len(values)))), 1)-1]
}

func within(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || !math.IsInf(want, 0) && math.Abs(got-want) <= tolerance
}

func valid[T any](v T) sql.Null[T] { return sql.Null[T]{V: v, Valid: true} }

func compareBools(a, b bool) int {
	number := map[bool]int{true: 1}
	return number[a] - number[b]
}

func compareNulls[T cmp.Ordered](a, b sql.Null[T]) int {
	return cmp.Or(compareBools(a.Valid, b.Valid), cmp.Compare(a.V, b.V))
}

func compareKeys(a, b summary) int {
	return cmp.Or(a.Start.Compare(b.Start), compareBools(a.Flag, b.Flag), compareNulls(a.Name, b.Name), compareNulls(a.Code, b.Code))
}

// A piece is what a source gives at once. A partition begins with its first.
type piece struct {
	partition string
	events    []event
	ends      bool
}

type rejection struct {
	ID     int64
	IsLate bool
}

// In a model the zero time, which is before all others, stands for no clock.
type model struct {
	agg.Window
	wall             time.Time
	clocks, previous map[string]time.Time // of the partitions that have not ended
	greatest, time   time.Time
	groups           map[summary][]event
	rejected         []rejection
}

// serially returns what Group makes of the pieces. If it is strict, the first bad record ends the run.
func serially(w agg.Window, pieces []piece, strict bool) ([]summary, []rejection) {
	w.Hop = cmp.Or(w.Hop, w.Size)
	m := &model{Window: w, wall: time.Now(), groups: map[summary][]event{}}
	m.clocks, m.previous = map[string]time.Time{}, map[string]time.Time{}
	for _, p := range pieces {
		if _, hasBegun := m.clocks[p.partition]; !hasBegun {
			m.clocks[p.partition] = time.Time{}
		}
		for _, e := range p.events {
			if !m.add(p.partition, e) && strict {
				return slices.DeleteFunc(m.rows(), func(s summary) bool { return !m.isPast(m.time, s.Start) }), m.rejected
			}
			m.tick(p.partition, e.Time.V)
			m.advance()
		}
		if p.ends {
			delete(m.clocks, p.partition)
			m.advance()
		}
	}
	return m.rows(), m.rejected
}

func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func (m *model) isPast(clock, start time.Time) bool {
	return m.Late > 0 && !clock.Before(start.Add(m.Size+m.Late))
}

func (m *model) add(partition string, e event) bool {
	starts := []time.Time{e.Day}
	if m.Size > 0 {
		if e.Time.V.IsZero() {
			m.rejected = append(m.rejected, rejection{e.ID, false})
			return false
		}
		starts = m.startsOf(e.Time.V)
	}
	if m.isPast(latest(m.clocks[partition], m.time), starts[0]) {
		m.rejected = append(m.rejected, rejection{e.ID, true})
		return false
	}
	for _, start := range starts {
		keys := summary{Start: start, Flag: e.Flag, Name: e.Name, Code: e.Code}
		m.groups[keys] = append(m.groups[keys], e)
	}
	return true
}

// startsOf returns those of the windows that have t, rising.
func (m *model) startsOf(t time.Time) (starts []time.Time) {
	past := (time.Duration(t.UnixNano())%m.Hop + m.Hop) % m.Hop
	for start := t.Add(m.Hop - m.Size - past); !start.After(t); start = start.Add(m.Hop) {
		starts = append(starts, start)
	}
	return starts
}

func (m *model) tick(partition string, t time.Time) {
	if t.IsZero() || t.After(m.wall.Add(24*time.Hour)) {
		return
	}
	t = earliest(t, m.wall)
	m.clocks[partition] = latest(m.clocks[partition], earliest(t, m.previous[partition]))
	m.previous[partition] = t
	m.greatest = latest(m.greatest, m.clocks[partition])
}

func (m *model) advance() {
	m.time = latest(m.time, earliest(append(slices.Collect(maps.Values(m.clocks)), m.greatest)...))
}

func (m *model) rows() (rows []summary) {
	for keys, events := range m.groups {
		rows = append(rows, summarize(keys, events))
	}
	slices.SortFunc(rows, compareKeys)
	return rows
}
