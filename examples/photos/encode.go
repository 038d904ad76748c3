package main

import (
	"bytes"
	"context"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// encode writes a photo's thumbnail, from the RGBA pixels that the device made.
func (c *command) encode(_ context.Context, chunk *stage.Chunk, pixels []byte) error {
	ph := c.photos.At(chunk)
	original, err := os.Stat(filepath.Join(c.in, ph.name))
	if err != nil {
		return err
	}
	path := filepath.Join(c.out, ph.name)
	if err := cli.CheckOutputs(original, path); err != nil {
		return err
	}

	width, height := ph.small.X, ph.small.Y
	if ph.orientation >= 5 && ph.orientation <= 8 {
		width, height = height, width
	}
	img := &image.RGBA{Pix: pixels, Stride: 4 * width, Rect: image.Rect(0, 0, width, height)}
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, img, &jpeg.Options{Quality: 85}); err != nil {
		return err
	}
	return writeThumbnail(path, encoded.Bytes())
}
