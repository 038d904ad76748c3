package main

import (
	_ "embed"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

//go:embed strips.cl
var stripsSource string

// stripSize is long enough to pay for a work-group, and leaves a default chunk enough of them for all cores.
const stripSize = 64 << 10

// A strip is what came of the lines from text[Start] on. Those that match are at out[Start], Length bytes in all.
type strip struct{ Start, Length, Lines, Matches uint32 }

// stripKernels are for CPUs.
type stripKernels struct {
	*filter
	program *flow.Program
	size    int // of a strip
	strips  *clmem.Buffer[strip]
}

func buildStrips(dev *clmem.Device, f *filter, chunkLen int) (_ kernels, err error) {
	k := &stripKernels{filter: f, size: stripSize}
	k.program, err = flow.Build(dev, searchSource+stripsSource, flow.Struct[totals]("totals"), flow.Struct[strip]("strip"))
	if err != nil {
		return nil, err
	}
	k.strips, err = clmem.New[strip](dev, ceilDiv(chunkLen, k.size), clmem.Name("strips"))
	return k, err
}

func (k *stripKernels) apply(text, out clmem.Region[byte], length clmem.Region[uint32]) flow.Command {
	n := text.Len()
	strips := ceilDiv(n, k.size)
	search := k.kernel("search", strips)
	compact := k.kernel("compact", 1)
	return flow.Group("",
		search.With(text, n, k.size, k.patterns, k.patternEnds, k.patternEnds.Len(), k.strips, flow.Out(out)),
		compact.With(n, k.strips, strips, out, length, k.running),
	)
}

func (k *stripKernels) follow(text clmem.Region[byte], positions, moved clmem.Region[uint32]) flow.Command {
	follow := k.kernel("follow", 1)
	return follow.With(text, text.Len(), k.patterns, k.patternEnds, k.patternEnds.Len(), positions, positions.Len(), moved)
}

func (k *stripKernels) kernel(name string, items int) flow.Kernel {
	return k.program.Kernel(name).Over(items).Local(1)
}
