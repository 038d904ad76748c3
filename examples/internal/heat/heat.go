// Package heat has the colours of the examples' pictures.
package heat

import "image/color"

// ramp runs from cold to hot, and gets steadily lighter so that it also reads in grey.
var ramp = [][3]float32{{10, 8, 40}, {80, 20, 110}, {185, 50, 90}, {245, 135, 30}, {255, 250, 190}}

// Colour returns the colour of a level from 0 to 1.
func Colour(level float32) color.RGBA {
	position := level * float32(len(ramp)-1)
	i := min(int(position), len(ramp)-2)
	from, to := ramp[i], ramp[i+1]
	share := position - float32(i)
	mix := func(c int) uint8 { return uint8(from[c] + (to[c]-from[c])*share + 0.5) }
	return color.RGBA{R: mix(0), G: mix(1), B: mix(2), A: 255}
}
