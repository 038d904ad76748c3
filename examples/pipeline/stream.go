package main

import (
	"context"
	"errors"
	"io"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// connect lays out the dataflow: video, through each filter, to out. A chunk is one frame.
func connect(p *stage.Pipeline, video *y4m.Reader, f filters, out io.Writer) (before, after *stage.Stream[byte]) {
	// A frame's header line travels beside its samples, on the host.
	var line stage.Var[string]

	before = stage.FromFunc(p, video.BufferSize(), func(_ context.Context, c *stage.Chunk, frame []byte) (int, error) {
		header, err := video.ReadFrame(frame)
		if err != nil {
			return 0, err
		}
		*line.At(c) = header
		return len(frame), nil
	})

	after = before
	for _, name := range f.names {
		after = stage.Apply(after, name, func(c *stage.Chunk, src, dst clmem.View[byte]) flow.Command {
			return f.apply(c.Device(), name, src, dst)
		})
	}

	stage.ToFunc(after, func(_ context.Context, c *stage.Chunk, frame []byte) error {
		if _, err := io.WriteString(out, *line.At(c)); err != nil {
			return err
		}
		_, err := out.Write(frame)
		return err
	})
	return before, after
}

// newPipeline returns a pipeline that shares the frames among devs.
func (c *command) newPipeline(devs []*clmem.Device, progress func(stage.Stats)) *stage.Pipeline {
	opts := []stage.Option{stage.Also(devs[1:]...), stage.Progress(progress)}
	if c.depth != 0 {
		opts = append(opts, stage.Depth(c.depth))
	}
	return stage.New(devs[0], opts...)
}

// runUntilInterrupted runs p. Ctrl-C or SIGTERM lets it finish the frames that it has read.
func runUntilInterrupted(ctx context.Context, p *stage.Pipeline) (stats stage.Stats, interrupted bool, err error) {
	interrupt, stop := cli.Interrupt()
	defer stop()
	disarm := context.AfterFunc(interrupt, p.Stop)

	stats, err = p.Run(ctx)
	interrupted = !disarm()
	if interrupted && (errors.Is(err, y4m.ErrCutOff) || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = nil // the program that was writing to us has ended or stalled within a frame
	}
	return stats, interrupted, err
}
