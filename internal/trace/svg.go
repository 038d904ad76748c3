package trace

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"time"
)

// The picture has a background of its own, because it cannot know the page's.
// Colours are attributes, for viewers without CSS; the dark scheme overrides
// them. Selectors are scoped, so that the picture can be inlined in HTML.
const svgStyle = `<style>@media (prefers-color-scheme:dark){` +
	`.clflow-timeline{fill:#e6edf3}.clflow-timeline .page{fill:#0d1117;stroke:#3d444d}` +
	`.clflow-timeline .lane{fill:#1b222c}.clflow-timeline .grid{stroke:#30363d}` +
	`.clflow-timeline .note{fill:#9da7b3}.clflow-timeline .arrow{stroke:#e6edf3}}</style>`

// Lane colours stand out on both backgrounds, and white text stands out on them.
var laneColours = []string{"#6c7889", "#0f8578", "#b8620e", "#2f74d0", "#8a5cd6", "#45852d", "#b5478f"}

const (
	failedColour = "#d92d3a"
	note         = `class="note" fill="#59636e"`

	// With more arrows than this, they would hide the spans.
	maxArrows = 48
)

// WriteSVG draws spans as a timeline with a lane for each queue and host stage.
// Spans that overlap in a lane are stacked. Spans too narrow to draw become
// shading, so the picture's size depends on the lanes and not on the spans.
func WriteSVG(w io.Writer, spans []Span) error {
	p := painter{bufio.NewWriter(w), newTimeline(spans)}
	height := p.bottom + 28
	p.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="clflow-timeline" role="img" width="%d" height="%g" `+
		`viewBox="0 0 %[1]d %[2]g" font-family="system-ui,Helvetica,Arial,sans-serif" font-size="12" fill="#1f2328">`,
		pageWidth, height)
	p.printf(`<title>Timeline</title>%s`, svgStyle)
	p.printf(`<rect class="page" x=".5" y=".5" width="%d" height="%g" rx="6" fill="#fff" stroke="#d1d9e0"/>`, pageWidth-1, height-1)
	if len(spans) > 0 {
		p.axis()
	}
	for _, l := range p.lanes {
		p.lane(l, laneColours[l.family%len(laneColours)])
	}
	p.printf(`<text x="%d" y="%g" font-size="11" %s>%s</text>`, margin, height-11, note, p.caption(spans, p.arrows()))
	p.printf(`</svg>`)
	return p.out.Flush()
}

type painter struct {
	out *bufio.Writer // keeps the first error for Flush
	*timeline
}

func (p painter) printf(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

func (p painter) axis() {
	step := p.tickStep()
	for i := range int(p.span/step) + 1 {
		at := time.Duration(i) * step
		x := p.x(p.origin + at)
		p.printf(`<text x="%.1f" y="21" text-anchor="middle" font-size="11" %s>%s</text>`, x, note, formatTime(at, p.span))
		p.printf(`<path class="grid" d="M%.1f 26V%g" stroke="#e4e8ec"/>`, x, p.bottom)
	}
	p.marginNote(busyRight, axisHeight+titleHeight-8, "busy")
	p.marginNote(pageWidth-margin, axisHeight+titleHeight-8, "hidden")
}

func (p painter) marginNote(right int, y float64, text string) {
	p.printf(`<text x="%d" y="%g" text-anchor="end" font-size="11" %s>%s</text>`, right, y, note, text)
}

// figures gives Busy as a share of the timeline, and Hidden as a share of Busy.
func (p painter) figures(work *Lane, y float64) {
	if work == nil {
		p.marginNote(busyRight, y, "waits")
		return
	}
	about := ""
	if work.Estimated {
		about = "~"
	}
	const figure = `<text x="%d" y="%g" text-anchor="end">%s%.0f%%<title>%s</title></text>`
	p.printf(figure, busyRight, y, "", 100*p.share(work.Busy), "busy for "+formatTime(work.Busy, work.Busy))
	if work.Busy > 0 {
		hint := formatTime(work.Hidden, work.Hidden) + " of that while another lane was busy"
		p.printf(figure, pageWidth-margin, y, about, 100*float64(work.Hidden)/float64(work.Busy), hint)
	}
}

func (p painter) lane(l *lane, colour string) {
	if l.opensGroup {
		p.printf(`<text x="%d" y="%g" font-weight="600">%s</text>`, margin, l.y-8, fit(deviceTitle(l.device), plotWidth))
	}
	baseline := l.y + 15
	p.printf(`<text x="%d" y="%g">%s<title>%s</title></text>`, margin+8, baseline, fit(l.lane, plotLeft-margin-12), xmlText(l.lane))
	if l.atOnce > 1 {
		count := fmt.Sprint(l.atOnce)
		if l.atOnce == maxRows {
			count += "+"
		}
		p.printf(`<text x="%d" y="%g" font-size="11" %s>%s at once</text>`, margin+8, baseline+16, note, count)
	}
	p.figures(l.work, baseline)
	p.printf(`<rect class="lane" x="%d" y="%g" width="%d" height="%g" fill="#dfe5eb" fill-opacity=".45"/>`,
		plotLeft, l.y, plotWidth, l.height())
	p.printf(`<g fill="%s" font-size="11">`, colour)
	for i, row := range l.rows {
		p.row(row, l.rowY(i), l.rowHeight-1)
	}
	p.printf(`</g>`)
}

func (p painter) row(spans []*Span, y, height float64) {
	var narrow []*Span
	covered := p.origin
	for _, s := range spans {
		// Only where a lane has more rows than are drawn can a bar be covered.
		if p.x(s.end())-p.x(max(s.Start, covered)) < minBarWidth {
			narrow = append(narrow, s)
			continue
		}
		covered = s.end()
		p.bar(s, y, height)
	}
	if len(narrow) == 0 {
		return
	}
	if len(narrow) <= plotWidth/10 {
		for _, s := range narrow {
			p.bar(s, y, height)
		}
		return
	}
	for _, run := range p.shades(narrow) {
		paint := fmt.Sprintf(`opacity="%.2g"`, 0.15+0.85*float64(run.level)/shadeLevels)
		if run.failed {
			paint = `fill="` + failedColour + `"`
		}
		p.printf(`<rect x="%d" y="%g" width="%d" height="%g" %s/>`, plotLeft+run.column, y, run.width, height, paint)
	}
}

func (p painter) bar(s *Span, y, height float64) {
	x := p.x(s.Start)
	width := max(p.x(s.end())-x-0.6, 1) // the gap tells neighbours apart
	paint := ""
	if s.Err != "" {
		paint = ` fill="` + failedColour + `"`
	}
	if s.Estimated {
		paint += ` stroke="#fff" stroke-dasharray="3 2"`
	}
	p.printf(`<rect x="%.1f" y="%g" width="%.1f" height="%g" rx="2"%s><title>%s</title></rect>`, x, y, width, height, paint, tooltip(s))
	if label := barLabel(s.Name, width-6); label != "" && height >= 14 {
		p.printf(`<text x="%.1f" y="%g" fill="#fff" pointer-events="none">%s</text>`, x+4, y+height/2+4, label)
	}
}

// barLabel prefers "12" to "chun…": a final number is what tells a bar from its
// neighbours.
func barLabel(name string, width float64) string {
	label := fit(name, width)
	if stem := withoutNumber(name); stem != name && label != xmlText(name) {
		return fit(name[len(stem)+1:], width)
	}
	return label
}

func tooltip(s *Span) string {
	lines := []string{xmlText(s.Name), formatTime(s.duration(), s.duration())}
	if s.Estimated {
		lines[1] += " (estimated)"
	}
	if s.Bytes > 0 {
		lines[1] += fmt.Sprintf(", %d bytes", s.Bytes)
	}
	if s.Job != 0 {
		lines[1] += fmt.Sprintf(", job %d", s.Job)
	}
	if s.Err != "" {
		lines = append(lines, "failed: "+xmlText(s.Err))
	}
	return strings.Join(lines, "&#10;")
}

// arrows joins spans to the predecessors in other rows, if there are few, and
// reports whether it drew any. Within a row, order says enough.
func (p painter) arrows() bool {
	type place struct {
		end time.Duration
		y   float64
	}
	places := map[int64]place{}
	p.eachSpan(func(s *Span, y float64) { places[s.ID] = place{s.end(), y} })
	var paths []string
	p.eachSpan(func(s *Span, y float64) {
		for _, id := range s.WaitsFor {
			if from, ok := places[id]; ok && from.y != y && len(paths) <= maxArrows {
				x0, x1 := p.x(from.end), p.x(s.Start)
				arrow := fmt.Sprintf("M%.1f %gC%.1f %[2]g %.1[4]f %g %.1f %[5]gm-4-3 4 3-4 3", x0-1, from.y, x0+14, x1-14, y, x1)
				paths = append(paths, arrow)
			}
		}
	})
	if len(paths) == 0 || len(paths) > maxArrows {
		return false
	}
	p.printf(`<path class="arrow" d="%s" fill="none" stroke="#1f2328" opacity=".6" pointer-events="none"/>`, strings.Join(paths, ""))
	return true
}

// eachSpan visits every span, with the middle of its row.
func (p painter) eachSpan(visit func(s *Span, y float64)) {
	for _, l := range p.lanes {
		for i, row := range l.rows {
			for _, s := range row {
				visit(s, l.rowY(i)+l.rowHeight/2)
			}
		}
	}
}

func (p painter) caption(spans []Span, arrows bool) string {
	if len(spans) == 0 {
		return "Nothing was traced."
	}
	count := fmt.Sprintf("%d spans", len(spans))
	if len(spans) == 1 {
		count = "1 span"
	}
	text := fmt.Sprintf("%s in %s.", count, formatTime(p.span, p.span))
	if arrows {
		text += " Arrows: derived dependencies."
	}
	if slices.ContainsFunc(spans, func(s Span) bool { return s.Err != "" }) {
		text += " Red: failed."
	}
	if slices.ContainsFunc(spans, func(s Span) bool { return s.Estimated }) {
		text += " Dashed: times estimated on the host, as the device gave none."
	}
	return text
}

func xmlText(s string) string { return html.EscapeString(visible(s)) }

// fit shortens s to about width pixels, and escapes it. It returns "" if too
// little would be left to read.
func fit(s string, width float64) string {
	const ellipsis, fewest = 11, 4
	runes := []rune(visible(s))
	used, fitting := 0.0, 0
	for i, r := range runes {
		used += glyphWidth(r)
		if used <= width-ellipsis {
			fitting = i + 1
		}
	}
	switch {
	case used <= width:
		return html.EscapeString(string(runes))
	case fitting < fewest:
		return ""
	}
	return html.EscapeString(string(runes[:fitting])) + "…"
}

// glyphWidth errs on the wide side, since the viewer picks the font.
func glyphWidth(r rune) float64 {
	switch {
	case r >= 0x1100 || strings.ContainsRune("mwMW@%", r):
		return 11
	case strings.ContainsRune(" ijlft.,:;'|()[]", r):
		return 4.2
	case r >= 'A' && r <= 'Z':
		return 8
	}
	return 6.9
}
