package stage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/internal/resumetest"
)

type (
	end    = resumetest.End
	piece  = resumetest.Piece[int32]
	stream = stage.Stream[int32]
)

// rising returns the numbers from 1 on, in pieces of the given lengths.
func rising(lengths ...int) (pieces []piece) {
	var next int32
	for _, n := range lengths {
		elements := make([]int32, n)
		for i := range elements {
			next++
			elements[i] = next
		}
		pieces = append(pieces, piece{Elements: elements})
	}
	return pieces
}

func writeNumbers(in *stream, name string) {
	files.Write(stage.Host(in, "print", func(_ context.Context, _ *stage.Chunk, numbers []int32, dst []byte) ([]byte, error) {
		for _, n := range numbers {
			dst = fmt.Append(dst, n, " ")
		}
		return dst, nil
	}), name)
}

func windowSums(in *stream, w stage.Window) *stream {
	return stage.Windows(in, "sums", w, func(_ *stage.Chunk, n int, in, out clmem.View[int32]) flow.Command {
		var sums []flow.Command
		for i := range n {
			sums = append(sums, ops.Reduce(out.Slice(i, i+1), ops.Of(in.Slice(i*w.Hop, i*w.Hop+w.Size)), ops.Sum[int32]()))
		}
		return flow.Group("sums", sums...)
	})
}

// delayed is an operator of a user's own. Each element gives way to the one before it, and the last comes at the end.
func delayed(in *stream) *stream {
	p := in.Pipeline()
	out, last := stage.NewStream[int32](p, stage.AnyLength), stage.NewState[int32](p, "last", 1)
	p.Add(stage.Operator{Name: "delay", Reads: []stage.Port{in}, Writes: []stage.Port{out}, Flush: stage.AtEnd,
		Step: func(w *stage.Work) error {
			c := w.Chunk()
			if n := in.Len(c); n > 0 {
				results := out.Resize(c, n)
				w.Do(flow.Copy(results.Slice(0, 1), last.At(w)))
				w.Do(flow.Copy(results.Slice(1, n), in.At(c).Slice(0, n-1)))
				w.Do(flow.Copy(last.At(w), in.At(c).Slice(n-1, n)))
			} else if c.EndsGroup() {
				w.Do(flow.Copy(out.Resize(c, 1), last.At(w)))
			}
			return nil
		}})
	return out
}

// counted gives, at the end of each partition, how many elements that had.
func counted(in *stream) *stream {
	out, counts := stage.NewStream[int32](in.Pipeline(), 1), stage.NewPartitionState[int32](in)
	in.Pipeline().Add(stage.Operator{Name: "count", Reads: []stage.Port{in}, Writes: []stage.Port{out}, Step: func(w *stage.Work) error {
		count, end := counts.At(w)
		*count += int32(in.Len(w.Chunk()))
		if end != 0 && w.Chunk().Partition() != "" {
			w.Do(flow.Fill(out.Resize(w.Chunk(), 1), *count))
		}
		return nil
	}})
	return out
}

