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

// styleOf pairs the colours with other marks once each has been used.
func styleOf(i int) seriesStyle {
	n := len(seriesStyles)
	style := seriesStyles[(i+i/n)%n]
	style.colour = seriesStyles[i%n].colour
	return style
}

// A chart is lines over evenly spaced labels. Its y axis starts at 0.
type chart struct {
	labels []string
	lines  []line
	unit   string
}

// A point is a figure and the ends of its spread.
type point struct{ value, low, high float64 }

// A line is points, each with a bar for its spread.
type line struct {
	plotter.XYs
	plotter.YErrors
}

func (l *line) add(x int, p point) {
	l.XYs = append(l.XYs, plotter.XY{X: float64(x), Y: p.value})
	l.YErrors = append(l.YErrors, struct{ Low, High float64 }{p.value - p.low, p.high - p.value})
}

func (l line) drawOn(p *plot.Plot, style seriesStyle) error {
	stroke, marks, err := plotter.NewLinePoints(l)
	if err != nil {
		return err
	}
	bars, err := plotter.NewYErrorBars(l)
	if err != nil {
		return err
	}
	stroke.Color, stroke.Width = style.colour, 1.4
	marks.Color, marks.Shape, marks.Radius = style.colour, style.glyph, 2.6
	bars.Color, bars.Width, bars.CapWidth = style.colour, 0.7, 5
	p.Add(bars, stroke, marks)
	return nil
}

// svg draws c, with its size in points, for inlining in HTML. The page's style
// sheet colours the text.
func (c chart) svg(width, height vg.Length) (template.HTML, error) {
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.NRGBA{0x80, 0x88, 0x90, 0x40}
	p.Add(grid)
	for i, l := range c.lines {
		if l.Len() == 0 {
			continue
		}
		if err := l.drawOn(p, styleOf(i)); err != nil {
			return "", err
		}
	}

	const mostLabels = 5
	every := (len(c.labels) + mostLabels - 1) / mostLabels
	var ticks plot.ConstantTicks
	for x, label := range c.labels {
		if (len(c.labels)-1-x)%every != 0 {
			label = ""
		}
		ticks = append(ticks, plot.Tick{Value: float64(x), Label: label})
	}
	top := 1.05 * p.Y.Max
	p.X.Tick.Marker, p.X.Min, p.X.Max = ticks, -0.3, float64(len(c.labels))-0.7
	p.Y.Tick.Marker, p.Y.Min, p.Y.Max = roundTicks(top), 0, top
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
