package main

import (
	"context"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// A dataflow is a pipeline whose devices are ready to filter.
type dataflow struct {
	*stage.Pipeline
	chunkLen int
	filters  map[*clmem.Device]*filter
	console  *console
}

func newDataflow(ctx context.Context, devs []*clmem.Device, text string, chunkLen int, console *console) (*dataflow, error) {
	d := &dataflow{
		Pipeline: stage.New(devs[0], stage.Also(devs[1:]...), stage.Progress(console.progress)),
		chunkLen: chunkLen,
		filters:  make(map[*clmem.Device]*filter),
		console:  console,
	}
	for _, dev := range devs {
		var err error
		if d.filters[dev], err = newFilter(ctx, dev, builderFor(dev.Info()), text, chunkLen); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// printMatches lays out the whole flow, from the inputs to standard output.
func (d *dataflow) printMatches(inputs *merger) {
	lines := stage.FromFunc(d.Pipeline, d.chunkLen, inputs.fill)
	stage.ToWriter(d.matches(lines), d.console)
}

// matches returns the stream of matching lines, and keeps the console's totals up to date.
func (d *dataflow) matches(lines *stage.Stream[byte]) *stage.Stream[byte] {
	// Only the device knows how much of a chunk is left, and only that much is downloaded.
	length := stage.NewStream[uint32](d.Pipeline, 1)
	matches := stage.Apply(lines, "filter", func(c *stage.Chunk, in, out clmem.View[byte]) flow.Command {
		return d.filters[c.Device()].apply(in, out, length.At(c))
	})
	matches.Trim(length)

	// The running totals stay on their device. Each chunk brings back a snapshot.
	snapshots := stage.NewStream[totals](d.Pipeline, 1)
	d.Step("snapshot", func(c *stage.Chunk) flow.Command {
		return flow.Copy(snapshots.At(c), d.filters[c.Device()].running)
	})
	stage.ToFunc(snapshots, func(_ context.Context, c *stage.Chunk, snapshot []totals) error {
		d.console.setTotals(c.Device(), snapshot[0])
		return nil
	})
	return matches
}
