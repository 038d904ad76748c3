package trace_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

type event struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	ID       int64
	Args     struct {
		Name, Error    string
		ID, Job, Bytes int64
		WaitsFor       []int64 `json:"waits_for"`
		Estimated      bool
	}
}

type arrow struct{ from, to int64 }

func nanos(micros float64) time.Duration { return time.Duration(math.Round(micros * 1000)) }

func parseEvents(t *testing.T, data []byte) []event {
	t.Helper()
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(data, &file); err != nil || file.TraceEvents == nil {
		t.Fatalf("not a trace (%v): %.300s", err, data)
	}
	return file.TraceEvents
}

// view reads events as a viewer does. It returns the spans in order of ID and
// counts the arrows, whose ends it binds to the spans that enclose them.
func view(t *testing.T, events []event) ([]trace.Span, map[arrow]int) {
	t.Helper()
	devices, lanes := map[int]string{}, map[int]string{}
	threads := map[int][]trace.Span{}
	open := map[int64]int{}
	var spans []trace.Span
	for _, e := range events {
		switch {
		case e.Ph == "M" && e.Name == "process_name" && e.Args.Name != "Host":
			devices[e.Pid] = e.Args.Name
		case e.Ph == "M" && e.Name == "thread_name":
			lanes[e.Tid] = e.Args.Name
		case e.Ph == "e":
			spans[open[e.ID]].End = nanos(e.Ts)
		case e.Ph == "X" || e.Ph == "b":
			s := trace.Span{
				ID: e.Args.ID, Name: e.Name, Device: devices[e.Pid], Lane: lanes[e.Tid], Job: e.Args.Job,
				Start: nanos(e.Ts), End: nanos(e.Ts) + nanos(e.Dur),
				Bytes: e.Args.Bytes, WaitsFor: e.Args.WaitsFor, Estimated: e.Args.Estimated, Err: e.Args.Error,
			}
			open[e.ID] = len(spans)
			spans = append(spans, s)
			if e.Ph == "X" {
				threads[e.Tid] = append(threads[e.Tid], s)
			}
		}
	}
	for _, thread := range threads {
		slices.SortStableFunc(thread, func(a, b trace.Span) int { return cmp.Compare(a.Start, b.Start) })
		for i := 1; i < len(thread); i++ {
			if thread[i].Start < thread[i-1].End {
				t.Fatalf("one thread has both %+v and %+v", thread[i-1], thread[i])
			}
		}
	}
	enclosing := func(e event) int64 {
		i := slices.IndexFunc(threads[e.Tid], func(s trace.Span) bool { return s.Start <= nanos(e.Ts) && nanos(e.Ts) < s.End })
		if i < 0 {
			t.Fatalf("no span encloses %+v", e)
		}
		return threads[e.Tid][i].ID
	}
	tails, arrows := map[int64]int64{}, map[arrow]int{}
	for _, e := range events {
		switch e.Ph {
		case "s":
			tails[e.ID] = enclosing(e)
		case "f":
			arrows[arrow{tails[e.ID], enclosing(e)}]++
		}
	}
	slices.SortFunc(spans, func(a, b trace.Span) int { return cmp.Compare(a.ID, b.ID) })
	return spans, arrows
}

// expectView checks that events show spans, whose IDs are 1, 2, 3 and so on.
func expectView(t *testing.T, events []event, spans []trace.Span) {
	t.Helper()
	want := map[arrow]int{}
	for _, s := range spans {
		for _, id := range s.WaitsFor {
			if id <= int64(len(spans)) {
				want[arrow{id, s.ID}]++
			}
		}
	}
	got, arrows := view(t, events)
	if len(got) != len(spans) {
		t.Fatalf("got %d spans, want %d", len(got), len(spans))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], spans[i]) {
			t.Fatalf("got %+v, want %+v", got[i], spans[i])
		}
	}
	if !maps.Equal(arrows, want) {
		t.Fatalf("got arrows %v, want %v", arrows, want)
	}
}

func writeJSON(t *testing.T, spans []trace.Span) []event {
	t.Helper()
	var out bytes.Buffer
	if err := trace.WriteJSON(&out, spans); err != nil {
		t.Fatal(err)
	}
	return parseEvents(t, out.Bytes())
}

func TestJSONShowsEverySpanAndArrow(t *testing.T) {
	late := trace.Span{ID: 1, Name: "late", Lane: "sink", Start: 99*time.Hour + 1, End: 99*time.Hour + 3, Estimated: true, Err: "spoiled"}
	for _, spans := range [][]trace.Span{nil, {late}, pipeline(400), piledUp(1000)} {
		expectView(t, writeJSON(t, spans), spans)
	}
	for seed := range uint64(30) {
		expectView(t, writeJSON(t, scattered(seed, 100)), scattered(seed, 100))
	}
}

func TestJSONKeepsNamesAsText(t *testing.T) {
	for _, n := range awkwardNames {
		named := func(name string) []trace.Span {
			return []trace.Span{{ID: 1, Name: name, Device: name, Lane: name, Err: name, End: us}}
		}
		expectView(t, writeJSON(t, named(n.name)), named(string([]rune(n.name))))
	}
}

func TestBackwardTimestampsGiveNoNegativeDuration(t *testing.T) {
	got, _ := view(t, writeJSON(t, []trace.Span{{Start: 5 * us, End: us}}))
	if got[0].Start != 5*us || got[0].End != 5*us {
		t.Errorf("got %+v, want an instant at 5µs", got[0])
	}
}

func TestWritersLeaveSpansAloneAndReportFailure(t *testing.T) {
	for _, n := range []int{1, 1000} {
		spans := scattered(1, n)
		if err := trace.WriteJSON(fullWriter{}, spans); !errors.Is(err, errFull) {
			t.Errorf("WriteJSON: got %v", err)
		}
		if err := trace.WriteSVG(fullWriter{}, spans); !errors.Is(err, errFull) {
			t.Errorf("WriteSVG: got %v", err)
		}
		if !reflect.DeepEqual(spans, scattered(1, n)) {
			t.Error("the spans changed")
		}
	}
	if err := trace.WriteDOT(fullWriter{}, "", nil, nil); !errors.Is(err, errFull) {
		t.Errorf("WriteDOT: got %v", err)
	}
}