func TestRunsThatResumeGiveTheOutputOfOne(t *testing.T) {
	plain, partitioned := rising(3, 1, 0, 4, 2), rising(3, 1, 2, 4, 2, 1)
	for i, name := range []string{"a", "b", "a", "c", "b", "c"} {
		partitioned[i].Partition, partitioned[i].Ends = name, i == 2
	}
	tests := map[string]struct {
		pieces  []piece
		declare func(*stream) *stream
		want    string
	}{
		"i": {plain, func(in *stream) *stream { return stage.Map[int32](stage.Map[int32](in, "x"), "x + 100 * i") },
			"1 102 203 304 405 506 607 708 809 910 "},
		"i after a Filter": {plain, func(in *stream) *stream {
			odd := stage.Map[int32](stage.Filter(in, "x % 2"), "x")
			stage.ToFunc(odd, func(context.Context, *stage.Chunk, []int32) error { return nil })
			return stage.Map[int32](odd, "x + 100 * i")
		}, "1 103 205 307 409 "},
		"i after a Go stage": {plain, func(in *stream) *stream {
			twice := stage.Host(in, "twice", func(_ context.Context, _ *stage.Chunk, in, dst []int32) ([]int32, error) {
				return append(append(dst, in...), in...), nil
			}, stage.Workers(3))
			return stage.Filter(stage.Map[int32](twice, "i"), "x % 6 == 0")
		}, "0 6 12 18 "},
		"Windows": {plain, func(in *stream) *stream { return windowSums(in, stage.Window{Size: 4, Hop: 3, Out: 1}) }, "10 22 34 "},
		"padded Windows": {plain, func(in *stream) *stream { return windowSums(in, stage.Window{Size: 4, Hop: 3, Out: 1, Pad: true}) },
			"10 22 34 10 "},
		"State":          {plain, delayed, "0 1 2 3 4 5 6 7 8 9 10 "},
		"PartitionState": {partitioned, counted, "5 3 5 "},
	}
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				plans := [][]end{resumetest.EverEnding(len(test.pieces)), {{Saved: 1, More: 3}, {Saved: 2, More: 9}, {}}}
				for _, ends := range plans {
					job := resumetest.NewJob(t)
					for _, e := range ends {
						job.Run(dev, func(p *stage.Pipeline) {
							writeNumbers(test.declare(resumetest.Source(p, test.pieces, e)), job.Output)
						})
					}
					equal(t, fmt.Sprint("after ", ends), job.Results(), test.want)
				}
			})
		}
	})
}

func TestInputAfterTheEndRepeatsNoPaddedWindow(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	for _, pieces := range [][]piece{rising(4), rising(4, 6)} {
		job.Run(dev, func(p *stage.Pipeline) {
			writeNumbers(windowSums(resumetest.Source(p, pieces, end{}), stage.Window{Size: 3, Hop: 3, Out: 1, Pad: true}), job.Output)
		})
	}
	equal(t, "sums", job.Results(), "6 4 24 10 ")
}

func TestStatelessCodeMayChangeAndStillCounts(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	job.Run(dev, func(p *stage.Pipeline) { writeNumbers(resumetest.Source(p, rising(2, 2), end{Saved: 1}), job.Output) })
	job.Options = []stage.Option{stage.Depth(1)}
	job.Run(dev, func(p *stage.Pipeline) {
		negated := stage.Map[int32](resumetest.Source(p, rising(2, 2), end{}), "-x")
		stage.Visit(negated, "look", func(context.Context, *stage.Chunk, []int32) error { return nil })
		writeNumbers(stage.Map[int32](negated, "x * 10 - i"), job.Output)
	})
	equal(t, "numbers", job.Results(), "1 2 -32 -43 ")
}

func TestSourcesBehindAMergeAndSideBySideResume(t *testing.T) {
	dev, pieces := cltest.Open(t), rising(1, 2, 3, 4)
	for name, join := range map[string]func(a, b *stream) *stream{
		"merged": func(a, b *stream) *stream { return stage.Merge(a, stage.Map[int32](b, "x + 10")) },
		"zipped": func(a, b *stream) *stream { return stage.Map[int32](a, "x + y", ops.Vars{"y": b}) },
	} {
		job := resumetest.NewJob(t)
		for _, e := range resumetest.EverEnding(len(pieces)) {
			job.Run(dev, func(p *stage.Pipeline) {
				writeNumbers(join(resumetest.Source(p, pieces, end{}), resumetest.Source(p, pieces, e)), job.Output)
			})
		}
		want := map[string]string{"merged": "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20",
			"zipped": "2 4 6 8 10 12 14 16 18 20"}[name]
		equalSlices(t, name, slices.Sorted(strings.FieldsSeq(job.Results())), slices.Sorted(strings.FieldsSeq(want)))
	}
}

