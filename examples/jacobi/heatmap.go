package main

import (
	"image"
	"image/color"
	"slices"
)

// minPicture is the least width of a heat map. A smaller grid's points are drawn as squares.
const minPicture = 512

// ramp runs from cold to hot, and gets steadily lighter so that it also reads in grey.
var ramp = [][3]float32{{10, 8, 40}, {80, 20, 110}, {185, 50, 90}, {245, 135, 30}, {255, 250, 190}}

// heatMap draws n rows of n values, with y upwards, from the lowest value to the highest.
func heatMap(n int, values []float32) *image.RGBA {
	low, high := slices.Min(values), slices.Max(values)
	zoom := (minPicture + n - 1) / n
	picture := image.NewRGBA(image.Rect(0, 0, n*zoom, n*zoom))
	for y := range n * zoom {
		for x := range n * zoom {
			picture.SetRGBA(x, y, heat((values[(n-1-y/zoom)*n+x/zoom]-low)/max(high-low, 1e-30)))
		}
	}
	return picture
}

// heat returns the colour of a level from 0 to 1.
func heat(level float32) color.RGBA {
	position := level * float32(len(ramp)-1)
	i := min(int(position), len(ramp)-2)
	mix := func(c int) uint8 { return uint8(ramp[i][c] + (ramp[i+1][c]-ramp[i][c])*(position-float32(i)) + 0.5) }
	return color.RGBA{R: mix(0), G: mix(1), B: mix(2), A: 255}
}
