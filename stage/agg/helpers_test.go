package agg_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// openFamily returns a device that runs one family of kernels, with blocks so small that a short chunk has many.
// If it is Oclgrind's, a bad access in a kernel fails the test.
func openFamily(t *testing.T, gpu bool, opts ...clmem.Option) *clmem.Device {
	t.Helper()
	log := filepath.Join(t.TempDir(), "oclgrind.log")
	t.Setenv("OCLGRIND_LOG", log)
	t.Cleanup(func() {
		// It also reports indices that the optimiser has put past the end of a struct's padding, which do no harm.
		findings, _ := os.ReadFile(log)
		if _, access, isBad := strings.Cut(string(findings), "Invalid "); isBad {
			t.Errorf("Oclgrind found an invalid %.3000s", access)
		}
	})
	var dev *clmem.Device
	switch {
	case gpu && len(opts) == 0:
		dev = cltest.Shared(t, "gpu", cltest.Discrete())
	case gpu:
		dev = cltest.Open(t, append(opts, cltest.Discrete())...)
	case len(opts) == 0:
		dev = cltest.Shared(t, "cpu")
	default:
		dev = cltest.Open(t, opts...)
	}
	tuning := algo.DefaultTuning(dev, gpu || algo.TuningOf(dev).GPU) // a GPU may cut the loops of the others short
	tuning.MinBlock = min(tuning.MinBlock, 64)
	if tuning.GPU {
		tuning.Group = min(tuning.Group, 16)
	}
	algo.Tune(dev, tuning)
	return dev
}

// inBothFamilies runs the kernels for CPUs on unified memory, and those for GPUs on discrete memory.
func inBothFamilies(t *testing.T, test func(t *testing.T, dev *clmem.Device), opts ...clmem.Option) {
	t.Helper()
	for _, name := range []string{"cpu", "gpu"} {
		t.Run(name, func(t *testing.T) {
			cltest.SkipOtherFamily(t, name == "gpu")
			test(t, openFamily(t, name == "gpu", opts...))
		})
	}
}

func isInterpreted(dev *clmem.Device) bool { return dev.Info().Platform == "Oclgrind" }

// scaled returns n, or less on a slow device.
func scaled(dev *clmem.Device, n int) int {
	if isInterpreted(dev) {
		return n / 20
	}
	if algo.TargetOf(dev).ShortLoops {
		return n / 4
	}
	return n
}

// A sale and its tally are for the tests that need no other declaration: each new one takes seconds to compile.
type sale struct {
	Time time.Time
	Shop string
	N    int64
}

type tally struct {
	Shop  string
	Start time.Time
	Total int64
}

var hourly = agg.Window{Time: "x.Time", Size: time.Hour, Late: time.Millisecond}

func tallies(in *stage.Stream[sale], w agg.Window) *stage.Stream[tally] {
	return agg.Group[tally](in, agg.Fields{"Shop": agg.Key("x.Shop"), "Start": w, "Total": agg.Sum("x.N")})
}

func hour(h float64) time.Time {
	return time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(h * float64(time.Hour)))
}

// salesAt returns a sale of 1 for each of the hours.
func salesAt(shop string, hours ...float64) (sales []sale) {
	for _, h := range hours {
		sales = append(sales, sale{hour(h), shop, 1})
	}
	return sales
}

// holding returns an open channel that has the pieces, and room for a few more.
func holding[T any](pieces ...[]T) chan []T {
	ch := make(chan []T, len(pieces)+4)
	for _, piece := range pieces {
		ch <- piece
	}
	return ch
}

func fromPieces[T any](p *stage.Pipeline, chunkLen int, pieces ...[]T) *stage.Stream[T] {
	ch := holding(pieces...)
	close(ch)
	return stage.FromChan(p, ch, chunkLen)
}

// An output is what a sink has had so far.
type output[T any] struct {
	mu     sync.Mutex
	chunks [][]T // but the empty ones
}

func collect[T any](s *stage.Stream[T]) *output[T] {
	o := new(output[T])
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, values []T) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if len(values) > 0 {
			o.chunks = append(o.chunks, slices.Clone(values))
		}
		return nil
	})
	return o
}

func (o *output[T]) all() []T {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Concat(o.chunks...)
}

// await waits for as many values as are wanted, and compares them.
func (o *output[T]) await(t *testing.T, want ...T) {
	t.Helper()
	until(t, fmt.Sprint("the rows ", want), func() bool { return len(o.all()) >= len(want) })
	sameRows(t, o.all(), want)
}

// rowsOf runs the stream's pipeline.
func rowsOf[T any](t *testing.T, s *stage.Stream[T]) ([]T, error) {
	rows := collect(s)
	_, err := s.Pipeline().Run(cltest.Context(t))
	return rows.all(), err
}

func grouped[O, I any](t *testing.T, dev *clmem.Device, input []I, chunkLen int, fields agg.Fields) ([]O, error) {
	return rowsOf(t, agg.Group[O](fromPieces(stage.New(dev), chunkLen, input), fields))
}

// launch runs p in the background, where it must not fail, until the test ends at the latest. wait ends the test if it has failed.
func launch(t *testing.T, p *stage.Pipeline) (wait func()) {
	ctx := cltest.Context(t)
	var running sync.WaitGroup
	running.Go(func() {
		if stats, err := p.Run(ctx); err != nil && t.Context().Err() == nil {
			t.Errorf("Run returned %v, with %+v", err, stats.Groups)
		}
	})
	t.Cleanup(running.Wait)
	return func() {
		running.Wait()
		if t.Failed() {
			t.FailNow()
		}
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := cltest.Context(t); !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil || t.Failed() {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitStats returns the figures of p's first Group, once they are as wanted.
func awaitStats(t *testing.T, p *stage.Pipeline, wanted func(stage.GroupStats) bool) (stats stage.GroupStats) {
	t.Helper()
	until(t, "the Group's figures", func() bool {
		groups := p.Stats().Groups
		if len(groups) > 0 {
			stats = groups[0]
		}
		return len(groups) > 0 && wanted(stats)
	})
	return stats
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err matches target, unless that is nil, and has the words.
func wantError(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one that mentions %q", err, word)
		}
	}
}

// sameRows takes NaN as equal to itself.
func sameRows[T any](t *testing.T, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if any(got[i]) == any(want[i]) {
			continue
		}
		if a, b := fmt.Sprintf("%#v", got[i]), fmt.Sprintf("%#v", want[i]); a != b {
			t.Fatalf("item %d, of %d and %d:\n got %s\nwant %s", i, len(got), len(want), a, b)
		}
	}
	if n := min(len(got), len(want)); len(got) != len(want) {
		t.Fatalf("got %d items, want %d; the first that one lacks is %+v", len(got), len(want), slices.Concat(got[n:], want[n:])[0])
	}
}