func TestAnOverlapIsSaved(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	for last := range int32(3) {
		job.Run(dev, func(p *stage.Pipeline) {
			out, next := stage.NewStream[int32](p, 1), int32(0)
			stage.AddSource(p, stage.Source[int32]{
				Streams: []stage.Port{out}, Overlap: 2,
				Resume: func(_ context.Context, saved map[string]int32) error { next = saved[""]; return nil },
				Fill: func(_ context.Context, f *stage.Filling) (int32, error) {
					if next > last {
						return 0, io.EOF
					}
					next++
					out.Commit(f, copy(out.Room(f), []int32{next}))
					return next, nil
				},
			})
			writeNumbers(out, job.Output)
		})
	}
	equal(t, "chunks", job.Results(), "0 0 1 0 1 2 1 2 3 ")
}

func TestAfterSinksComesAfterTheSaveAndHoldsNoSlot(t *testing.T) {
	job, pieces := resumetest.NewJob(t), rising(1, 1, 1, 1, 1, 1)
	p := stage.New(cltest.Open(t), stage.Depth(1), stage.Checkpoint(job.Folder, time.Hour))
	in := resumetest.Source(p, pieces, end{})
	var first stage.Var[int32]
	stage.Visit(in, "note", func(_ context.Context, c *stage.Chunk, numbers []int32) error {
		*first.At(c) = slices.Max(append([]int32{0}, numbers...))
		return nil
	})
	writeNumbers(delayed(in), job.Output)
	var told []string
	p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
		written, err := os.ReadFile(job.Output)
		told = append(told, fmt.Sprint(c.Seq(), *first.At(c), len(written), failure))
		return err
	})
	mustRun(t, p)
	equalSlices(t, "told", told, []string{"0 1 14 <nil>", "1 2 14 <nil>", "2 3 14 <nil>", "3 4 14 <nil>", "4 5 14 <nil>", "5 6 14 <nil>"})
}

func TestSavesAreNoChunksAndAFailureIsToldToThoseAfterTheLast(t *testing.T) {
	job := resumetest.NewJob(t)
	var seen, safe, lost []int64
	err := job.Try(cltest.Open(t), func(p *stage.Pipeline) {
		in := resumetest.Source(p, rising(1, 1, 1, 1), end{Saved: 2, More: 2})
		stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []int32) error {
			seen = append(seen, c.Seq())
			return map[int64]error{2: resumetest.ErrCrash}[c.Seq()]
		})
		p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
			if failure == nil {
				safe = append(safe, c.Seq())
			} else {
				lost = append(lost, c.Seq())
			}
			return nil
		})
	})
	equal(t, "crashed", errors.Is(err, resumetest.ErrCrash), true)
	equalSlices(t, "seen", seen, []int64{0, 1, 2})
	equalSlices(t, "safe", safe, []int64{0, 1})
	equal(t, "first lost", lost[0], 2)
}

func TestABatchThatIsNotReleasedIsNotSaved(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	receiveAll := func(releases bool) (got []int32) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p := stage.New(dev, stage.Checkpoint(job.Folder, time.Millisecond))
		batches := stage.ToChan(resumetest.Source(p, rising(1, 1), end{}))
		done := start(ctx, p)
		var held []*stage.Batch[int32]
		for b := range batches {
			got, held = append(got, b.Data...), append(held, b)
		}
		if !releases {
			time.Sleep(settle)
			cancel()
			receive(t, done)
		}
		for _, b := range held {
			b.Release()
		}
		if releases {
			must(t, receive(t, done).err)
		}
		return got
	}
	equalSlices(t, "first run", receiveAll(false), []int32{1, 2})
	equalSlices(t, "second run", receiveAll(true), []int32{1, 2})
	equalSlices(t, "third run", receiveAll(true), nil)
}

