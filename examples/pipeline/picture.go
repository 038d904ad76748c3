package main

import (
	"context"
	"encoding/binary"
	"image"
	"image/color"
	"image/png"
	"io"
	"math/bits"
	"slices"
	"strings"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/stage"
)

// A picture shows one frame before and after the filters, side by side.
type picture struct {
	path          string // empty if no picture is wanted
	header        y4m.Header
	filters       []string
	before, after []byte
}

// watch adds a sink to each end of the pipeline.
func (p *picture) watch(before, after *stage.Stream[byte]) {
	if p.path != "" {
		keepFrames(before, &p.before)
		keepFrames(after, &p.after)
	}
}

// keepFrames keeps frames 1, 2, 4, 8 and so on. Videos often open on black and a stream's length is
// not known, but the last of these is always from the second half.
func keepFrames(s *stage.Stream[byte], kept *[]byte) {
	stage.ToFunc(s, func(_ context.Context, c *stage.Chunk, frame []byte) error {
		if bits.OnesCount64(uint64(c.Seq()+1)) == 1 {
			*kept = append((*kept)[:0], frame...)
		}
		return nil
	})
}

// write writes the picture, unless there was no frame.
func (p *picture) write() error {
	if p.before == nil || p.after == nil {
		return nil
	}
	width, height := p.header.Width, p.header.Height
	colour := len(p.header.Planes) > 1
	edges := slices.Contains(p.filters, "sobel") // the edges of a chroma plane are not a colour
	img := image.NewRGBA(image.Rect(0, 0, 2*width, height))
	fullRange := !colour || strings.Contains(p.header.Line, "XCOLORRANGE=FULL")
	for y := range height {
		for x := range width {
			img.SetRGBA(x, y, p.pixel(p.before, x, y, colour, fullRange))
			img.SetRGBA(width+x, y, p.pixel(p.after, x, y, colour && !edges, fullRange || edges))
		}
	}
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	return cli.WriteFile(p.path, func(w io.Writer) error { return encoder.Encode(w, img) })
}

// pixel takes the colours for BT.601's, since Y4M does not say.
func (p *picture) pixel(frame []byte, x, y int, colour, fullRange bool) color.RGBA {
	luma, cb, cr := p.sample(frame, 0, x, y), 128, 128
	if colour {
		cb, cr = p.sample(frame, 1, x, y), p.sample(frame, 2, x, y)
	}
	if !fullRange {
		luma = (luma - 16) * 255 / 219
		cb = (cb-128)*255/224 + 128
		cr = (cr-128)*255/224 + 128
	}
	r, g, b := color.YCbCrToRGB(toByte(luma), toByte(cb), toByte(cr))
	return color.RGBA{r, g, b, 255}
}

// sample returns the top 8 bits of the sample that covers a pixel.
func (p *picture) sample(frame []byte, plane, x, y int) int {
	h, pl := p.header, p.header.Planes[plane]
	row := y * pl.Height / h.Height
	column := x * pl.Width / h.Width
	i := pl.Offset + row*pl.Width + column
	if h.Bits == 8 {
		return int(frame[i])
	}
	return int(binary.LittleEndian.Uint16(frame[2*i:]) >> (h.Bits - 8))
}

func toByte(n int) uint8 { return uint8(min(max(n, 0), 255)) }
