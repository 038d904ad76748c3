package agg_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// In these tests the records' times are far enough apart that no wait can pass for one of them.
const idle = 20 * time.Millisecond

var impatient = agg.Window{Time: hourly.Time, Size: hourly.Size, Late: hourly.Late, Idle: idle}

func TestOnlyWithIdleDoWindowsStopWaitingForAPartition(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for name, other := range map[string][][]sale{
		"empty":        nil,
		"quiet":        {salesAt("b", 1, 1)},
		"filtered out": {salesAt("closed", 5, 5)},
	} {
		start := func(t *testing.T, w agg.Window) *output[tally] {
			p := stage.New(dev)
			in := stage.Merge(stage.FromChan(p, holding(salesAt("a", 1.5, 3, 3)), 4), stage.FromChan(p, holding(other...), 4))
			rows := collect(stage.Filter(tallies(stage.Filter(in, `x.Shop != "closed"`), w), `x.Shop == "a"`))
			launch(t, p)
			awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open > 0 })
			return rows
		}
		t.Run(name+"/with", func(t *testing.T) { start(t, impatient).await(t, tally{"a", hour(1), 1}) })
		t.Run(name+"/without", func(t *testing.T) {
			rows := start(t, hourly)
			time.Sleep(5 * idle)
			sameRows(t, rows.all(), nil)
		})
	}
}

func TestAPartitionThatWakesFindsWindowsClosed(t *testing.T) {
	var late []sale
	p := stage.New(cltest.Shared(t, "plain"), stage.OnReject(func(e *stage.RecordError) error {
		if s, ok := e.Record.(sale); ok {
			late = append(late, s)
		}
		return nil
	}))
	sleeper := holding[sale]()
	rows := collect(tallies(stage.Merge(stage.FromChan(p, holding(salesAt("a", 0, 2, 2)), 4), stage.FromChan(p, sleeper, 4)), impatient))
	wait := launch(t, p)
	rows.await(t, tally{"a", hour(0), 1})
	sleeper <- salesAt("b", 0.5, 2.5)
	awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == 2 })
	p.Stop()
	wait()
	sameRows(t, late, salesAt("b", 0.5))
	sameRows(t, rows.all(), []tally{{"a", hour(0), 1}, {"a", hour(2), 2}, {"b", hour(2), 1}})
}

func TestTimeRunsOnWhileAllAreIdle(t *testing.T) {
	dev, almost := cltest.Shared(t, "plain"), sale{hour(1).Add(-2 * idle), "a", 1}
	for name, sales := range map[string][]sale{
		"from the clock":       {almost, almost, {hour(9), "wrong", 1}},
		"from the last record": {almost},
	} {
		t.Run(name, func(t *testing.T) {
			p := stage.New(dev)
			rows := collect(tallies(stage.FromChan(p, holding(sales), 4), impatient))
			began := time.Now()
			launch(t, p)
			rows.await(t, tally{"a", hour(0), int64(min(len(sales), 2))})
			stats := awaitStats(t, p, func(s stage.GroupStats) bool { return s.Time.After(hour(1).Add(idle)) })
			if ranOn, passed := stats.Time.Sub(almost.Time), time.Since(began); ranOn > passed {
				t.Errorf("time ran on by %v in %v", ranOn, passed)
			}
		})
	}
}

func TestBackPressureIsNotIdleness(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	dawdle := func(context.Context, *stage.Chunk, []sale) error {
		time.Sleep(3 * idle)
		return nil
	}
	for name, slowDown := range map[string]func(*stage.Stream[sale]){
		"a slow sink":  func(s *stage.Stream[sale]) { stage.ToFunc(s, dawdle) },
		"a slow stage": func(s *stage.Stream[sale]) { stage.Visit(s, "dawdle", dawdle) },
	} {
		for _, depth := range []int{1, 8} {
			t.Run(name, func(t *testing.T) {
				p, crawling := stage.New(dev, stage.Depth(depth)), salesAt("b", 0, 0)
				behind := stage.FromChan(p, holding(crawling, crawling, crawling, crawling, crawling), 4)
				slowDown(behind)
				rows := collect(tallies(stage.Merge(stage.FromChan(p, holding(salesAt("a", 9, 9)), 4), behind), impatient))
				launch(t, p)
				rows.await(t, tally{"b", hour(0), 10})
			})
		}
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return l
}

// salesFrom takes hours from l's connections.
func salesFrom(p *stage.Pipeline, l net.Listener) *stage.Stream[sale] {
	hours := stage.FromListener[float32](p, l, 16, stage.Linger(time.Millisecond))
	return stage.Host(hours, "sales", func(_ context.Context, _ *stage.Chunk, hours []float32, sales []sale) ([]sale, error) {
		for _, h := range hours {
			sales = append(sales, salesAt("a", float64(h))...)
		}
		return sales, nil
	})
}

func dial(t *testing.T, l net.Listener, hours ...float32) net.Conn {
	conn, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, binary.Write(conn, binary.NativeEndian, hours))
	return conn
}

