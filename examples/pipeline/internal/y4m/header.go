package y4m

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// A Header describes every frame of a stream.
type Header struct {
	Line          string // as it was read, with its newline
	Width, Height int
	Chroma        string  // the C tag, or what stands in for it
	Bits          int     // of a sample; above 8, a sample is two bytes, low byte first
	Planes        []Plane // Y; then Cb and Cr, unless mono; then alpha, if any
}

// A Plane is a rectangle of samples in a frame, row after row with no padding.
type Plane struct {
	Width, Height int
	Offset        int // in samples, from the start of the frame
}

// SampleSize returns the number of bytes in a sample.
func (h Header) SampleSize() int { return (h.Bits + 7) / 8 }

// FrameSize returns the number of bytes in a frame, without its FRAME line.
func (h Header) FrameSize() int {
	samples := 0
	for _, p := range h.Planes {
		samples += p.Width * p.Height
	}
	return samples * h.SampleSize()
}

// A format is what a C tag stands for.
type format struct {
	planes       int
	across, down int // luma samples for each chroma sample
	bits         int
}

var formats = knownFormats()

func knownFormats() map[string]format {
	known := map[string]format{
		"420jpeg":  {3, 2, 2, 8},
		"420mpeg2": {3, 2, 2, 8},
		"420paldv": {3, 2, 2, 8},
		"420":      {3, 2, 2, 8},
		"411":      {3, 4, 1, 8},
		"422":      {3, 2, 1, 8},
		"444":      {3, 1, 1, 8},
		"444alpha": {4, 1, 1, 8},
		"mono":     {1, 1, 1, 8},
	}
	for _, prefix := range []string{"420p", "422p", "444p", "mono"} {
		deep := known[strings.TrimSuffix(prefix, "p")]
		for bits := 9; bits <= 16; bits++ {
			deep.bits = bits
			known[prefix+strconv.Itoa(bits)] = deep
		}
	}
	return known
}

// parseHeader reads the tags that decide where the samples are, and leaves the rest alone.
func parseHeader(line string) (Header, error) {
	h := Header{Line: line}
	var width, height, chroma, oldChroma string
	for _, tag := range strings.Fields(line)[1:] {
		switch tag[0] {
		case 'W':
			width = tag
		case 'H':
			height = tag
		case 'C':
			chroma = tag
		case 'X':
			// mjpegtools named the format like this before there was a C tag.
			if name, ok := strings.CutPrefix(tag, "XYSCSS="); ok {
				oldChroma = "C" + strings.ToLower(name)
			}
		}
	}

	var err error
	h.Width, err = parseSide("width", width)
	if err != nil {
		return Header{}, err
	}
	h.Height, err = parseSide("height", height)
	if err != nil {
		return Header{}, err
	}
	h.Chroma = cmp.Or(chroma, oldChroma, "C420jpeg")[1:]
	f, ok := formats[h.Chroma]
	if !ok {
		const known = "420, 411, 422, 444, 444alpha or mono, or a deeper one such as 420p10"
		return Header{}, fmt.Errorf("unknown colour space %.40q: want %s", h.Chroma, known)
	}
	h.Bits = f.bits
	h.Planes = f.layOut(h.Width, h.Height)
	return h, nil
}

func parseSide(name, tag string) (int, error) {
	if tag == "" {
		return 0, fmt.Errorf("the header gives no %s", name)
	}
	n, err := strconv.Atoi(tag[1:])
	if err != nil || n < 1 || n > MaxSide {
		return 0, fmt.Errorf("the %s is %.40q: want a number from 1 to %d", name, tag[1:], MaxSide)
	}
	return n, nil
}

func (f format) layOut(width, height int) []Plane {
	chromaWidth := (width + f.across - 1) / f.across
	chromaHeight := (height + f.down - 1) / f.down
	planes := []Plane{
		{Width: width, Height: height},
		{Width: chromaWidth, Height: chromaHeight},
		{Width: chromaWidth, Height: chromaHeight},
		{Width: width, Height: height},
	}[:f.planes]
	for i, before := range planes[:f.planes-1] {
		planes[i+1].Offset = before.Offset + before.Width*before.Height
	}
	return planes
}
