package agg_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/records"
)

type pageView struct {
	Time  time.Time
	Page  string
	Agent string
	Took  float32
	N     int32
}

// A pageRow has every kind of Field. A device without doubles shares the totals of Sum and Mean, and the sketches, and others do not.
type pageRow struct {
	Start    time.Time
	Page     string
	Count, N int64
	Sum      float32
	Mean     float64
	Least    sql.Null[float32]
	Median   float32
	P90      float64
	Agent    string
	Took     float64
	Bits     int32
}

func pageRows(in *stage.Stream[pageView]) *stage.Stream[pageRow] {
	return agg.Group[pageRow](in, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: 3 * time.Hour, Hop: time.Hour, Late: time.Hour}, "Page": agg.Key("x.Page"),
		"Count": agg.Count(), "N": agg.Sum("x.N"), "Sum": agg.Sum("x.Took"), "Mean": agg.Mean("x.Took"),
		"Least": agg.Min("(T){x.Took, x.N > 50}"), "Median": agg.Quantile("x.Took", 0.5), "P90": agg.Quantile("x.Took", 0.9),
		"Agent": agg.Last("x.Agent", "x.N / 30"), "Took": agg.Last("x.Took", "x.Time"),
		"Bits": agg.Fold("x.N", ops.Combine("a | b", int32(0))),
	})
}

func randomViews(pieces, each int) (all []resumetest.Piece[pageView]) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range pieces {
		piece := resumetest.Piece[pageView]{Partition: fmt.Sprint("part ", i%2)}
		for range each {
			v := pageView{
				Time: hour(float64(i)/2 + 3*random.Float64()), Page: strings.Repeat("/page", random.IntN(8)),
				Agent: strings.Repeat("é", random.IntN(20)), Took: float32(random.IntN(4000)) / 8, N: random.Int32N(100),
			}
			if random.IntN(60) == 0 {
				v.Took = float32(math.Inf(1))
			}
			piece.Elements = append(piece.Elements, v)
		}
		all = append(all, piece)
	}
	return all
}

func TestGroupsResumeInEitherFamilyAndWithoutDoubles(t *testing.T) {
	noDoubles := cltest.Describe(func(info *cl.DeviceInfo) { info.Doubles = false })
	devices := []*clmem.Device{openFamily(t, false), openFamily(t, true, noDoubles)}
	pieces := randomViews(12, scaled(devices[0], 200))
	runAll := func(ends []resumetest.End) (rows string, late map[pageView]bool) {
		late = map[pageView]bool{}
		job := resumetest.NewJob(t, stage.OnReject(func(e *stage.RecordError) error {
			v, _ := e.Record.(pageView)
			late[v] = true
			return nil
		}))
		for i, end := range ends {
			job.Run(devices[i%2], func(p *stage.Pipeline) {
				files.Write(records.FormatCSV(pageRows(resumetest.Source(p, pieces, end))), job.Output)
			})
		}
		return job.Results(), late
	}
	want, wantLate := runAll([]resumetest.End{{}})
	got, gotLate := runAll(resumetest.EverEnding(len(pieces)))
	if got != want || len(gotLate) != len(wantLate) || len(wantLate) == 0 || !strings.Contains(want, "Infinity") {
		t.Errorf("with %d late:\n%s\nwant, with %d late:\n%s", len(gotLate), got, len(wantLate), want)
	}
}

// A shop is a job of tallies, which notes the hours of the late sales.
type shop struct {
	*resumetest.Job
	dev    *clmem.Device
	window agg.Window
	pieces []resumetest.Piece[sale]
	late   []float64
}

func newShop(t *testing.T, dev *clmem.Device, w agg.Window) *shop {
	s := &shop{dev: dev, window: w}
	s.Job = resumetest.NewJob(t, stage.OnReject(func(e *stage.RecordError) error {
		late, _ := e.Record.(sale)
		s.late = append(s.late, late.Time.Sub(hour(0)).Hours())
		return map[bool]error{false: e}[errors.Is(e, agg.ErrLate)]
	}))
	return s
}

