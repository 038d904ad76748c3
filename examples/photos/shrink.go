package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"image"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed shrink.cl
var source string

// A photo is what goes along with a chunk of pixels.
type photo struct {
	name        string
	full, small image.Point // as stored, before any turn
	planes      [4]uint32   // see shrink_rows
	orientation uint16      // EXIF's: from 5 to 8, rows become columns
}

// shrink is the pipeline. When interrupt ends, it finishes the photos that it has begun.
func (c *command) shrink(interrupt context.Context, dev *clmem.Device, files []os.DirEntry) error {
	prog, err := flow.Build(dev, source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.out, 0o777); err != nil {
		return err
	}

	p := stage.New(dev, stage.OnError(c.skip))
	pixels := stage.FromEach(p, slices.Values(files), c.decode, stage.Workers(c.workers))
	thumbnails := stage.NewStream[byte](p, stage.AnyLength)
	p.Step("shrink", func(chunk *stage.Chunk) flow.Command {
		ph := c.photos.At(chunk)
		area := ph.small.X * ph.small.Y
		narrow := clmem.Temp[[4]byte](dev, ph.small.X*ph.full.Y)
		out := thumbnails.Resize(chunk, 4*area)

		rows := prog.Kernel("shrink_rows").Each(narrow.Len())
		columns := prog.Kernel("shrink_columns").Each(area)
		return flow.Group("",
			rows.With(pixels.At(chunk), ph.planes, ph.full.X, ph.small.X, flow.Out(narrow)),
			columns.With(narrow, ph.small.X, ph.full.Y, ph.small.Y, ph.orientation, flow.Out(out)),
		)
	})
	stage.Visit(thumbnails, "encode", c.encode, stage.Workers(c.workers))

	disarm := context.AfterFunc(interrupt, p.Stop)
	defer disarm()
	stats, err := p.Run(c.Context(context.Background()))
	if err != nil {
		return err
	}
	wanted := english.Plural(len(files), "thumbnail", "")
	if stats.Chunks < int64(len(files)) {
		return fmt.Errorf("made only %s of %s in %s", humanize.Comma(stats.Chunks), wanted, c.out)
	}
	c.log.Printf("made %s in %s", wanted, c.out)
	return nil
}

// skip reports a photo that has failed, and lets the others go on.
func (c *command) skip(chunk *stage.Chunk, err error) error {
	cause := cmp.Or(errors.Unwrap(err), err) // without the stage and the chunk, which mean nothing to the user
	c.log.Printf("skipped %q: %v", c.photos.At(chunk).name, cause)
	return nil
}
