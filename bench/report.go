package main

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"
)

//go:embed report.html
var reportHTML string

var reportTemplate = template.Must(template.New("report").Parse(reportHTML))

type page struct {
	*results
	Key, Warning string
	Sections     []section
}

// writeReport writes a page that needs no script and no other file.
func (r *results) writeReport(w io.Writer) error {
	return reportTemplate.Execute(w, page{r, r.key(), r.warning(), r.sections()})
}

// Picture is the timeline, for the section that has one.
func (s section) Picture() (template.HTML, error) {
	if s.timeline == nil {
		return "", nil
	}
	var svg strings.Builder
	err := s.timeline.WriteSVG(&svg)
	return template.HTML(svg.String()), err // WriteSVG escapes the names in it
}

// Plot draws t with a line for each column. It is empty if there is nothing to draw.
func (t *table) Plot() (template.HTML, error) {
	c := chart{unit: t.Unit}
	for _, r := range t.Rows {
		c.labels = append(c.labels, r.Label)
	}
	for column := range t.Columns {
		c.lines = append(c.lines, t.line(column))
	}
	if !slices.ContainsFunc(c.lines, func(l line) bool { return l.Len() > 0 }) {
		return "", nil
	}
	return c.svg(250, 170)
}

// Style is that of a column's line, or nil if it has none.
func (t *table) Style(column int) *seriesStyle {
	if t.line(column).Len() == 0 {
		return nil
	}
	return new(styleOf(column))
}

func (t *table) line(column int) (l line) {
	for x, r := range t.Rows {
		if p := r.Cells[column].point; p != nil && t.Unit != "" {
			l.add(x, *p)
		}
	}
	return l
}
