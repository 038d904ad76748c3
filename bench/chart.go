package main

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A series has a colour and a mark of its own, for readers who cannot tell the
// colours apart. The colours suit light and dark pages.
type seriesStyle struct {
	colour color.RGBA
	glyph  draw.GlyphDrawer
	Mark   string
}

var seriesStyles = []seriesStyle{
	{color.RGBA{0x2f, 0x74, 0xd0, 0xff}, draw.CircleGlyph{}, "●"},
	{color.RGBA{0xd9, 0x77, 0x06, 0xff}, draw.BoxGlyph{}, "■"},
	{color.RGBA{0x0f, 0x95, 0x86, 0xff}, draw.PyramidGlyph{}, "▲"},
	{color.RGBA{0xa0, 0x60, 0xe0, 0xff}, draw.RingGlyph{}, "○"},
}

// Colour is in CSS's notation.
func (s seriesStyle) Colour() string {
	return fmt.Sprintf("#%02x%02x%02x", s.colour.R, s.colour.G, s.colour.B)
}

// A chart is lines over evenly spaced labels.
type chart struct {
	labels []string // along x; may be empty strings
	series [][]float64
	unit   string
	top    float64 // of the y axis, which starts at 0
}

// svg draws c, with its size in points, for inlining in HTML. The page's style
// sheet colours the text.
func (c chart) svg(width, height vg.Length) (template.HTML, error) {
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.NRGBA{0x80, 0x88, 0x90, 0x40}
	p.Add(grid)
	for i, values := range c.series {
		points := make(plotter.XYs, len(values))
		for x, y := range values {
			points[x] = plotter.XY{X: float64(x), Y: y}
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return "", err
		}
		style := seriesStyles[i]
		line.Color, line.Width = style.colour, 1.4
		marks.Color, marks.Shape, marks.Radius = style.colour, style.glyph, 2.6
		p.Add(line, marks)
	}

	var ticks plot.ConstantTicks
	for x, label := range c.labels {
		ticks = append(ticks, plot.Tick{Value: float64(x), Label: label})
	}
	p.X.Tick.Marker, p.X.Min, p.X.Max = ticks, -0.3, float64(len(c.labels))-0.7
	p.Y.Tick.Marker, p.Y.Min, p.Y.Max = roundTicks(c.top), 0, c.top
	p.Y.Label.Text, p.Y.Label.Padding = c.unit, 5
	p.X.Tick.Label.YAlign = draw.YTop - 0.35
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		grey := color.Gray{0x88}
		axis.Color, axis.Tick.Color, axis.Padding = grey, grey, 0
		axis.Tick.Length = 4
		for _, text := range []*draw.TextStyle{&axis.Label.TextStyle, &axis.Tick.Label} {
			text.Font.Variant, text.Font.Size = "Sans", 9
		}
	}

	canvas := vgsvg.New(width, height)
	p.Draw(draw.Crop(draw.New(canvas), 2, -8, 7, -6))
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	_, element, _ := bytes.Cut(out.Bytes(), []byte("<svg"))
	return template.HTML("<svg" + string(element)), nil
}

// roundTicks are at most seven multiples of 1, 2 or 5 times a power of ten.
func roundTicks(top float64) plot.ConstantTicks {
	for power := 1e-9; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if top/step >= 7 {
				continue
			}
			var ticks plot.ConstantTicks
			for i := range int(top/step) + 1 {
				ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: fmt.Sprintf("%.6g", float64(i)*step)})
			}
			return ticks
		}
	}
}
