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
	low := slices.Min(values)
	span := max(slices.Max(values)-low, 1e-30)
	zoom := (minPicture + n - 1) / n
	picture := image.NewRGBA(image.Rect(0, 0, n*zoom, n*zoom))
	for y := range n * zoom {
		for x := range n * zoom {
			row := n - 1 - y/zoom
			value := values[row*n+x/zoom]
			picture.SetRGBA(x, y, heat((value-low)/span))
		}
	}
	return picture
}

// heat returns the colour of a level from 0 to 1.
func heat(level float32) color.RGBA {
	position := level * float32(len(ramp)-1)
	i := min(int(position), len(ramp)-2)
	from, to := ramp[i], ramp[i+1]
	share := position - float32(i)
	mix := func(c int) uint8 { return uint8(from[c] + (to[c]-from[c])*share + 0.5) }
	return color.RGBA{R: mix(0), G: mix(1), B: mix(2), A: 255}
}
