package main

import (
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/clflow/clflow/examples/internal/cli"
)

// writeDemo makes up photos of several shapes.
func writeDemo(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, size := range demoSizes {
		path := filepath.Join(folder, fmt.Sprintf("rings-%dx%d.jpg", size.X, size.Y))
		encode := func(w io.Writer) error { return jpeg.Encode(w, rings(size), nil) }
		if err := cli.WriteFile(path, encode); err != nil {
			return err
		}
	}
	return nil
}

var demoSizes = []image.Point{{1600, 1200}, {900, 1600}, {2400, 400}, {640, 480}, {100, 100}}

// rings draws ever finer rings on a wash of colour. Careless scaling would show rings that are not there.
func rings(size image.Point) *image.RGBA {
	img := image.NewRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		for x := range size.X {
			dx, dy := float64(x-size.X/2), float64(y-size.Y/2)
			ring := 127 + 127*math.Cos((dx*dx+dy*dy)/float64(2*(size.X+size.Y)))
			red := 255 * x / size.X
			blue := 255 * y / size.Y
			img.SetRGBA(x, y, color.RGBA{R: uint8(red), G: uint8(ring), B: uint8(blue), A: 255})
		}
	}
	return img
}
