package main

import (
	"image"
	"slices"

	"github.com/clflow/clflow/examples/internal/heat"
)

// minPicture is the least width of a heat map. A smaller grid's points are drawn as squares.
const minPicture = 512

// heatMap draws n rows of n values, with y upwards, from the lowest value to the highest.
func heatMap(n int, values []float32) *image.RGBA {
	low := slices.Min(values)
	span := max(slices.Max(values)-low, 1e-30)
	zoom := (minPicture + n - 1) / n
	picture := image.NewRGBA(image.Rect(0, 0, n*zoom, n*zoom))
	for y := range n * zoom {
		for x := range n * zoom {
			row := n - 1 - y/zoom
			value := values[row*n+x/zoom]
			picture.SetRGBA(x, y, heat.Colour((value-low)/span))
		}
	}
	return picture
}
