package main

import (
	"cmp"
	_ "embed"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

//go:embed blocks.cl
var blocksSource string

const blockSize = 32 // bytes for each work-item

// A block has a bit for each of its bytes that is a newline, starts a pattern, or is in a matching line.
type block struct{ Newlines, Hits, Kept uint32 }

// blockKernels are for GPUs.
type blockKernels struct {
	*filter
	program *flow.Program

	blocks  *clmem.Buffer[block]
	lines   *clmem.Buffer[uint32]    // before each block
	output  *clmem.Buffer[[2]uint32] // the kept bytes and lines before each block
	matched *clmem.Buffer[byte]      // for each line
}

// blocksFor counts an empty block at the end, before which the sums are those of the whole text.
func blocksFor(bytes int) int { return ceilDiv(bytes, blockSize) + 1 }

func buildBlocks(dev *clmem.Device, f *filter, chunkLen int) (kernels, error) {
	k := &blockKernels{filter: f}
	var errs [5]error
	k.program, errs[0] = flow.Build(dev, searchSource+blocksSource, flow.Struct[totals]("totals"), flow.Struct[block]("block"))
	k.blocks, errs[1] = clmem.New[block](dev, blocksFor(chunkLen), clmem.Name("blocks"))
	k.lines, errs[2] = clmem.New[uint32](dev, blocksFor(chunkLen), clmem.Name("lines"))
	k.output, errs[3] = clmem.New[[2]uint32](dev, blocksFor(chunkLen), clmem.Name("output"))
	k.matched, errs[4] = clmem.New[byte](dev, chunkLen+1, clmem.Name("matched"))
	return k, cmp.Or(errs[:]...)
}

func (k *blockKernels) apply(text, out clmem.Region[byte], length clmem.Region[uint32]) flow.Command {
	n, count := text.Len(), blocksFor(text.Len())
	blocks := ops.Of(k.blocks.Slice(0, count))
	newlines := ops.Map[uint32](blocks, "popcount(x.Newlines)")
	kept := ops.Map[[2]uint32](blocks, "(T)(popcount(x.Kept), popcount(x.Kept & x.Newlines))")
	return flow.Group("",
		k.program.Kernel("search").Each(count).With(text, n, k.patterns, k.patternEnds, k.patternEnds.Len(), k.blocks),
		ops.ExclusiveScan(k.lines.Slice(0, count), newlines, ops.Sum[uint32]()),
		flow.Fill(k.matched.Slice(0, n+1), 0),
		k.program.Kernel("flag").Each(count).With(k.blocks, k.lines, k.matched),
		k.program.Kernel("choose").Each(count).With(k.blocks, k.lines, k.matched),
		ops.ExclusiveScan(k.output.Slice(0, count), kept, ops.Sum[[2]uint32]()),
		k.program.Kernel("compact").Each(count).With(text, k.blocks, k.output, flow.Out(out)), // as far as the length
		k.program.Kernel("tally").Over(1).With(n, count-1, k.lines, k.output, length, k.running),
	)
}

func (k *blockKernels) follow(_ clmem.Region[byte], positions, moved clmem.Region[uint32]) flow.Command {
	return k.program.Kernel("follow").Each(positions.Len()).With(positions, k.blocks, k.output, moved)
}
