package agg_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

var seeds = flag.Int("seeds", 40, "how many random pipelines to check for each window and family of kernels")

func TestRandomPipelinesGiveTheRowsOfAPlainLoop(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		n := *seeds
		if isInterpreted(dev) || testing.Short() {
			n /= 10
		}
		// Seven seconds divide neither a minute nor the time from the year 1 to 1970.
		for name, w := range map[string]agg.Window{
			"tumbling": {Time: "x.Time", Size: 7 * time.Second, Late: 3 * time.Second},
			"sliding":  {Time: "x.Time", Size: 21 * time.Second, Hop: 7 * time.Second, Late: 8 * time.Second},
			"none":     {},
		} {
			for seed := range n {
				t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { newTrial(dev, w, seed).check(t) })
			}
		}
	})
}

type generator struct{ *rand.Rand }

func newGenerator(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 21))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return n > 0 && g.IntN(n) == 0 }

func maybe[T any](g generator, v T) sql.Null[T] {
	return pick(g, valid(v), valid(v), valid(v), sql.Null[T]{})
}

// text returns strings that end near the edge of a word, and differ only near their ends.
func (g generator) text() string {
	n := pick(g, 0, 1, 6, 7, 8, 9, 14, 15, 16, 17, 22, 23, 24, 31, 32, 100, 700)
	s := strings.Repeat(pick(g, "k", "k", "k", "\x00"), max(n-g.IntN(3), 0))
	for len(s) < n {
		s += pick(g, "\x00", "k", "z", "é")
	}
	return s
}

// The ways in which a trial's events reach the Group.
const (
	oneChannel = iota
	merged
	partitioned
	filesInTurn
	ways
)

type trial struct {
	generator
	dev      *clmem.Device
	window   agg.Window
	way      int
	chunkLen int
	strict   bool // there is no OnReject
	pieces   []piece
	events   int64

	names       []string
	codes       []int16
	step, noise time.Duration
	oddOneIn    int
}

func newTrial(dev *clmem.Device, w agg.Window, seed int) *trial {
	g := newGenerator(seed)
	r := &trial{generator: g, dev: dev, window: w, way: seed % ways, strict: g.oneIn(3), oddOneIn: pick(g, 0, 0, 10, 100, 1000)}
	r.step, r.noise = pick(g, 0, 10*time.Millisecond, time.Second, 9*time.Second), pick(g, 0, 3*time.Second, 12*time.Second, time.Minute)
	for range pick(g, 1, 3, 30, 300) {
		r.names = append(r.names, g.text())
	}
	r.codes = []int16{0, -1, 1, math.MinInt16, math.MaxInt16}[:1+g.IntN(5)]
	r.chunkLen = pick(g, 1, 2, 15, 17, 64, 300, 1500)
	r.makePieces(min(r.chunkLen*pick(g, 1, 5, 30), scaled(dev, 3000)))
	return r
}

func (r *trial) makePieces(events int) {
	start := pick(r.generator, hour(0), time.Unix(-40, 0).UTC(), time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC))
	names, times := []string{""}, []time.Time{start, start, start}
	if r.way == merged || r.way == partitioned {
		names = []string{"a", "b", "c"}[:1+r.IntN(3)]
	}
	for _, name := range names {
		if r.way == merged || r.oneIn(2) {
			r.pieces = append(r.pieces, piece{partition: name})
		}
	}
	for r.events < int64(events) {
		k := r.IntN(len(names))
		p := piece{partition: names[k], ends: r.way == partitioned && r.oneIn(6)}
		for range min(events, pick(r.generator, r.chunkLen, r.IntN(r.chunkLen+1))) {
			times[k] = times[k].Add(r.step)
			p.events = append(p.events, r.event(times[k], k, len(names)))
		}
		r.pieces = append(r.pieces, p)
		if p.ends {
			names[k] += "'"
		}
	}
}

func (r *trial) event(now time.Time, partition, partitions int) event {
	g := r.generator
	e := event{
		ID: r.events, Time: r.timeNear(now), Day: pick(g, hour(0), hour(0), hour(-1e6), time.Time{}),
		Name: maybe(g, pick(g, r.names...)), Code: maybe(g, pick(g, r.codes...)), Flag: g.oneIn(8),
		N: g.Int64() >> 13 * pick[int64](g, 1, -1), X: float32(g.IntN(1<<g.IntN(20))) / pick[float32](g, 8, 1, -4),
		Maybe: maybe(g, int32(g.Uint32())), Rank: maybe(g, g.Int32N(4)-2), Note: g.text(),
	}
	if e.X == 0 {
		e.X = pick(g, 0, 0, 0, 0, 0, float32(math.NaN()))
	}
	if partitions > 1 || r.way == partitioned { // of equals in different partitions, any may be the Last
		e.Rank = valid(e.Rank.V*1000 + int32(partition) + 3*int32(r.endsSoFar()))
	}
	r.events++
	return e
}

func (r *trial) endsSoFar() (n int) {
	for _, p := range r.pieces {
		n += compareBools(p.ends, false)
	}
	return n
}

// timeNear often gives the edge of a window. Its future times are hours from where the wall clock could tell.
func (r *trial) timeNear(now time.Time) sql.Null[time.Time] {
	if !r.oneIn(r.oddOneIn) {
		t := now.Add(-time.Duration(r.Int64N(int64(r.noise) + 1)))
		return valid(pick(r.generator, t, t.Truncate(time.Second), t.Truncate(time.Second).Add(-1)))
	}
	wall := time.Now().UTC().Truncate(time.Hour)
	wrong := pick(r.generator, time.Time{}, now.AddDate(-1, 0, 0), now.Add(time.Hour), wall.Add(12*time.Hour), wall.Add(30*time.Hour))
	return maybe(r.generator, wrong)
}

