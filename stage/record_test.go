package stage_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

type visit struct {
	Page   string
	At     time.Time
	Number int
	New    bool
	Ref    sql.Null[string]
	Left   sql.Null[time.Time]
	tags   [2]string
	Spot   struct{ X, Y float32 }
}

func visits(n int) []visit {
	all := make([]visit, n)
	for i := range all {
		all[i] = visit{Page: strings.Repeat("é", i*i%700), Number: i - 5, New: i%2 == 0, tags: [2]string{"", fmt.Sprint(i)}}
		all[i].Spot.Y = float32(i)
		if i%3 == 0 {
			all[i].At = time.Unix(int64(i-9)*1e6, 7).UTC()
			all[i].Ref = sql.Null[string]{V: fmt.Sprint("ref", i), Valid: true}
		}
	}
	return all
}

func slicesOf[T any](all []T, n int) <-chan []T {
	ch := make(chan []T, len(all)+1)
	for part := range slices.Chunk(all, n) {
		ch <- slices.Clone(part)
	}
	close(ch)
	return ch
}

// recordSources has each way in for records.
func recordSources(all []visit) map[string]func(*stage.Pipeline) *stage.Stream[visit] {
	return map[string]func(*stage.Pipeline) *stage.Stream[visit]{
		"FromChan": func(p *stage.Pipeline) *stage.Stream[visit] { return stage.FromChan(p, slicesOf(all, 11), 4) },
		"Linger": func(p *stage.Pipeline) *stage.Stream[visit] {
			return stage.FromChan(p, slicesOf(all, 3), 7, stage.Linger(time.Hour))
		},
		"CutBy": func(p *stage.Pipeline) *stage.Stream[visit] {
			return stage.FromChan(p, slicesOf(all, 11), 8, stage.CutBy(func(v visit) int64 { runtime.GC(); return int64(v.Number / 3) }))
		},
		"FromFunc": func(p *stage.Pipeline) *stage.Stream[visit] {
			rest := all
			return stage.FromFunc(p, 6, func(_ context.Context, _ *stage.Chunk, dst []visit) (int, error) {
				n := copy(dst, rest)
				rest = rest[n:]
				return n, map[int]error{0: io.EOF}[len(rest)]
			})
		},
		"FromEach": func(p *stage.Pipeline) *stage.Stream[visit] {
			return stage.FromEach(p, slices.Chunk(all, 9), func(_ context.Context, _ *stage.Chunk, part, dst []visit) ([]visit, error) {
				return append(dst, part...), nil
			}, stage.Workers(3))
		},
	}
}

func TestRecordsPassThroughEveryStage(t *testing.T) {
	all := visits(40)
	want := slices.DeleteFunc(slices.Clone(all), func(v visit) bool { return v.Number%4 == 0 })
	for name, source := range recordSources(all) {
		onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			kept := stage.Filter(source(p), "x.Number % 4 != 0")
			copies := stage.Host(kept, "copy", func(_ context.Context, c *stage.Chunk, _, dst []visit) ([]visit, error) {
				return append(dst, kept.Data(c)...), nil
			})
			got, pages := record(stage.Map[visit](copies, "x")), record(stage.Map[string](kept, "x.Page"))
			batches, done := stage.ToChan(kept), start(t.Context(), p)
			var lent []visit
			for batch := range batches {
				lent = append(lent, batch.Data...)
				batch.Release()
			}
			must(t, receive(t, done).err)
			equalSlices(t, name, got.all(), want)
			equalSlices(t, name+", in batches", lent, want)
			equal(t, name+", a page", pages.all()[7], want[7].Page)
		})
	}
}

func TestATimeThatNoRowCanHoldRejectsItsRecord(t *testing.T) {
	all := visits(20)
	all[2].Left.V = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC) // a null's value does not count
	all[13].At = all[2].Left.V
	want := slices.Delete(visits(20), 13, 14)
	for name, source := range recordSources(all) {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			got := record(source(p))
			_, err := run(t, p)
			wantError(t, err, nil, "field At", "9999")
			equalSlices(t, name, got.all(), want[:13])

			p = stage.New(dev, stage.OnReject(func(*stage.RecordError) error { return nil }))
			got = record(source(p))
			equal(t, name+": rejected", mustRun(t, p).Rejected, 1)
			equalSlices(t, name, got.all(), want)
		})
	}
}