func TestResultsThatPileUpAreSavedSooner(t *testing.T) {
	job := resumetest.NewJob(t)
	p := stage.New(cltest.Open(t), stage.Checkpoint(job.Folder, time.Hour))
	const n, each = 200, 1 << 20
	var waited atomic.Int64
	files.Write(stage.Host(resumetest.Source(p, rising(slices.Repeat([]int{1}, n)...), end{}), "swell",
		func(_ context.Context, c *stage.Chunk, _ []int32, dst []byte) ([]byte, error) {
			info, err := os.Stat(job.Output)
			if err == nil {
				waited.Store(max(waited.Load(), c.Seq()*each-info.Size()))
			}
			return append(dst, make([]byte, each)...), err
		}), job.Output)
	mustRun(t, p)
	if waited.Load() > n*each/2 {
		t.Errorf("%d bytes waited for a save", waited.Load())
	}
}

func TestADroppedChunkStaysDroppedOrEndsTheRunOfAPartitionState(t *testing.T) {
	dev := cltest.Open(t)
	dropTwo := func(in *stream) *stream {
		return stage.Host(in, "drop", func(_ context.Context, _ *stage.Chunk, in, _ []int32) ([]int32, error) {
			return in, map[bool]error{true: errors.New("two")}[slices.Contains(in, 2)]
		})
	}
	goOn := stage.OnError(func(*stage.Chunk, error) error { return nil })
	job := resumetest.NewJob(t, goOn)
	for _, e := range []end{{Saved: 2, Stops: true}, {}} {
		job.Run(dev, func(p *stage.Pipeline) { writeNumbers(dropTwo(resumetest.Source(p, rising(1, 1, 1), e)), job.Output) })
	}
	equal(t, "numbers", job.Results(), "1 3 ")

	job = resumetest.NewJob(t, goOn)
	err := job.Try(dev, func(p *stage.Pipeline) {
		writeNumbers(counted(dropTwo(resumetest.Source(p, rising(1, 1, 1), end{Saved: 2, Stops: true}))), job.Output)
	})
	wantWords(t, err, "dropped")
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v; want an error with %q", err, word)
		}
	}
}

func TestWhatACheckpointCannotSaveIsRefused(t *testing.T) {
	dev := cltest.Open(t)
	own, err := clmem.New[int32](dev, 1, clmem.Name("my total"))
	must(t, err)
	defer own.Close()
	type secret struct{ hidden int }
	source := func(p *stage.Pipeline) *stream { return resumetest.Source(p, rising(1), end{}) }
	for want, declare := range map[string]func(p *stage.Pipeline){
		"cannot resume":  func(p *stage.Pipeline) { stage.FromReader[byte](p, strings.NewReader("x"), 1) },
		"standard input": func(p *stage.Pipeline) { files.Read(p, "-") },
		"Closing": func(p *stage.Pipeline) {
			stage.Visit(source(p), "hold", func(context.Context, *stage.Chunk, []int32) error { return nil }, stage.Closing())
		},
		"field hidden": func(p *stage.Pipeline) { _ = secret{hidden: 1}; stage.NewPartitionState[[]secret](source(p)) },
		"writes my total": func(p *stage.Pipeline) {
			source(p)
			p.Step("add", func(*stage.Chunk) flow.Command { return flow.Fill(own, 1) })
		},
		"twice": stage.Checkpoint(t.TempDir(), time.Second),
	} {
		err := resumetest.NewJob(t).Try(dev, declare)
		wantWords(t, err, want)
		equal(t, want+" is ErrInvalid", errors.Is(err, clmem.ErrInvalid), true)
	}
}

// contentsOf returns every file beside the job's folder and in it.
func contentsOf(t *testing.T, job *resumetest.Job) string {
	var all strings.Builder
	must(t, filepath.WalkDir(filepath.Dir(job.Folder), func(name string, _ os.DirEntry, err error) error {
		data, _ := os.ReadFile(name)
		fmt.Fprintf(&all, "%s %q\n", name, data)
		return err
	}))
	return all.String()
}

