package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	objectHeader  = `{"displayTimeUnit":"ns","traceEvents":[`
	objectTrailer = "\n]}\n"

	// flushSize is how much JSON is gathered before it is written.
	flushSize = 64 << 10
)

// WriteJSON writes spans in the Chrome trace format, which Perfetto opens. A
// device is a process, a lane is a thread, and each entry of WaitsFor that names
// one of the spans is an arrow. Invalid UTF-8 becomes U+FFFD.
func WriteJSON(w io.Writer, spans []Span) error {
	e := newEncoder(len(spans), len(spans))
	e.buf.WriteString(objectHeader)
	for _, s := range byStart(spans) {
		if err := e.add(s); err != nil {
			return err
		}
		if e.buf.Len() >= flushSize {
			if _, err := e.buf.WriteTo(w); err != nil {
				return err
			}
		}
	}
	e.buf.WriteString(objectTrailer)
	_, err := e.buf.WriteTo(w)
	return err
}

type event struct {
	Phase    string      `json:"ph"`
	Name     string      `json:"name"`
	Category string      `json:"cat,omitempty"`
	Process  int         `json:"pid"`
	Thread   int         `json:"tid"`
	Time     json.Number `json:"ts,omitempty"`
	Duration json.Number `json:"dur,omitempty"`
	ID       int64       `json:"id,omitempty"`
	Bind     string      `json:"bp,omitempty"`
	Args     *eventArgs  `json:"args,omitempty"`
}

type eventArgs struct {
	Name      string  `json:"name,omitempty"`
	ID        int64   `json:"id,omitempty"`
	Job       int64   `json:"job,omitempty"`
	Bytes     int64   `json:"bytes,omitempty"`
	WaitsFor  []int64 `json:"waits_for,omitempty"`
	Estimated bool    `json:"estimated,omitempty"`
	Err       string  `json:"error,omitempty"`
}

// micros formats d in the format's unit without losing a nanosecond.
func micros(d time.Duration) json.Number {
	sign := ""
	if d < 0 {
		sign = "-"
	}
	d = d.Abs()
	return json.Number(fmt.Sprintf("%s%d.%03d", sign, d/time.Microsecond, d%time.Microsecond))
}

// An anchor is where a span was drawn, for the arrows that touch it.
type anchor struct {
	process, thread int
	start, end      time.Duration
}

// A track is a lane in the viewer. Viewers drop or misdraw overlapping spans of
// one thread, so each row is a thread.
type track struct {
	rows    rows
	threads []int
}

// An encoder turns spans into a comma-separated list of events.
type encoder struct {
	buf     bytes.Buffer
	started bool
	err     error

	maxTracks  int
	processes  map[string]int
	tracks     map[laneKey]*track
	lastThread int // processes and threads share one range of numbers, as in Linux
	lastID     int64

	drawn   recent[anchor]   // by span ID
	awaited recent[[]anchor] // the successors of spans that have not come yet
}

// newEncoder remembers at least the last window spans, and up to maxTracks lanes.
func newEncoder(window, maxTracks int) *encoder {
	return &encoder{
		maxTracks: maxTracks,
		processes: map[string]int{},
		tracks:    map[laneKey]*track{},
		drawn:     recent[anchor]{window: window},
		awaited:   recent[[]anchor]{window: window},
	}
}

func (e *encoder) add(s *Span) error {
	e.drawn.advance()
	e.awaited.advance()
	at, ok := e.place(s)
	ev := event{
		Name: s.Name, Category: "command", Process: at.process, Thread: at.thread, Time: micros(s.Start),
		Args: &eventArgs{ID: s.ID, Job: s.Job, Bytes: s.Bytes, WaitsFor: s.WaitsFor, Estimated: s.Estimated, Err: s.Err},
	}
	if s.Device == "" {
		ev.Category = "host"
	}
	if !ok {
		// Asynchronous events may overlap freely, but no arrow can touch them.
		e.lastID++
		ev.Phase, ev.ID = "b", e.lastID
		e.emit(ev)
		ev.Phase, ev.Time, ev.Args = "e", micros(s.end()), nil
		e.emit(ev)
		return e.err
	}
	ev.Phase, ev.Duration = "X", micros(s.duration())
	e.emit(ev)
	e.link(s, at)
	return e.err
}

