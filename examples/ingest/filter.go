package main

import (
	"cmp"
	"context"
	_ "embed"
	"strconv"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

//go:embed filter.cl
var filterSource string

const (
	blockSize = 32  // bytes for each work-item
	maxGroup  = 128 // work-items

	// maxText keeps the search within the 65,535 turns after which Rusticl ends a kernel's loops.
	maxText = 32 << 10
)

// These have the layouts of their namesakes in filter.cl.
type (
	block  struct{ Newlines, Hits, Kept, Line, Offset uint32 }
	totals struct{ Lines, Matches, Bytes uint64 }
)

// A filter is the kernels and their memory on one device, which frees them when it is closed.
// Every chunk uses the same buffers: flow sees to it that they take turns.
type filter struct {
	program *flow.Program
	group   int // the same for every chunk, because some drivers compile anew for each size

	patterns      *clmem.Buffer[byte]
	patternEnds   *clmem.Buffer[uint32]
	blocks        *clmem.Buffer[block]
	lines, output *clmem.Buffer[[2]uint32] // sums for each group
	matched       *clmem.Buffer[byte]      // for each line
	running       *clmem.Buffer[totals]
}

// newFilter prepares to look for text in chunks of up to chunkLen bytes. As for grep, each line of
// text is a pattern.
func newFilter(ctx context.Context, dev *clmem.Device, text string, chunkLen int) (*filter, error) {
	var patterns []byte
	var ends []uint32
	for pattern := range strings.SplitSeq(text, "\n") {
		patterns = append(patterns, pattern...)
		ends = append(ends, uint32(len(patterns)))
	}

	f, err := build(dev)
	if err != nil {
		return nil, err
	}
	groups := f.groupsFor(chunkLen)
	var errs [7]error
	f.patterns, errs[0] = clmem.From(dev, patterns, clmem.Name("patterns"))
	f.patternEnds, errs[1] = clmem.From(dev, ends, clmem.Name("pattern ends"))
	f.blocks, errs[2] = clmem.New[block](dev, groups*f.group, clmem.Name("blocks"))
	f.lines, errs[3] = clmem.New[[2]uint32](dev, groups+1, clmem.Name("lines"))
	f.output, errs[4] = clmem.New[[2]uint32](dev, groups+1, clmem.Name("output"))
	f.matched, errs[5] = clmem.New[byte](dev, chunkLen+1, clmem.Name("matched"))
	f.running, errs[6] = clmem.New[totals](dev, 1, clmem.Name("totals"))
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return f, f.warmUp(ctx, dev)
}

// build compiles the kernels, and finds the largest work-group that they all allow.
func build(dev *clmem.Device) (*filter, error) {
	program, err := flow.Build(dev, filterSource, flow.Define("MAX_GROUP", strconv.Itoa(maxGroup)))
	if err != nil {
		return nil, err
	}
	f := &filter{program: program, group: maxGroup}
	for _, name := range []string{"search", "accumulate", "flag", "choose", "compact", "follow"} {
		most, err := program.Kernel(name).MaxLocal()
		if err != nil {
			return nil, err
		}
		for f.group > most {
			f.group /= 2
		}
	}
	return f, nil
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

// apply puts the matching lines of text in out and their size in length, and adds to f.running.
func (f *filter) apply(text, out clmem.Region[byte], length clmem.Region[uint32]) flow.Command {
	n := text.Len()
	groups := f.groupsFor(n)
	return flow.Group("",
		f.kernel("search", groups).With(text, n, f.patterns, f.patternEnds, f.patternEnds.Len(), f.blocks, f.lines),
		f.kernel("accumulate", 1).With(f.lines, groups),
		flow.Fill(f.matched.Slice(0, n+1), 0),
		f.kernel("flag", groups).With(f.blocks, f.lines, f.matched),
		f.kernel("choose", groups).With(f.blocks, f.lines, f.matched, f.output),
		f.kernel("accumulate", 1).With(f.output, groups),
		f.kernel("compact", groups).With(text, f.blocks, f.output, out),
		f.program.Kernel("tally").Over(1).With(n, groups, f.lines, f.output, length, f.running),
	)
}

// follow says where in its output the latest apply has moved each of the positions in its text.
func (f *filter) follow(positions, moved clmem.Region[uint32]) flow.Command {
	n := positions.Len()
	return f.kernel("follow", ceilDiv(n, f.group)).With(positions, n, f.blocks, f.output, moved)
}

func (f *filter) kernel(name string, groups int) flow.Kernel {
	return f.program.Kernel(name).Over(groups * f.group).Local(f.group)
}

func (f *filter) groupsFor(bytes int) int { return ceilDiv(bytes, blockSize*f.group) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
