package main

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/records"
)

// A workload is an operation on the elements of an input.
type workload struct {
	name    string
	command func(in input) flow.Command
}

// An input is n random elements of up to 8 bytes, and room for as many results.
type input struct {
	n       int
	x, y    *clmem.Buffer[uint64]
	hundred *clmem.Buffer[uint32] // the multiples of 100 up to n
}

func newInput(dev *clmem.Device, n int) (input, error) {
	rng, numbers, hundreds := rand.New(rand.NewPCG(1, 2)), make([]uint64, n), make([]uint32, n/100)
	for i := range numbers {
		numbers[i] = rng.Uint64()
	}
	for i := range hundreds {
		hundreds[i] = uint32(100 * (i + 1))
	}
	x, err1 := clmem.From(dev, numbers)
	y, err2 := clmem.New[uint64](dev, n)
	hundred, err3 := clmem.From(dev, hundreds)
	return input{n, x, y, hundred}, errors.Join(err1, err2, err3)
}

func elements[T any](in input) ops.Expr[T]         { return ops.Of(clmem.Cast[T](in.x).Slice(0, in.n)) }
func results[T any](in input, n int) clmem.View[T] { return clmem.Cast[T](in.y).Slice(0, n) }

type reading struct {
	Sensor uint32
	Value  float32
}

func sumBySensor(groups int) func(input) flow.Command {
	return func(in input) flow.Command {
		vars := ops.Vars{"groups": uint32(groups)}
		return ops.GroupBy(results[float32](in, groups), elements[reading](in), "mul_hi(x.Sensor, groups)",
			"x.Value", ops.Sum[float32](), vars)
	}
}

func top(k int) func(input) flow.Command {
	return func(in input) flow.Command { return ops.Top[uint32](results[uint32](in, k), elements[uint32](in), "x") }
}

func sumRows(width int) func(input) flow.Command {
	return func(in input) flow.Command {
		return ops.ReduceRows(results[uint32](in, in.n/width), elements[uint32](in), ops.Sum[uint32]())
	}
}

func fft(points int) func(input) flow.Command {
	return func(in input) flow.Command {
		return ops.FFT(results[complex64](in, in.n), elements[complex64](in), points)
	}
}

// counted are the rows of count's table. Their elements have 4 bytes unless the name says otherwise.
var counted = []workload{
	{"Store", func(in input) flow.Command {
		return ops.Store(results[uint32](in, in.n-1), ops.Of(clmem.Cast[uint32](in.x).Slice(1, in.n)))
	}},
	{"Reduce", func(in input) flow.Command {
		return ops.Reduce(results[uint32](in, 1), elements[uint32](in), ops.Sum[uint32]())
	}},
	{"Scan", func(in input) flow.Command {
		return ops.Scan(results[uint32](in, in.n), elements[uint32](in), ops.Sum[uint32]())
	}},
	{"Pack, half kept", func(in input) flow.Command {
		return ops.Pack(results[uint32](in, in.n), clmem.Temp[uint32](in.x.Device(), 1), ops.Filter(elements[uint32](in), "x & 1"))
	}},
	{"GroupBy, bytes into 256 counts", func(in input) flow.Command {
		return ops.GroupBy(results[uint32](in, 256), elements[uint8](in), "x", "1", ops.Sum[uint32]())
	}},
	{"GroupBy, 8-byte records into 100 float sums", sumBySensor(100)},
	{"The same into 1,024", sumBySensor(1024)},
	{"The same into 1,025", sumBySensor(1025)},
	{"Sort", func(in input) flow.Command { return ops.Sort(results[uint32](in, in.n), elements[uint32](in)) }},
	{"Top of 10", top(10)},
	{"Top of 256", top(256)},
	{"Top of 257", top(257)},
	{"ReduceRows of 4", sumRows(4)},
	{"ReduceRows of 1,024", sumRows(1024)},
	{"ReduceColumns of 1,024", func(in input) flow.Command {
		return ops.ReduceColumns(results[uint32](in, 1024), elements[uint32](in), ops.Sum[uint32]())
	}},
	{"ReduceSegments of 100", func(in input) flow.Command {
		return ops.ReduceSegments(results[uint32](in, in.hundred.Len()), elements[uint32](in), in.hundred, ops.Sum[uint32]())
	}},
	{"FFT of 1,024, 8-byte points", fft(1024)},
	{"FFT of 4,096", fft(4096)},
}

