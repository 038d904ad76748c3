package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/stage"
)

// A report tells the user how the run went.
type report struct {
	w       io.Writer
	header  y4m.Header
	filters []string
}

func progress(s stage.Stats) string {
	return fmt.Sprintf("%s, %.0f frames/s", frames(s.Chunks), rate(s))
}

func (r report) summary(s stage.Stats, picture string) {
	video := fmt.Sprintf("%s of %dx%d %s", frames(s.Chunks), r.header.Width, r.header.Height, r.header.Chroma)
	filters := strings.Join(r.filters, ",")
	fmt.Fprintf(r.w, "%s through %s in %.2f s: %.1f frames/s\n", video, filters, s.Elapsed.Seconds(), rate(s))
	for _, d := range s.Devices {
		fmt.Fprintf(r.w, "device:  %s (%s)\n", d.Device.Info().Name, frames(d.Chunks))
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

func frames(n int64) string { return english.Plural(int(n), "frame", "") }