func TestARecordThatNoRowCanHoldFailsOnlyItsOwnCall(t *testing.T) {
	far := time.Unix(1<<40, 0)
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		ask := stage.Serve(p, 4, time.Second, func(queries *stage.Stream[visit]) *stage.Stream[visit] {
			return stage.Host(queries, "postpone", func(_ context.Context, _ *stage.Chunk, in, dst []visit) ([]visit, error) {
				for _, v := range in {
					v.At = map[bool]time.Time{true: far}[v.New]
					dst = append(dst, v)
				}
				return dst, nil
			})
		})
		done, failed := start(t.Context(), p), make(chan error)
		for _, bad := range []visit{{At: far}, {New: true}} {
			go func() {
				_, err := ask(t.Context(), bad)
				failed <- err
			}()
		}
		time.Sleep(time.Millisecond)
		answer, err := ask(t.Context(), visit{Page: "home"})
		must(t, err)
		equal(t, "answer", answer.Page, "home")
		for range 2 {
			_, isRejection := errors.AsType[*stage.RecordError](receive(t, failed))
			equal(t, "the others are rejected", isRejection, true)
		}
		p.Stop()
		must(t, receive(t, done).err)
	})
}

func TestRecordsStayInStepAndMerge(t *testing.T) {
	words := strings.Fields("a bb ccc dddd eeeee ffffff g hh iii")
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		a, b := stage.FromChan(p, slicesOf(words, 2), 8, stage.Linger(0)), stage.FromChan(p, slicesOf(words, 5), 8, stage.Linger(0))
		stage.ToFunc(a, func(_ context.Context, c *stage.Chunk, data []string) error {
			equalSlices(t, "the two parts of a chunk", data, b.Data(c))
			return nil
		}, b)
		merged := record(stage.Merge(a, stage.FromChan(p, slicesOf(words, 3), 8)))
		mustRun(t, p)
		equalSlices(t, "merged", slices.Sorted(slices.Values(merged.all())), slices.Sorted(slices.Values(slices.Concat(words, words))))
	})
}

func TestWorkersRejectInOrder(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		var lines []int64
		p := stage.New(dev, stage.OnReject(func(e *stage.RecordError) error { lines = append(lines, e.Line); return nil }))
		stage.Visit(counter(p, 1, 4), "judge", func(_ context.Context, c *stage.Chunk, _ []uint32) error {
			time.Sleep(time.Duration(4-c.Seq()) * time.Second)
			c.Reject(&stage.RecordError{Line: c.Seq(), Err: errBoom})
			return nil
		}, stage.Workers(4))
		mustRun(t, p)
		equalSlices(t, "rejected", lines, []int64{0, 1, 2, 3})
	})
}

func TestWhatShowsRawMemoryRefusesRecords(t *testing.T) {
	for name, declare := range map[string]func(p *stage.Pipeline, in *stage.Stream[string]){
		"At": func(p *stage.Pipeline, in *stage.Stream[string]) {
			p.Step("at", func(c *stage.Chunk) flow.Command { in.At(c); return nil })
		},
		"Apply":    func(_ *stage.Pipeline, in *stage.Stream[string]) { copied(in) },
		"ToWriter": func(_ *stage.Pipeline, in *stage.Stream[string]) { stage.ToWriter(in, io.Discard) },
		"Overlap": func(p *stage.Pipeline, _ *stage.Stream[string]) {
			stage.FromChan(p, make(chan []bool), 1, stage.Overlap(1))
		},
		"Windows": func(_ *stage.Pipeline, in *stage.Stream[string]) {
			stage.Windows(in, "w", stage.Window{Size: 1, Hop: 1, Out: 1},
				func(*stage.Chunk, int, clmem.View[string], clmem.View[byte]) flow.Command { return nil })
		},
		"a pointer": func(p *stage.Pipeline, _ *stage.Stream[string]) { stage.FromChan(p, make(chan []struct{ P *int }), 1) },
	} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			declare(p, stage.FromChan(p, slicesOf([]string{"a"}, 1), 1))
			_, err := run(t, p)
			wantError(t, err, clmem.ErrInvalid, map[bool]string{true: "sql.Null", false: "Map it"}[name == "a pointer"])
		})
	}
}