// link draws the arrows between s and the spans seen so far, in both directions.
func (e *encoder) link(s *Span, at anchor) {
	for _, id := range s.WaitsFor {
		if from, ok := e.drawn.get(id); ok {
			e.arrow(from, at)
		} else {
			e.awaited.update(id, func(successors []anchor) []anchor { return append(successors, at) })
		}
	}
	for _, to := range slices.Concat(e.awaited.take(s.ID)) {
		e.arrow(at, to)
	}
	e.drawn.update(s.ID, func(anchor) anchor { return at })
}

// arrow binds each end to the span that encloses it. The tail lies inside its
// span, clear of the neighbours, and if possible not after the head.
func (e *encoder) arrow(from, to anchor) {
	tail := max(from.start, min(from.end-1, to.start))
	e.lastID++
	ev := event{Name: "waits for", Category: "dependency", ID: e.lastID}
	ev.Phase, ev.Process, ev.Thread, ev.Time = "s", from.process, from.thread, micros(tail)
	e.emit(ev)
	ev.Phase, ev.Process, ev.Thread, ev.Time, ev.Bind = "f", to.process, to.thread, micros(to.start), "e"
	e.emit(ev)
}

// place finds s a thread, and names the thread and its process if they are new.
// It reports false if s overlaps other spans there.
func (e *encoder) place(s *Span) (anchor, bool) {
	key := laneKey{s.Device, s.Lane}
	t := e.tracks[key]
	if t == nil {
		if len(e.tracks) >= e.maxTracks {
			// Lanes still in use come back under new numbers and the same names.
			clear(e.tracks)
			clear(e.processes)
		}
		t = new(track)
		e.tracks[key] = t
	}
	process, known := e.processes[s.Device]
	if !known {
		e.lastThread++
		process = e.lastThread
		e.processes[s.Device] = process
		e.emit(event{Phase: "M", Name: "process_name", Process: process, Thread: process, Args: &eventArgs{Name: deviceTitle(s.Device)}})
	}
	row, ok := t.rows.place(s)
	if row == len(t.threads) {
		e.lastThread++
		t.threads = append(t.threads, e.lastThread)
		e.emit(event{Phase: "M", Name: "thread_name", Process: process, Thread: e.lastThread, Args: &eventArgs{Name: s.Lane}})
	}
	return anchor{process, t.threads[row], s.Start, s.end()}, ok
}

func (e *encoder) emit(ev event) {
	data, err := json.Marshal(ev)
	if err != nil {
		e.err = err
		return
	}
	if e.started {
		e.buf.WriteByte(',')
	}
	e.started = true
	e.buf.WriteByte('\n')
	e.buf.Write(data)
}

// recent is a map that keeps an entry for between one and two windows' worth of
// calls to advance.
type recent[V any] struct {
	window, age int
	young, old  map[int64]V
}

func (r *recent[V]) advance() {
	if r.age%r.window == 0 {
		r.old, r.young = r.young, map[int64]V{}
	}
	r.age++
}

func (r *recent[V]) get(id int64) (V, bool) {
	if v, ok := r.young[id]; ok {
		return v, true
	}
	v, ok := r.old[id]
	return v, ok
}

// update ignores the old generation, so that no entry grows for ever.
func (r *recent[V]) update(id int64, change func(V) V) { r.young[id] = change(r.young[id]) }

// take removes and returns what both generations hold for id.
func (r *recent[V]) take(id int64) (old, young V) {
	old, young = r.old[id], r.young[id]
	delete(r.old, id)
	delete(r.young, id)
	return old, young
}
