// Package resumetest gives tests a source that can resume, and that ends its run wherever they ask.
package resumetest

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// ErrCrash is the failure of a run that a test has ended.
var ErrCrash = errors.New("the test has ended the run")

// A Piece is what the source gives for one chunk. Either all have a Partition, or none.
type Piece[T any] struct {
	Partition string
	Elements  []T
	Ends      bool
}

// Pieces returns one for each slice.
func Pieces[T any](slices ...[]T) (pieces []Piece[T]) {
	for _, elements := range slices {
		pieces = append(pieces, Piece[T]{Elements: elements})
	}
	return pieces
}

// An End says where a run ends before its input does. The zero End does not.
type End struct {
	Saved int  // the pieces from the start that are saved by then
	More  int  // that it reads after those, which may be saved or not
	Stops bool // it calls Stop. Otherwise it fails with ErrCrash
	Waits bool // after the last piece, for Stop. It is set alone
}

// Source adds the source. Its position is the number of pieces.
func Source[T any](p *stage.Pipeline, pieces []Piece[T], end End) *stage.Stream[T] {
	longest, kind, unknown := 1, stage.Plain, map[string]bool{}
	for _, piece := range pieces {
		longest = max(longest, len(piece.Elements))
		if piece.Partition != "" {
			kind, unknown[piece.Partition] = stage.Partitioned, true
		}
	}
	out, next, isSaved := stage.NewStream[T](p, longest), 0, make(chan struct{})
	var toBegin []string
	stage.AddSource(p, stage.Source[int]{
		Streams: []stage.Port{out}, Pieces: kind,
		Resume: func(_ context.Context, saved map[string]int) error {
			for partition, position := range saved {
				next = max(next, position)
				unknown[partition] = false
			}
			maps.DeleteFunc(unknown, func(_ string, isUnknown bool) bool { return !isUnknown })
			toBegin = slices.Sorted(maps.Keys(unknown))
			if next >= end.Saved {
				close(isSaved)
			}
			return nil
		},
		Settle: func(_ context.Context, position int, failure error) error {
			if position == end.Saved && position > 0 && failure == nil {
				close(isSaved)
			}
			return nil
		},
		Fill: func(ctx context.Context, f *stage.Filling) (int, error) {
			if len(toBegin) > 0 {
				f.Partition, f.BeginsPartition, toBegin = toBegin[0], true, toBegin[1:]
				return 0, nil
			}
			if end.Waits && next == len(pieces) {
				<-ctx.Done()
				return 0, ctx.Err()
			}
			if end.Saved > 0 && next >= end.Saved {
				if err := end.reach(ctx, p, isSaved, next >= min(end.Saved+end.More, len(pieces))); err != nil {
					return 0, err
				}
			}
			if next == len(pieces) {
				return 0, io.EOF
			}
			piece := pieces[next]
			f.Partition, f.EndsPartition = piece.Partition, piece.Ends
			out.Commit(f, copy(out.Room(f), piece.Elements))
			next++
			return next, nil
		},
	})
	return out
}

func (e End) reach(ctx context.Context, p *stage.Pipeline, isSaved <-chan struct{}, isThere bool) error {
	if !e.Stops {
		select {
		case <-isSaved:
		case <-ctx.Done():
		}
	}
	switch {
	case !isThere:
		return ctx.Err()
	case !e.Stops:
		return ErrCrash
	}
	p.Stop()
	<-ctx.Done()
	return ctx.Err()
}

// A Job is a checkpoint's folder, and a file for the results.
type Job struct {
	Folder, Output string
	Options        []stage.Option
	t              testing.TB
}

// NewJob returns one that has not run.
func NewJob(t testing.TB, opts ...stage.Option) *Job {
	dir := t.TempDir()
	return &Job{Folder: filepath.Join(dir, "state"), Output: filepath.Join(dir, "out"), Options: opts, t: t}
}

// Try runs a pipeline that saves as often as it can.
func (j *Job) Try(dev *clmem.Device, declare func(p *stage.Pipeline)) error {
	p := stage.New(dev, append(slices.Clip(j.Options), stage.Checkpoint(j.Folder, time.Millisecond))...)
	declare(p)
	_, err := p.Run(cltest.Context(j.t))
	return err
}

// Run is Try for a run that must succeed, or fail with ErrCrash.
func (j *Job) Run(dev *clmem.Device, declare func(p *stage.Pipeline)) {
	j.t.Helper()
	if err := j.Try(dev, declare); err != nil && !errors.Is(err, ErrCrash) {
		j.t.Fatal(err)
	}
}

// Results returns what Output has.
func (j *Job) Results() string {
	j.t.Helper()
	text, err := os.ReadFile(j.Output)
	if err != nil {
		j.t.Fatal(err)
	}
	return string(text)
}

// EverEnding returns the Ends of runs that between them end after every one of n pieces, in turn by a crash and by Stop.
// The last two runs reach the end of the input.
func EverEnding(n int) (ends []End) {
	for i := 1; i <= n; i++ {
		ends = append(ends, End{Saved: i, Stops: i%2 == 0})
	}
	return append(ends, End{}, End{})
}
