package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/clflow/clflow/examples/internal/cli"
)

const eraseLine = "\r\x1b[K"

// A console keeps messages, rows and the progress line out of each other's way. It is safe for concurrent use.
type console struct {
	stdout, stderr io.Writer

	mu    sync.Mutex
	shown string // the progress line on the screen, if any
}

func (c *console) say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw("")
	fmt.Fprintln(c.stderr, "rollup:", fmt.Sprintf(format, args...))
}

// show replaces the progress line, if standard error is a terminal.
func (c *console) show(line string) {
	file, ok := c.stderr.(*os.File)
	if !ok || !cli.IsTerminal(file) {
		return
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	if width > 0 {
		line = fmt.Sprintf("%.*s", width-1, line) // a line that wraps cannot be erased
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw(line)
}

func (c *console) draw(line string) {
	if line != c.shown {
		fmt.Fprint(c.stderr, eraseLine, line)
		c.shown = line
	}
}

// rows returns nil unless standard output is a terminal, where rows must go through the console.
func (c *console) rows() io.Writer {
	if !cli.IsTerminal(c.stdout) {
		return nil
	}
	return c
}

// Write writes to standard output.
func (c *console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw("")
	return c.stdout.Write(text)
}
