package main

import (
	_ "embed"
	"strconv"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed search.cl
var source string

const (
	maxDims = 4096
	maxK    = 16 // matches in an answer
	block   = 64 // the vectors, or the answers, that one work-item takes
)

// A query has unit length, and zeros after its dimensions.
type query struct{ Vector [maxDims]float32 }

// An answer has the nearest rows, nearest first.
type answer struct {
	Scores [maxK]float32
	Rows   [maxK]uint32
}

// An index is the vectors on a device, and the kernels that search them. Closing the device frees it.
type index struct {
	program    *flow.Program
	vectors    *clmem.Buffer[float32]
	rows, dims int
}

// nearest moves the vectors to the device, declares the pipeline, and sets s.ask.
func (s *service) nearest(p *stage.Pipeline, dev *clmem.Device) error {
	program, err := flow.Build(dev, source,
		flow.Struct[query]("Query"),
		flow.Struct[answer]("Answer"),
		flow.Define("BLOCK", strconv.Itoa(block)),
	)
	if err != nil {
		return err
	}
	vectors, err := clmem.From(dev, s.vectors)
	if err != nil {
		return err
	}
	s.vectors = nil
	x := index{program: program, vectors: vectors, rows: len(s.ids), dims: s.dims}

	const linger = 0 // requests gather while the device is busy
	s.ask = stage.Serve(p, s.batch, linger, func(queries *stage.Stream[query]) *stage.Stream[answer] {
		return stage.Apply(queries, "nearest", x.search)
	})
	return nil
}

// search answers each query from each block of vectors, and then merges a query's answers until one is left.
func (x index) search(c *stage.Chunk, queries clmem.View[query], out clmem.View[answer]) flow.Command {
	batch := queries.Len()
	count := blocksFor(x.rows) // of answers to each query
	answers := clmem.Temp[answer](c.Device(), batch*count)
	scan := x.program.Kernel("scan").Each(answers.Len())
	steps := []flow.Command{scan.With(queries, batch, x.vectors, x.rows, x.dims, flow.Out(answers))}

	for count > 1 {
		merged := clmem.Temp[answer](c.Device(), batch*blocksFor(count))
		merge := x.program.Kernel("merge").Each(merged.Len())
		steps = append(steps, merge.With(answers, batch, count, flow.Out(merged)))
		answers = merged
		count = blocksFor(count)
	}
	steps = append(steps, flow.Copy(out, answers))
	return flow.Group("", steps...)
}

func blocksFor(n int) int { return (n + block - 1) / block }
