package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// textWidth is where prose is wrapped.
const textWidth = 100

func (r *results) writeText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n%s\n%s\n", r.Device.Name, r.Device, r.Host)
	writeParagraph(out, r.key())
	for _, s := range r.sections() {
		fmt.Fprintf(out, "\n\n%s\n%s", s.Title, strings.Repeat("=", len(s.Title)))
		writeParagraph(out, strings.Join(s.Notes, " "))
		for _, t := range s.Tables {
			t.writeText(out)
		}
		writeParagraph(out, s.Advice)
	}
	writeParagraph(out, r.warning())
	return out.Flush()
}

func writeParagraph(out *bufio.Writer, text string) {
	if text == "" {
		return
	}
	column := textWidth
	for word := range strings.FieldsSeq(text) {
		separator := " "
		column += 1 + utf8.RuneCountInString(word)
		if column > textWidth {
			separator = "\n"
			column = utf8.RuneCountInString(word)
		}
		fmt.Fprint(out, separator, word)
	}
	fmt.Fprintln(out)
}

func (t *table) writeText(out *bufio.Writer) {
	labels := []string{t.Corner}
	for _, r := range t.Rows {
		labels = append(labels, r.Label)
	}
	lines := make([]string, len(labels))
	addColumn(lines, labels, "  %-*s")
	for i, name := range t.Columns {
		values, spreads, counts := []string{name}, []string{""}, []string{""}
		for _, r := range t.Rows {
			c := r.Cells[i]
			if c.Doubted {
				c.Spread += "?"
			}
			values = append(values, c.Value)
			spreads = append(spreads, c.Spread)
			counts = append(counts, c.Count)
		}
		addColumn(lines, values, "   %*s")
		addColumn(lines, spreads, " %-*s")
		addColumn(lines, counts, " %-*s")
	}
	fmt.Fprintf(out, "\n%s\n", t.Caption)
	for _, line := range lines {
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
}

// addColumn appends a text to each line. The format takes the widest one's width and the text.
func addColumn(lines, texts []string, format string) {
	width := 0
	for _, text := range texts {
		width = max(width, utf8.RuneCountInString(text))
	}
	for i, text := range texts {
		lines[i] += fmt.Sprintf(format, width, text)
	}
}
