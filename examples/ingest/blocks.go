package main

import (
	"cmp"
	_ "embed"
	"strconv"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

//go:embed blocks.cl
var blocksSource string

const (
	blockSize = 32  // bytes for each work-item
	maxGroup  = 128 // work-items
)

// block has the layout of its namesake in blocks.cl.
type block struct{ Newlines, Hits, Kept, Line, Offset uint32 }

// blockKernels are for GPUs.
type blockKernels struct {
	*filter
	program *flow.Program
	group   int // the same for every chunk, because some drivers compile anew for each size

	blocks        *clmem.Buffer[block]
	lines, output *clmem.Buffer[[2]uint32] // sums for each group
	matched       *clmem.Buffer[byte]      // for each line
}

func buildBlocks(dev *clmem.Device, f *filter, chunkLen int) (kernels, error) {
	program, err := flow.Build(dev, searchSource+blocksSource, flow.Define("MAX_GROUP", strconv.Itoa(maxGroup)))
	if err != nil {
		return nil, err
	}
	k := &blockKernels{filter: f, program: program, group: maxGroup}
	for _, name := range []string{"search", "accumulate", "flag", "choose", "compact", "follow"} {
		most, err := program.Kernel(name).MaxLocal()
		if err != nil {
			return nil, err
		}
		for k.group > most {
			k.group /= 2
		}
	}

	groups := k.groupsFor(chunkLen)
	var errs [4]error
	k.blocks, errs[0] = clmem.New[block](dev, groups*k.group, clmem.Name("blocks"))
	k.lines, errs[1] = clmem.New[[2]uint32](dev, groups+1, clmem.Name("lines"))
	k.output, errs[2] = clmem.New[[2]uint32](dev, groups+1, clmem.Name("output"))
	k.matched, errs[3] = clmem.New[byte](dev, chunkLen+1, clmem.Name("matched"))
	return k, cmp.Or(errs[:]...)
}

func (k *blockKernels) apply(text, out clmem.Region[byte], length clmem.Region[uint32]) flow.Command {
	n := text.Len()
	groups := k.groupsFor(n)
	return flow.Group("",
		k.kernel("search", groups).With(text, n, k.patterns, k.patternEnds, k.patternEnds.Len(), k.blocks, k.lines),
		k.kernel("accumulate", 1).With(k.lines, groups),
		flow.Fill(k.matched.Slice(0, n+1), 0),
		k.kernel("flag", groups).With(k.blocks, k.lines, k.matched),
		k.kernel("choose", groups).With(k.blocks, k.lines, k.matched, k.output),
		k.kernel("accumulate", 1).With(k.output, groups),
		k.kernel("compact", groups).With(text, k.blocks, k.output, out),
		k.program.Kernel("tally").Over(1).With(n, groups, k.lines, k.output, length, k.running),
	)
}

func (k *blockKernels) follow(_ clmem.Region[byte], positions, moved clmem.Region[uint32]) flow.Command {
	n := positions.Len()
	return k.kernel("follow", ceilDiv(n, k.group)).With(positions, n, k.blocks, k.output, moved)
}

func (k *blockKernels) kernel(name string, groups int) flow.Kernel {
	return k.program.Kernel(name).Over(groups * k.group).Local(k.group)
}

func (k *blockKernels) groupsFor(bytes int) int { return ceilDiv(bytes, blockSize*k.group) }
