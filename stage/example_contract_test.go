package stage_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

// runningTotal gives the sum of all elements up to each one.
func runningTotal(in *stage.Stream[int64]) *stage.Stream[int64] {
	p := in.Pipeline()
	out := stage.NewStream[int64](p, in.Capacity())
	total := stage.NewState[int64](p, "total", 1)
	p.Add(stage.Operator{
		Name:   "running total",
		Reads:  []stage.Port{in},
		Writes: []stage.Port{out},
		Step: func(w *stage.Work) error {
			c := w.Chunk()
			n := in.Len(c)
			if n == 0 {
				return nil
			}
			sums, before := out.Resize(c, n), total.At(w)
			w.Do(ops.Scan(sums, ops.Of(in.At(c)), ops.Sum[int64]()))
			w.Do(ops.Store(sums, ops.Map[int64](ops.Of(sums), "x + before(0)", ops.Vars{"before": ops.Table(before)})))
			w.Do(flow.Copy(before, sums.Slice(n-1, n)))
			return nil
		},
	})
	return out
}

func ExampleOperator() {
	dev := checked(clmem.Open())
	defer dev.Close()
	p := stage.New(dev)
	numbers := stage.FromReader[int64](p, raw[int64](1, -5, 2, 3, -7, 4), 2)
	printAll(runningTotal(stage.Filter(numbers, "x > 0")))
	checked(p.Run(context.Background()))
	// Output:
	// 1
	// 3
	// 6
	// 10
}

// A journal is a log of numbers that remembers how far its reader has got.
type journal struct {
	entries []int64
	done    int
}

// fromJournal reads the entries that no earlier run has finished.
func fromJournal(p *stage.Pipeline, j *journal, chunkLen int) *stage.Stream[int64] {
	out, next := stage.NewStream[int64](p, chunkLen), j.done
	stage.AddSource(p, stage.Source[int]{
		Streams: []stage.Port{out},
		Fill: func(_ context.Context, f *stage.Filling) (end int, err error) {
			n := copy(out.Room(f), j.entries[next:])
			out.Commit(f, n)
			next += n
			if next == len(j.entries) {
				return next, io.EOF
			}
			return next, nil
		},
		Settle: func(_ context.Context, end int, failure error) error {
			if failure == nil {
				j.done = end
			}
			return failure // or a later piece would move the position past this one
		},
	})
	return out
}

func ExampleAddSource() {
	dev := checked(clmem.Open())
	defer dev.Close()
	j := &journal{entries: []int64{1, 2, 3, 4, 5}, done: 2}
	p := stage.New(dev)
	printAll(stage.Map[int64](fromJournal(p, j, 2), "x * x"))
	checked(p.Run(context.Background()))
	fmt.Println("done up to", j.done)
	// Output:
	// 9
	// 16
	// 25
	// done up to 5
}

func ExampleOnReject() {
	dev := checked(clmem.Open())
	defer dev.Close()
	input := strings.NewReader("short\nfar too long for a chunk\nfine\n")

	p := stage.New(dev, stage.OnReject(func(bad *stage.RecordError) error {
		fmt.Fprintln(os.Stderr, bad)
		return nil
	}))
	stage.ToWriter(stage.FromReader[byte](p, input, 8, stage.Delimiter('\n')), os.Stdout)
	stats := checked(p.Run(context.Background()))

	fmt.Println(stats.Rejected, "rejected")
	// Output:
	// short
	// fine
	// 1 rejected
}

// The lines of a file, and those of every connection as they come.
func ExampleMerge() {
	dev := checked(clmem.Open())
	defer dev.Close()
	file, listener := strings.NewReader("from the file\n"), checked(net.Listen("tcp", "127.0.0.1:0"))
	peer := checked(net.Dial("tcp", listener.Addr().String()))
	defer peer.Close()
	checked(io.WriteString(peer, "from a peer\n"))
	p := stage.New(dev)

	lines := stage.Merge(
		stage.FromReader[byte](p, file, 1<<16, stage.Delimiter('\n')),
		stage.FromListener[byte](p, listener, 1<<16, stage.Delimiter('\n')),
	)

	stage.ToWriter(lines, os.Stdout)
	seen := 0
	stage.ToFunc(lines, func(_ context.Context, _ *stage.Chunk, text []byte) error {
		seen += strings.Count(string(text), "\n")
		if seen == 2 {
			p.Stop()
		}
		return nil
	})
	checked(p.Run(context.Background()))
	// Unordered output:
	// from the file
	// from a peer
}
