package main

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/clflow/clflow/bench/internal/work"
)

//go:embed report.html
var reportHTML string

var reportTemplate = template.Must(template.New("report").Parse(reportHTML))

type page struct {
	*results
	Timeline        template.HTML
	TimelineCaption string
	Sections        []section
}

type section struct {
	table
	Legend  []legendEntry
	Figures []figure
}

type legendEntry struct {
	seriesStyle
	Name string
}

type figure struct {
	Caption string
	SVG     template.HTML
}

func (s *section) addSeries(name string) {
	s.Legend = append(s.Legend, legendEntry{seriesStyles[len(s.Legend)], name})
}

// writeReport writes a page that needs no script and no other file.
func (r *results) writeReport(w io.Writer) error {
	var timeline strings.Builder
	if err := r.writeTimeline(&timeline); err != nil {
		return err
	}
	p := page{
		results:  r,
		Timeline: template.HTML(timeline.String()), // WriteSVG escapes the names in it
		TimelineCaption: fmt.Sprintf("Chunks of %s at depth %d, with source and sink limited to %g GB/s and the kernel slowed down to match.",
			formatBytes(r.timelineSetting.Chunk), r.timelineSetting.Depth, r.timelineSetting.Rate),
	}
	for _, s := range r.Streams {
		sec, err := s.section(r.Device)
		if err != nil {
			return err
		}
		p.Sections = append(p.Sections, sec)
	}
	transfers, err := r.transferSection()
	if err != nil {
		return err
	}
	p.Sections = append(p.Sections, transfers, section{table: r.costTable()})
	return reportTemplate.Execute(w, p)
}

// transferSection has a plot for each direction, all to one scale.
func (r *results) transferSection() (section, error) {
	sec := section{table: r.transferTable()}
	var labels []string
	for i, row := range sec.Rows {
		if (len(sec.Rows)-i)%2 == 0 { // there is room for every other one
			labels = append(labels, "")
		} else {
			labels = append(labels, row[0])
		}
	}
	type line struct {
		direction work.Direction
		memory    work.Memory
	}
	rates, top := map[line][]float64{}, 0.0
	for _, t := range r.Transfers {
		if !t.ZeroCopy {
			key := line{t.Direction, t.Memory}
			rates[key], top = append(rates[key], t.Rate), max(top, t.Rate)
		}
	}
	plotted := slices.DeleteFunc(slices.Clone(memories), func(m work.Memory) bool { return rates[line{work.Upload, m}] == nil })
	for _, memory := range plotted {
		sec.addSeries(string(memory))
	}
	for i, direction := range directions {
		c := chart{labels: labels, unit: "GB/s", top: 1.05 * top}
		for _, memory := range plotted {
			c.series = append(c.series, rates[line{direction, memory}])
		}
		svg, err := c.svg(236, 180)
		if err != nil {
			return sec, err
		}
		sec.Figures = append(sec.Figures, figure{[]string{"Upload", "Download", "Both at once"}[i], svg})
	}
	return sec, nil
}

func (s sweep) section(d device) (section, error) {
	sec := section{table: s.table(d)}
	labels := sec.Header[2:]
	rates, shares := chart{labels: labels, unit: "GB/s"}, chart{labels: labels, unit: "%", top: 105}
	for _, c := range s.Chunks {
		sec.addSeries(formatBytes(c.Bytes) + " chunks")
		var rate, share []float64
		for _, run := range c.Depths {
			rate, share = append(rate, run.Rate), append(share, 100*run.Share)
		}
		rates.series, rates.top = append(rates.series, rate), max(rates.top, 1.05*slices.Max(rate))
		shares.series, shares.top = append(shares.series, share), max(shares.top, 1.05*slices.Max(share))
	}
	for i, c := range []chart{rates, shares} {
		svg, err := c.svg(356, 180)
		if err != nil {
			return sec, err
		}
		sec.Figures = append(sec.Figures, figure{[]string{"Throughput", "Share of the slowest stage's rate"}[i], svg})
	}
	return sec, nil
}
