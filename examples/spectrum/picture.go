package main

import (
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/clflow/clflow/examples/internal/heat"
)

// These are in pixels.
const (
	leastWidth, leastHeight = 512, 128
	leftMargin, margin      = 80, 24
	tickLength              = 4
)

// writePNG gives each level at least a pixel, so that no narrow signal is lost. Time runs down.
func (w *waterfall) writePNG(out io.Writer) error {
	across := (leastWidth + w.bins - 1) / w.bins
	down := (leastHeight + w.rows() - 1) / w.rows()
	area := image.Rect(0, 0, w.bins*across, w.rows()*down).Add(image.Pt(leftMargin, margin))
	picture := image.NewRGBA(image.Rect(0, 0, area.Max.X+2*margin, area.Max.Y+margin))
	draw.Draw(picture, picture.Bounds(), image.White, image.Point{}, draw.Src)

	low, high := w.scale()
	for y := range area.Dy() {
		for x := range area.Dx() {
			level := w.levels[y/down*w.bins+x/across]
			picture.SetRGBA(area.Min.X+x, area.Min.Y+y, heat.Colour(max(level-low, 0)/(high-low)))
		}
	}

	hertzPerPixel := w.rate / float64(area.Dx())
	for x, hertz := range ticks(w.frequency(0)-hertzPerPixel*float64(across)/2, hertzPerPixel, area.Dx(), 110) {
		fill(picture, image.Rect(0, -tickLength, 1, 0).Add(image.Pt(area.Min.X+x, area.Min.Y)))
		label(picture, area.Min.X+x, area.Min.Y-2*tickLength, 0.5, withUnit(hertz, "Hz"))
	}
	for y, seconds := range ticks(0, w.rowTime/float64(down), area.Dy(), 50) {
		fill(picture, image.Rect(-tickLength, 0, 0, 1).Add(image.Pt(area.Min.X, area.Min.Y+y)))
		label(picture, area.Min.X-2*tickLength, area.Min.Y+y+tickLength, 1, fmt.Sprintf("%.6g s", seconds))
	}
	label(picture, area.Min.X, area.Max.Y+margin-2*tickLength, 0, fmt.Sprintf("Dark is %.1f dB and light is %.1f dB", low, high))
	return png.Encode(out, picture)
}

// scale returns the levels of the darkest and the lightest colour. Most of a band is noise, so that is dark.
func (w *waterfall) scale() (low, high float32) {
	sorted := slices.Clone(w.levels)
	slices.Sort(sorted)
	high = sorted[len(sorted)-1]
	low = max(sorted[len(sorted)/20], high-120)
	return min(low, high-1), high
}

// ticks yields the pixels along an axis that have round values, at least so many pixels apart, and those values.
func ticks(first, perPixel float64, pixels, apart int) iter.Seq2[int, float64] {
	least := perPixel * float64(apart)
	decade := math.Pow(10, math.Floor(math.Log10(least)))
	steps := []float64{decade, 2 * decade, 5 * decade, 10 * decade}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return step >= least })]
	return func(yield func(int, float64) bool) {
		for k := math.Ceil(first / step); ; k++ {
			pixel := int((k*step - first) / perPixel)
			if pixel >= pixels || !yield(pixel, k*step) {
				return
			}
		}
	}
}

func withUnit(value float64, unit string) string {
	scaled, prefix := humanize.ComputeSI(value)
	return fmt.Sprintf("%.10g %s%s", scaled, prefix, unit)
}

func fill(picture draw.Image, r image.Rectangle) {
	draw.Draw(picture, r, image.Black, image.Point{}, draw.Src)
}

// label writes text on the line y, with a share of it to the left of x.
func label(picture draw.Image, x, y int, share float64, text string) {
	pen := font.Drawer{Dst: picture, Src: image.Black, Face: basicfont.Face7x13}
	width := pen.MeasureString(text).Round()
	pen.Dot = fixed.P(x-int(share*float64(width)), y)
	pen.DrawString(text)
}
