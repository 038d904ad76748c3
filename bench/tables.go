package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clflow/clflow/bench/internal/work"
)

// A table is a part of the results, as both the terminal and the page show it.
type table struct {
	Title  string
	Notes  []string
	Groups []string // headings over equal runs of the columns after the first
	Header []string
	Rows   [][]string
	Advice string
}

// GroupWidth is the number of columns under each of Groups.
func (t table) GroupWidth() int { return (len(t.Header) - 1) / len(t.Groups) }

func (d device) String() string {
	memory := "memory of its own"
	if d.Unified {
		memory = "memory shared with the host"
	}
	return fmt.Sprintf("%s, %s; %s, driver %s", strings.ToUpper(d.Kind), memory, d.Platform, d.Driver)
}

func (r *results) transferTable() table {
	t := table{
		Title:  "Transfers, in GB/s",
		Notes:  []string{`One transfer, from Start to Done; a kernel checked its data. "both" is the sum of two at once.`},
		Header: []string{"size"},
	}
	if r.Device.Unified {
		t.Notes = append(t.Notes,
			"Memory is unified: these are copies within host memory, not bus bandwidth.",
			"A mapping copies nothing, so it has a time for map and unmap, and no rate.")
	}
	for _, memory := range memories {
		t.Groups = append(t.Groups, string(memory))
		t.Header = append(t.Header, "up", "down", string(work.Both))
	}
	for ofSize := range slices.Chunk(r.Transfers, len(memories)*len(directions)) {
		row := []string{formatBytes(ofSize[0].Bytes)}
		for _, tr := range ofSize {
			if tr.ZeroCopy {
				row = append(row, fmt.Sprintf("%.0f µs", tr.Micros))
			} else {
				row = append(row, formatFigure(tr.Rate))
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func (s sweep) pace() string {
	if s.Limit == 0 {
		return "at the speed of memory"
	}
	return fmt.Sprintf("with source and sink limited to %g GB/s", s.Limit)
}

func (s sweep) table(d device) table {
	t := table{
		Title:  "A pipeline " + s.pace(),
		Notes:  []string{"GB/s, and the share of the rate that the slowest stage reaches alone. 100% is perfect overlap."},
		Header: []string{"chunk", "slowest stage", "serial"},
		Advice: fmt.Sprintf("Use chunks of %s and stage.Depth(%d): %s GB/s, %.1f × serial, %.0f%% of the slowest stage.",
			formatBytes(s.Best.Chunk), s.Best.Depth, formatFigure(s.Best.Rate), s.Best.Speedup, 100*s.Best.Share),
	}
	if d.Kind == "cpu" && s.Limit == 0 {
		t.Notes = append(t.Notes, "On a CPU device, the stages compete for the same cores and memory.")
	}
	for _, run := range s.Chunks[0].Depths[1:] {
		t.Header = append(t.Header, fmt.Sprint("depth ", run.Depth))
	}
	for _, c := range s.Chunks {
		row := []string{formatBytes(c.Bytes), c.Slowest.Name + " " + formatFigure(c.Slowest.Rate)}
		for _, run := range c.Depths {
			row = append(row, fmt.Sprintf("%s (%.0f%%)", formatFigure(run.Rate), 100*run.Share))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func (r *results) costTable() table {
	t := table{
		Title:  "Commands, in µs",
		Notes:  []string{"64 fills, copies and kernels on 4 KiB, or one such kernel. The driver's time is included."},
		Header: []string{"", "median", "99th percentile"},
	}
	for _, c := range r.Commands {
		t.Rows = append(t.Rows, []string{c.Name, formatFigure(c.Median), formatFigure(c.P99)})
	}
	return t
}

func (r *results) writeText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n%s\n%s\n", r.Device.Name, r.Device, r.Host)
	r.transferTable().writeText(out)
	for _, s := range r.Streams {
		s.table(r.Device).writeText(out)
	}
	r.costTable().writeText(out)
	return out.Flush()
}

func (t table) writeText(out *bufio.Writer) {
	const gap = 3
	rows := append([][]string{t.Header}, t.Rows...)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	fmt.Fprintf(out, "\n%s\n%s\n\n", t.Title, strings.Join(t.Notes, "\n"))
	if t.Groups != nil {
		fmt.Fprintf(out, "  %*s", widths[0], "")
		for i, group := range t.Groups {
			width := -gap
			for _, w := range widths[1+i*t.GroupWidth():][:t.GroupWidth()] {
				width += gap + w
			}
			dashes := max(width-len(group)-2, 0)
			fmt.Fprintf(out, "%*s%s %s %s", gap, "", strings.Repeat("-", dashes/2), group, strings.Repeat("-", dashes-dashes/2))
		}
		fmt.Fprintln(out)
	}
	for _, row := range rows {
		fmt.Fprintf(out, "  %-*s", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(out, "%*s", gap+widths[1+i], cell)
		}
		fmt.Fprintln(out)
	}
	if t.Advice != "" {
		fmt.Fprintf(out, "\n%s\n", t.Advice)
	}
}

func formatBytes(n int) string {
	if n >= mib {
		return fmt.Sprintf("%d MiB", n/mib)
	}
	return fmt.Sprintf("%d KiB", n/kib)
}

// formatFigure keeps two or three digits.
func formatFigure(x float64) string {
	switch {
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	case x >= 0.1:
		return fmt.Sprintf("%.2f", x)
	}
	return fmt.Sprintf("%.2g", x)
}
