package main

import (
	"context"
	"net"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// A dataflow is a pipeline whose devices are ready to filter.
type dataflow struct {
	*stage.Pipeline
	chunkLen int
	filters  map[*clmem.Device]*filter
	console  *console
	files    *files
}

// printMatches lays out the whole flow, from the files and any listener to standard output.
func (d *dataflow) printMatches(listener net.Listener) {
	byLines := []stage.SourceOption{stage.Delimiter('\n'), stage.Linger(linger)}
	var lines *stage.Stream[byte]
	if len(d.files.left) > 0 {
		lines = stage.FromReader[byte](d.Pipeline, d.files, d.chunkLen, byLines...)
	}
	switch {
	case listener == nil:
	case lines == nil:
		lines = stage.FromListener[byte](d.Pipeline, listener, d.chunkLen, byLines...)
	default:
		lines = stage.Merge(lines, stage.FromListener[byte](d.Pipeline, listener, d.chunkLen, byLines...))
	}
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

// publishMatches lays out the flow from the consumer to the subject, or to standard output if that is "".
func (d *dataflow) publishMatches(ctx context.Context, js natsjs.JetStream, consumer natsjs.Consumer, subject string) error {
	source, err := jetstream.FromConsumer(ctx, d.Pipeline, js, consumer, d.chunkLen,
		jetstream.Terminator('\n'), jetstream.Report(d.console.report))
	if err != nil {
		return err
	}
	matches := d.matches(source.Data)
	d.AfterSinks(func(_ context.Context, c *stage.Chunk, _ error) error {
		d.console.countAdded(source.Messages(c))
		return nil
	})
	if subject == "" {
		stage.ToWriter(matches, d.console)
		return nil
	}

	// A message's result ends where the filter has moved the message's end to.
	ends := stage.Apply(source.Ends, "follow", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return d.filters[c.Device()].follow(source.Data.At(c), in, out)
	})
	return source.Publish(ctx, subject, matches, ends)
}