// add runs to the end of more sales, or stops there.
func (s *shop) add(stops bool, sales []sale) {
	s.pieces = append(s.pieces, resumetest.Piece[sale]{Elements: sales})
	var end resumetest.End
	if stops {
		end = resumetest.End{Saved: len(s.pieces), Stops: true}
	}
	s.Run(s.dev, func(p *stage.Pipeline) {
		files.Write(records.FormatCSV(tallies(resumetest.Source(p, s.pieces, end), s.window)), s.Output)
	})
}

func (s *shop) want(t *testing.T, rows string, late ...float64) {
	t.Helper()
	got := strings.NewReplacer("Shop,Start,Total\n", "", "a,2020-01-01T", "", ":00:00Z,", "=", "\n", " ").Replace(s.Results())
	if got != rows || !slices.Equal(s.late, late) {
		t.Fatalf("got the rows %q and the late %v; want %q and %v", got, s.late, rows, late)
	}
}

func TestStopClosesNoWindow(t *testing.T) {
	s := newShop(t, openFamily(t, false), hourly)
	s.add(true, salesAt("a", 0.1, 1.1, 1.2))
	s.want(t, "00=1 ")
	s.add(false, salesAt("a", 1.3, 0.5))
	s.want(t, "00=1 01=3 ", 0.5)
}

func TestAfterTheEndOnlyWindowsThatCameOutOrWerePassedStayClosed(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		s := newShop(t, dev, hourly)
		s.add(false, salesAt("a", 0.1, 2.1, 2.2, 9.5))
		s.want(t, "00=1 02=2 09=1 ")
		s.add(true, salesAt("a", 1.5, 2.875, 3.5, 3.6, 9.75, 4.5))
		s.want(t, "00=1 02=2 09=1 03=2 ", 1.5, 2.875, 9.75)
		s.add(false, salesAt("a", 4.6, 9.875, 10.5))
		s.want(t, "00=1 02=2 09=1 03=2 04=2 10=1 ", 1.5, 2.875, 9.75, 9.875)
	})
}

func TestAfterTheEndNoSlidingWindowComesOutAgain(t *testing.T) {
	s := newShop(t, openFamily(t, false), agg.Window{Time: "x.Time", Size: 2 * time.Hour, Hop: time.Hour})
	s.add(false, salesAt("a", 1.1, 1.2, 9.5))
	s.want(t, "00=2 01=2 08=1 09=1 ")
	s.add(true, salesAt("a", 2.5, 3.5, 7.5, 8.5, 10.5, 11.5))
	s.add(false, nil)
	s.want(t, "00=2 01=2 08=1 09=1 02=1 03=1 06=1 07=1 10=1 11=1 ", 2.5, 8.5, 10.5)
}

func TestAGroupWithNoWindowStartsAfreshAfterTheEnd(t *testing.T) {
	type total struct{ N int64 }
	dev, job := openFamily(t, false), resumetest.NewJob(t)
	pieces := resumetest.Pieces([]int32{1, 2}, []int32{3}, []int32{10})
	for i, n := range []int{2, 2, 2, 3} {
		job.Run(dev, func(p *stage.Pipeline) {
			in := resumetest.Source(p, pieces[:n], map[int]resumetest.End{0: {Saved: 1}}[i])
			files.Write(records.FormatCSV(agg.Group[total](in, agg.Fields{"N": agg.Sum("x")})), job.Output)
		})
	}
	if got := job.Results(); got != "N\n6\n10\n" {
		t.Errorf("got %q", got)
	}
}

