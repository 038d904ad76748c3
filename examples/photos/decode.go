package main

import (
	"context"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/bep/imagemeta"
	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/stage"
)

// decode returns a photo's pixels, in dst if they fit.
func (c *command) decode(_ context.Context, chunk *stage.Chunk, file os.DirEntry, dst []byte) ([]byte, error) {
	ph := c.photos.At(chunk)
	ph.name = file.Name()
	f, err := os.Open(filepath.Join(c.in, ph.name))
	if err != nil {
		return nil, err
	}
	defer f.Close()

	if err := c.checkDimensions(fromStart(f)); err != nil {
		return nil, err
	}
	img, err := jpeg.Decode(fromStart(f))
	if err != nil {
		return nil, err
	}
	ph.orientation = readOrientation(f)
	ph.full = img.Bounds().Size()
	ph.small = fit(ph.full, c.size)

	ycc, ok := img.(*image.YCbCr) // nearly all photos, which as RGBA would be up to 2.7 times as large
	if !ok {
		return asRGBA(dst, img), nil
	}
	ph.planes = [4]uint32{uint32(ycc.YStride), uint32(len(ycc.Y)), uint32(ycc.CStride), uint32(len(ycc.Cb))}
	return asPlanes(dst, ycc), nil
}

// fromStart reads the file without moving its offset.
func fromStart(f *os.File) io.Reader { return io.NewSectionReader(f, 0, math.MaxInt64) }

// checkDimensions reads only the header, since the decoder allocates whatever that asks for.
func (c *command) checkDimensions(r io.Reader) error {
	header, err := jpeg.DecodeConfig(r)
	if err != nil {
		return err
	}
	pixels := int64(header.Width) * int64(header.Height)
	if pixels < 1 || pixels > int64(c.megapixels)*1e6 {
		limit := english.Plural(c.megapixels, "megapixel", "")
		return fmt.Errorf("it claims to be %d by %d pixels, and -max is %s", header.Width, header.Height, limit)
	}
	return nil
}

// readOrientation returns 0 if the EXIF data is missing or damaged, and the photo then stays as it is stored.
func readOrientation(r io.ReadSeeker) uint16 {
	var tags imagemeta.Tags
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           r,
		ImageFormat: imagemeta.JPEG,
		Sources:     imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error {
			tags.Add(tag)
			return nil
		},
	})
	orientation, _ := tags.EXIF()["Orientation"].Value.(uint16)
	return orientation
}

// fit shrinks a size until neither side is longer than limit.
func fit(size image.Point, limit int) image.Point {
	scale := float64(limit) / float64(max(size.X, size.Y, limit))
	width := int(float64(size.X)*scale + 0.5)
	height := int(float64(size.Y)*scale + 0.5)
	return image.Pt(max(width, 1), max(height, 1))
}

func asPlanes(dst []byte, img *image.YCbCr) []byte {
	dst = slices.Grow(dst, len(img.Y)+len(img.Cb)+len(img.Cr))
	dst = append(dst, img.Y...)
	dst = append(dst, img.Cb...)
	return append(dst, img.Cr...)
}

func asRGBA(dst []byte, img image.Image) []byte {
	bounds := img.Bounds()
	size := 4 * bounds.Dx() * bounds.Dy()
	dst = slices.Grow(dst, size)
	rgba := &image.RGBA{Pix: dst[:size], Stride: 4 * bounds.Dx(), Rect: bounds}
	draw.Draw(rgba, bounds, img, image.Point{}, draw.Src)
	return rgba.Pix
}