type summary struct {
	Count                uint32
	Sum, Least, Greatest float32
}

// others have the kinds of program, and the widest plain numbers, that counted lacks.
var others = []workload{
	{"Scatter", func(in input) flow.Command {
		return ops.Scatter(results[uint32](in, 9), elements[uint32](in), "x % 9", "x")
	}},
	{"Search", func(in input) flow.Command {
		return ops.Search(results[uint32](in, in.n), in.hundred, elements[uint32](in))
	}},
	{"SortBy", func(in input) flow.Command {
		return ops.SortBy[float64](results[reading](in, in.n), elements[reading](in), "x.Value")
	}},
	{"Top of kept", func(in input) flow.Command {
		return ops.Top[int64](results[int64](in, 9), ops.Filter(elements[int64](in), "x & 1"), "x")
	}},
	{"doubles", func(in input) flow.Command { return folds(in, elements[float64](in), ops.Max[float64]()) }},
}

func foldStructs(in input) flow.Command {
	merge := ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum, fmin(a.Least, b.Least), fmax(a.Greatest, b.Greatest)}", summary{})
	return folds(in, ops.Map[summary](elements[float32](in), "(T){1, x, x - 1, x + 1}"), merge)
}

// folds has each operation that takes an Op.
func folds[T any](in input, values ops.Expr[T], op ops.Op[T]) flow.Command {
	dst := clmem.Temp[T](in.x.Device(), in.n)
	return flow.Group("",
		ops.Reduce(dst.Slice(0, 1), values, op), ops.Scan(dst, values, op), ops.ReduceRows(dst, values, op),
		ops.GroupBy(dst, values, "i", "x", op), ops.ReduceSegments(dst.Slice(0, in.hundred.Len()), values, in.hundred, op))
}

type hit struct {
	Time    time.Time
	Host    string
	Status  int32
	Latency sql.Null[float64]
}

type minute struct {
	Start        time.Time
	Host, Last   string
	Hits, Errors int64
	Mean, P99    float64
	Worst        int32
}

// runRecords has each parser, code with strings and a Dict, and a Group with every kind of field.
func runRecords(ctx context.Context, dev *clmem.Device) error {
	p := stage.New(dev)
	text := func(lines string) *stage.Stream[byte] {
		return stage.FromReader[byte](p, strings.NewReader(lines), 1<<10)
	}
	fromJSON := records.ParseJSON[hit](text(`{"time": "2026-03-01T09:00:00Z", "host": "a", "status": 200, "latency": 1}` + "\n"))
	fromCSV := records.ParseCSV[hit](text("time,host,status,latency\n2026-03-01T09:00:00Z,b,500,2\n"))
	stage.ToWriter(stage.Map[int64](records.Lines(text("a line\n")), "len(x)"), io.Discard)
	stage.ToWriter(records.FormatJSON(fromJSON), io.Discard)
	known := ops.Vars{"known": stage.NewDict(map[string]int32{"b": 1})}
	minutes := agg.Group[minute](stage.Filter(fromCSV, `known.has(x.Host) || contains(x.Host, "www")`, known), agg.Fields{
		"Start":  agg.Window{Time: "x.Time", Size: 5 * time.Minute, Hop: time.Minute},
		"Host":   agg.Key("x.Host"),
		"Last":   agg.Last("x.Host", "x.Time"),
		"Hits":   agg.Count(),
		"Errors": agg.Sum("x.Status >= 500"),
		"Mean":   agg.Mean("x.Latency.V"),
		"P99":    agg.Quantile("x.Latency.V", 0.99),
		"Worst":  agg.Fold("x.Status", ops.Max[int32]()),
	})
	stage.ToWriter(records.FormatCSV(minutes), io.Discard)
	_, err := p.Run(ctx)
	return err
}