func TestSavesComeBetweenSweepsThatTakeManyChunks(t *testing.T) {
	dev := openFamily(t, false)
	if isInterpreted(dev) {
		t.Skip("it needs 200,000 rows")
	}
	const perWindow = 40_000 // two such windows do not fit one chunk
	var pieces []resumetest.Piece[sale]
	for i := range 3 {
		var sales []sale
		for k := range 3 * perWindow {
			sales = append(sales, sale{hour(float64(3*i + k/perWindow)), fmt.Sprint(k % perWindow), 1})
		}
		pieces = append(pieces, resumetest.Piece[sale]{Elements: sales})
	}
	job := resumetest.NewJob(t)
	for _, end := range []resumetest.End{{Saved: 1, More: 1}, {Saved: 2, Stops: true}, {Saved: 3, Stops: true}, {}} {
		job.Run(dev, func(p *stage.Pipeline) {
			files.Write(records.FormatCSV(tallies(resumetest.Source(p, pieces, end), hourly)), job.Output)
		})
	}
	rows := strings.Split(job.Results(), "\n")
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(rows)))); len(rows) != 9*perWindow+2 || distinct != len(rows) {
		t.Errorf("got %d lines, of which %d differ; want %d", len(rows), distinct, 9*perWindow+2)
	}
}

func TestTimeRunsOnInARunThatResumesWithNoInput(t *testing.T) {
	w := agg.Window{Time: "x.Time", Size: time.Hour, Late: time.Millisecond, Idle: 300 * time.Millisecond}
	s := newShop(t, openFamily(t, false), w)
	s.add(true, salesAt("a", 1-1e-5, 1-1e-5))
	s.Run(s.dev, func(p *stage.Pipeline) {
		in := resumetest.Source(p, s.pieces, resumetest.End{Waits: true})
		files.Write(records.FormatCSV(tallies(in, w)), s.Output)
		go func() {
			for s.Results() == "" && t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			p.Stop()
		}()
	})
	s.want(t, "00=2 ")
}

func TestAGroupThatIsDeclaredOtherwiseIsRefused(t *testing.T) {
	type total struct{ N float32 }
	dev, job := openFamily(t, false), resumetest.NewJob(t)
	try := func(input string, field agg.Field, limit int32) error {
		return job.Try(dev, func(p *stage.Pipeline) {
			in, fields := resumetest.Source(p, resumetest.Pieces([]int32{1}), resumetest.End{Saved: 1, Stops: true}), agg.Fields{"N": field}
			if input == "floats" {
				files.Write(records.FormatCSV(agg.Group[total](stage.Map[float32](in, "x"), fields, ops.Vars{"limit": limit})), job.Output)
			} else {
				files.Write(records.FormatCSV(agg.Group[total](in, fields, ops.Vars{"limit": limit})), job.Output)
			}
		})
	}
	for _, code := range []string{"x + limit", " x +\n limit"} {
		if err := try("ints", agg.Sum(strings.TrimSpace(code)), 1); err != nil {
			t.Fatal(err)
		}
	}
	for want, err := range map[string]error{
		"Max":       try("ints", agg.Max("x + limit"), 1),
		"limit = 2": try("ints", agg.Sum("x + limit"), 2),
		"of float":  try("floats", agg.Sum("x + limit"), 1),
	} {
		if !errors.Is(err, clmem.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want ErrInvalid with %q", err, want)
		}
	}
}

func TestBehindAMergeWindowsWaitForPartitionsThatAreKnownFromTheStart(t *testing.T) {
	p, slowMayBegin := stage.New(openFamily(t, false)), make(chan struct{})
	slow := stage.NewStream[sale](p, 1)
	stage.AddSource(p, stage.Source[struct{}]{
		Streams: []stage.Port{slow}, Pieces: stage.Partitioned, Partitions: func() []string { return []string{"slow"} },
		Fill: func(_ context.Context, f *stage.Filling) (none struct{}, _ error) {
			<-slowMayBegin
			f.Partition = "slow"
			slow.Commit(f, copy(slow.Room(f), salesAt("a", 0.5)))
			return none, io.EOF
		},
	})
	var rows []tally
	release := sync.OnceFunc(func() { close(slowMayBegin) })
	stage.ToFunc(tallies(stage.Merge(fromPieces(p, 3, salesAt("a", 0.5, 2.5, 2.5)), slow), hourly),
		func(_ context.Context, _ *stage.Chunk, more []tally) error {
			rows = append(rows, more...)
			release()
			return nil
		})
	if _, err := p.Run(cltest.Context(t)); err != nil || !slices.Equal(rows, []tally{{"a", hour(0), 2}, {"a", hour(2), 2}}) {
		t.Errorf("got %v, %v", rows, err)
	}
}