func TestASilentConnectionHoldsWindowsBack(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	t.Run("until it ends", func(t *testing.T) {
		p, l := stage.New(dev), listen(t)
		rows := collect(tallies(salesFrom(p, l), hourly))
		launch(t, p)
		silent := dial(t, l)
		dial(t, l, 0, 2, 2)
		awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == 2 && s.HeldBy == silent.LocalAddr().String() })
		sameRows(t, rows.all(), nil)
		must(t, silent.Close())
		rows.await(t, tally{"a", hour(0), 1})
	})
	t.Run("until it is idle", func(t *testing.T) {
		p, l := stage.New(dev), listen(t)
		rows := collect(tallies(salesFrom(p, l), impatient))
		launch(t, p)
		dial(t, l)
		dial(t, l, 0, 2, 2)
		rows.await(t, tally{"a", hour(0), 1})
	})
}

// fromPeers adds a source whose pieces each have the partition of their first sale's shop. An empty one begins "silent".
func fromPeers(p *stage.Pipeline, pieces <-chan []sale, oneEach bool) *stage.Stream[sale] {
	out := stage.NewStream[sale](p, 16)
	stage.AddSource(p, stage.Source[int]{Streams: []stage.Port{out}, Pieces: stage.Partitioned,
		Fill: func(ctx context.Context, f *stage.Filling) (int, error) {
			select {
			case <-ctx.Done():
				return 0, ctx.Err()
			case sales, more := <-pieces:
				switch {
				case !more:
					return 0, io.EOF
				case len(sales) == 0:
					f.Partition, f.BeginsPartition = "silent", true
				default:
					f.Partition, f.EndsPartition, f.CaughtUp = sales[0].Shop, oneEach, true
					out.Commit(f, copy(out.Room(f), sales))
				}
				return 0, nil
			}
		}})
	return out
}

func TestADroppedChunkHidesNoPartition(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"), stage.OnError(func(*stage.Chunk, error) error { return nil }))
	pieces := holding(nil, salesAt("bad", 0), salesAt("a", 5, 5), salesAt("silent", 0))
	close(pieces)
	in := fromPeers(p, pieces, false)
	stage.Visit(in, "check", func(_ context.Context, c *stage.Chunk, sales []sale) error {
		if len(sales) > 0 && c.Partition() == "bad" {
			return io.ErrNoProgress
		}
		return nil
	})
	rows, err := rowsOf(t, tallies(in, hourly))
	must(t, err)
	sameRows(t, rows, []tally{{"silent", hour(0), 1}, {"a", hour(5), 2}})
}

func TestASenderWithAWrongClockTurnsIdle(t *testing.T) {
	p, pieces := stage.New(cltest.Shared(t, "plain")), holding(salesAt("wrong", 1e6), salesAt("a", 0, 2, 2))
	w := hourly
	w.Idle = 200 * time.Millisecond
	rows := collect(tallies(fromPeers(p, pieces, false), w))
	wait := launch(t, p)
	until(t, "a row", func() bool {
		pieces <- salesAt("wrong", 1e6)
		return len(rows.all()) > 0
	})
	sameRows(t, rows.all(), []tally{{"a", hour(0), 1}})
	close(pieces)
	wait()
}

func TestWithIdleSendersOfOneRecordShareAClock(t *testing.T) {
	p, pieces := stage.New(cltest.Shared(t, "plain")), holding(salesAt("a", 0), salesAt("b", 2), salesAt("c", 2))
	w := hourly
	w.Idle = time.Hour
	rows := collect(tallies(fromPeers(p, pieces, true), w))
	wait := launch(t, p)
	rows.await(t, tally{"a", hour(0), 1})
	close(pieces)
	wait()
}
