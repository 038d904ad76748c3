package main

import (
	"cmp"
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

// writeDemo makes up photos of several shapes, and returns the arguments that name their folder, even with an error.
func writeDemo(parent string) ([]string, error) {
	folder := filepath.Join(parent, "originals")
	err := os.MkdirAll(folder, 0o777)
	for _, size := range demoSizes {
		path := filepath.Join(folder, fmt.Sprintf("rings-%dx%d.jpg", size.X, size.Y))
		err = cmp.Or(err, cli.WriteFile(path, func(w io.Writer) error { return jpeg.Encode(w, rings(size), nil) }))
	}
	return []string{folder}, err
}

var demoSizes = []image.Point{{1600, 1200}, {900, 1600}, {2400, 400}, {640, 480}, {100, 100}}

// rings draws ever finer rings on a wash of colour. Careless scaling would show rings that are not there.
func rings(size image.Point) *image.RGBA {
	img := image.NewRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		for x := range size.X {
			dx, dy := float64(x-size.X/2), float64(y-size.Y/2)
			ring := 127 + 127*math.Cos((dx*dx+dy*dy)/float64(2*(size.X+size.Y)))
			img.SetRGBA(x, y, color.RGBA{uint8(255 * x / size.X), uint8(ring), uint8(255 * y / size.Y), 255})
		}
	}
	return img
}
