package main

import (
	"cmp"
	"context"
	_ "embed"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow"
)

//go:embed search.cl
var searchSource string

// maxText keeps the search within the 65,535 turns after which Rusticl ends a kernel's loops.
const maxText = 32 << 10

type totals struct{ Lines, Matches, Bytes uint64 }

// A filter is the kernels and their memory on one device, which frees them when it is closed.
// Every chunk uses the same buffers: flow sees to it that they take turns.
type filter struct {
	kernels
	patterns    *clmem.Buffer[byte]
	patternEnds *clmem.Buffer[uint32]
	running     *clmem.Buffer[totals]
}

type kernels interface {
	// apply puts the matching lines of text in out and their size in length, and adds to the running totals.
	apply(text, out clmem.Region[byte], length clmem.Region[uint32]) flow.Command
	// follow says where in its output the latest apply has moved each of some ends of lines in its text.
	follow(text clmem.Region[byte], positions, moved clmem.Region[uint32]) flow.Command
}

// A builder makes f's kernels, for chunks of up to chunkLen bytes.
type builder func(dev *clmem.Device, f *filter, chunkLen int) (kernels, error)

// buildToSuit gives Rusticl's CPU device the kernels for GPUs, whose loops are short whatever the lines.
func buildToSuit(dev *clmem.Device, f *filter, chunkLen int) (kernels, error) {
	if cli.WorksAsCPU(dev.Info()) {
		return buildStrips(dev, f, chunkLen)
	}
	return buildBlocks(dev, f, chunkLen)
}

// newFilter prepares to look for text. As for grep, each line of it is a pattern.
func newFilter(ctx context.Context, dev *clmem.Device, build builder, text string, chunkLen int) (*filter, error) {
	var patterns []byte
	var ends []uint32
	for pattern := range strings.SplitSeq(text, "\n") {
		patterns = append(patterns, pattern...)
		ends = append(ends, uint32(len(patterns)))
	}

	patterns = append(patterns, make([]byte, 16)...) // they are compared 16 bytes at a time

	f := &filter{}
	var errs [4]error
	f.patterns, errs[0] = clmem.From(dev, patterns, clmem.Name("patterns"))
	f.patternEnds, errs[1] = clmem.From(dev, ends, clmem.Name("pattern ends"))
	f.running, errs[2] = clmem.New[totals](dev, 1, clmem.Name("totals"))
	f.kernels, errs[3] = build(dev, f, chunkLen)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return f, f.warmUp(ctx, dev)
}

// warmUp filters one line, since a driver may put off compiling until a kernel first runs, and the
// first real line should not wait for that.
func (f *filter) warmUp(ctx context.Context, dev *clmem.Device) error {
	in, err1 := clmem.From(dev, []byte("\n"))
	out, err2 := clmem.New[byte](dev, 1)
	length, err3 := clmem.New[uint32](dev, 1)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	return flow.Run(ctx, f.apply(in, out, length), flow.Fill(f.running, totals{}))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
