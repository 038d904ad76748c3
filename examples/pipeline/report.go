package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/stage"
)

// A report tells the user how the run goes, and how it went.
type report struct {
	w       io.Writer
	header  y4m.Header
	filters []string
}

const eraseLine = "\r\x1b[K"

// progress keeps one line up to date, on a terminal only.
func (r report) progress(s stage.Stats) {
	if cli.IsTerminal(r.w) {
		fmt.Fprintf(r.w, "%s%s, %.0f frames/s", eraseLine, count(s.Chunks, "frame"), rate(s))
	}
}

func (r report) endProgress() {
	if cli.IsTerminal(r.w) {
		fmt.Fprint(r.w, eraseLine)
	}
}

func (r report) summary(s stage.Stats, picture string) {
	fmt.Fprintf(r.w, "%s of %dx%d %s through %s in %.2f s: %.1f frames/s\n", count(s.Chunks, "frame"),
		r.header.Width, r.header.Height, r.header.Chroma, strings.Join(r.filters, ","), s.Elapsed.Seconds(), rate(s))
	for _, d := range s.Devices {
		fmt.Fprintf(r.w, "device:  %s (%s)\n", d.Device.Info().Name, count(d.Chunks, "frame"))
	}
	var stages []string
	for _, st := range s.Stages {
		stages = append(stages, fmt.Sprintf("%s %.2f s", st.Name, st.Busy.Seconds()))
	}
	fmt.Fprintf(r.w, "busy:    %s\n", strings.Join(stages, ", "))

	switch {
	case picture == "":
	case s.Chunks == 0:
		fmt.Fprintf(r.w, "picture: none, for want of a frame\n")
	default:
		fmt.Fprintf(r.w, "picture: %s\n", picture)
	}
}

func rate(s stage.Stats) float64 {
	if s.Elapsed == 0 {
		return 0
	}
	return float64(s.Chunks) / s.Elapsed.Seconds()
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