func (r *trial) eventsOf(partition string) (all [][]event) {
	for _, p := range r.pieces {
		if p.partition == partition {
			all = append(all, p.events)
		}
	}
	return all
}

func (r *trial) source(t *testing.T, p *stage.Pipeline) *stage.Stream[event] {
	switch r.way {
	case merged:
		var ins []*stage.Stream[event]
		for _, name := range []string{"a", "b", "c"} {
			ins = append(ins, fromPieces(p, r.chunkLen, r.eventsOf(name)...))
		}
		return stage.Merge(ins...)
	case partitioned:
		return fromPartitions(p, r.chunkLen, r.pieces)
	case filesInTurn:
		return records.ParseJSON[event](files.Read(p, r.writeFiles(t)...))
	}
	return fromPieces(p, r.chunkLen, r.eventsOf("")...)
}

func fromPartitions(p *stage.Pipeline, chunkLen int, pieces []piece) *stage.Stream[event] {
	s := stage.NewStream[event](p, chunkLen)
	stage.AddSource(p, stage.Source[int]{
		Streams: []stage.Port{s}, Pieces: stage.Partitioned,
		Fill: func(_ context.Context, f *stage.Filling) (int, error) {
			if len(pieces) == 0 {
				return 0, io.EOF
			}
			next := pieces[0]
			pieces = pieces[1:]
			f.Partition, f.BeginsPartition, f.EndsPartition = next.partition, len(next.events) == 0, next.ends
			s.Commit(f, copy(s.Room(f), next.events))
			return len(pieces), nil
		},
	})
	return s
}

func (r *trial) writeFiles(t *testing.T) (names []string) {
	dir, pieces := t.TempDir(), r.eventsOf("")
	for some := range slices.Chunk(pieces, 1+len(pieces)/4) {
		name := filepath.Join(dir, fmt.Sprint(len(names), ".json"))
		names = append(names, name)
		p := stage.New(r.dev)
		files.Write(records.FormatJSON(fromPieces(p, r.chunkLen, some...)), name)
		_, err := p.Run(cltest.Context(t))
		must(t, err)
	}
	return names
}

// stopSomewhere returns a function that takes the events that were never read out of the pieces.
func (r *trial) stopSomewhere(in *stage.Stream[event]) (trim func()) {
	read, enough := map[int64]bool{}, r.IntN(int(r.events))
	stage.Visit(in, "stop", func(_ context.Context, _ *stage.Chunk, events []event) error {
		for _, e := range events {
			read[e.ID] = true
		}
		if len(read) > enough {
			in.Pipeline().Stop()
		}
		return nil
	})
	return func() {
		for i, p := range r.pieces {
			r.pieces[i].events = slices.DeleteFunc(slices.Clone(p.events), func(e event) bool { return !read[e.ID] })
		}
	}
}

func (r *trial) check(t *testing.T) {
	var rejected []rejection
	note := func(e *stage.RecordError) error {
		if bad, ok := e.Record.(event); ok { // and not a line that Stop cut short
			rejected = append(rejected, rejection{bad.ID, errors.Is(e, agg.ErrLate)})
		}
		return nil
	}
	opts := []stage.Option{stage.Depth(pick(r.generator, 1, 2, 5))}
	if !r.strict {
		opts = append(opts, stage.OnReject(note))
	}
	p := stage.New(r.dev, opts...)
	in, trim := r.source(t, p), func() {}
	if r.oneIn(4) {
		trim = r.stopSomewhere(in)
	}
	out := collect(agg.Group[summary](in, summaryFields(r.window)))
	_, err := p.Run(cltest.Context(t))
	if e, ok := errors.AsType[*stage.RecordError](err); ok && r.strict {
		err = note(e)
	}
	t.Logf("way %d, %d events in chunks of %d, strict: %v, %d rejected", r.way, r.events, r.chunkLen, r.strict, len(rejected))
	must(t, err)
	trim()
	r.compare(t, out.all(), rejected)
	for i := 1; i < len(out.chunks) && r.window.Size > 0; i++ {
		if before := out.chunks[i-1]; before[len(before)-1].Start.Equal(out.chunks[i][0].Start) {
			t.Errorf("the window of %v is in two chunks", out.chunks[i][0].Start)
		}
	}
}

func (r *trial) compare(t *testing.T, got []summary, rejected []rejection) {
	// The order of a Merge is its own. That changes no verdict and no row, but only how many come before a failure.
	want, wantRejected := serially(r.window, r.pieces, r.strict && r.way != merged)
	if r.way == merged {
		slices.SortFunc(rejected, func(a, b rejection) int { return cmp.Compare(a.ID, b.ID) })
	}
	if r.way == merged && r.strict && len(rejected) == 1 && slices.Contains(wantRejected, rejected[0]) {
		wantRejected = rejected
		want = slices.DeleteFunc(want, func(s summary) bool { return len(got) == 0 || s.Start.After(got[len(got)-1].Start) })
	}
	sameRows(t, rejected, wantRejected)
	for i := range min(len(got), len(want)) {
		if median := float64(want[i].Median); within(float64(got[i].Median), median, math.Abs(median)/100) {
			got[i].Median = want[i].Median
		}
	}
	sameRows(t, got, want)
}
