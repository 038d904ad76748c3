package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// progress rewrites one line on a terminal. Elsewhere it logs each part once.
type progress struct {
	w        io.Writer
	terminal bool
	part     string
}

func newProgress(w io.Writer) *progress {
	f, isFile := w.(*os.File)
	return &progress{w: w, terminal: isFile && term.IsTerminal(int(f.Fd()))}
}

func (p *progress) show(part string, done, total int) {
	switch {
	case p.terminal:
		fmt.Fprintf(p.w, "\r%-70s", fmt.Sprintf("%s: %d%%", part, 100*done/total))
	case part != p.part:
		fmt.Fprintln(p.w, part)
	}
	p.part = part
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprintf(p.w, "\r%70s\r", "")
	}
}