func TestAnotherPipelineOrASecondRunChangesNothing(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	window := stage.Window{Size: 2, Hop: 2, Out: 1}
	source := func(p *stage.Pipeline) *stream { return resumetest.Source(p, rising(3, 3), end{Saved: 1, Stops: true}) }
	same := func(p *stage.Pipeline) { writeNumbers(windowSums(source(p), window), job.Output) }
	job.Run(dev, same)
	before := contentsOf(t, job)
	for want, declare := range map[string]func(p *stage.Pipeline){
		"Size:3": func(p *stage.Pipeline) {
			writeNumbers(windowSums(source(p), stage.Window{Size: 3, Hop: 2, Out: 1}), job.Output)
		},
		"has none":     func(p *stage.Pipeline) { writeNumbers(source(p), job.Output) },
		`State "last"`: func(p *stage.Pipeline) { writeNumbers(delayed(windowSums(source(p), window)), job.Output) },
		"other":        func(p *stage.Pipeline) { writeNumbers(windowSums(source(p), window), job.Output+".other") },
		"sink 2":       func(p *stage.Pipeline) { stage.ToWriter(stage.NewStream[byte](p, 1), io.Discard); same(p) },
	} {
		err := job.Try(dev, declare)
		equal(t, want+" is ErrInvalid", errors.Is(err, clmem.ErrInvalid), true)
		if want != "sink 2" {
			wantWords(t, err, want, job.Folder)
		}
	}
	job.Run(dev, func(p *stage.Pipeline) {
		out := stage.NewStream[int32](p, 3)
		stage.AddSource(p, stage.Source[int]{
			Streams: []stage.Port{out}, Resume: func(context.Context, map[string]int) error { return nil },
			Fill: func(context.Context, *stage.Filling) (int, error) {
				wantWords(t, job.Try(dev, same), "another run holds")
				return 0, resumetest.ErrCrash
			},
		})
		writeNumbers(windowSums(out, window), job.Output)
	})
	equal(t, "files", contentsOf(t, job), before)
}

func TestStagesThatAreAlikeDoNotTakeEachOthersState(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	try := func(swaps bool, stateful func(*stream) *stream) error {
		return job.Try(dev, func(p *stage.Pipeline) {
			a, b := resumetest.Source(p, rising(1, 1), end{}), resumetest.Source(p, rising(1, 1), end{})
			if swaps {
				b = stateful(b)
				a = stateful(a)
			} else {
				a = stateful(a)
				b = stateful(b)
			}
			writeNumbers(a, job.Output)
			writeNumbers(b, job.Output+"2")
		})
	}
	steps := []func(*stream) *stream{
		counted,
		func(in *stream) *stream { return windowSums(in, stage.Window{Size: 3, Hop: 3, Out: 1}) },
	}
	for _, stateful := range steps {
		job = resumetest.NewJob(t)
		must(t, try(false, stateful))
		wantWords(t, try(true, stateful), "its input from source 2")
	}
}

func TestIGoesOnAfterARenamedGoStageAndIsRefusedAfterANewOne(t *testing.T) {
	dev, job := cltest.Open(t), resumetest.NewJob(t)
	try := func(e end, code string, hosts ...string) error {
		return job.Try(dev, func(p *stage.Pipeline) {
			in := resumetest.Source(p, rising(1, 1, 1), e)
			for _, name := range hosts {
				in = stage.Host(in, name, func(_ context.Context, _ *stage.Chunk, in, _ []int32) ([]int32, error) { return in, nil })
			}
			writeNumbers(stage.Map[int32](in, code), job.Output)
		})
	}
	must(t, try(end{Saved: 1, Stops: true}, "i", "first"))
	must(t, try(end{Saved: 2, Stops: true}, "i", "renamed"))
	wantWords(t, try(end{}, "i", "renamed", "new"), "uses i")
	must(t, try(end{}, "x", "renamed", "new"))
	equal(t, "numbers", job.Results(), "0 1 3 ")
}
