package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

const eraseLine = "\r\x1b[K"

// A console keeps matches, messages and the live totals out of each other's way. It is safe for
// concurrent use.
type console struct {
	stdout, stderr io.Writer
	live           bool // stderr is a terminal
	shared         bool // and so is stdout

	// added counts the newlines given to last lines, which the devices count but no input held.
	added atomic.Uint64

	mu      sync.Mutex
	devices map[*clmem.Device]totals
	ran     bool   // the pipeline has reported progress
	shown   string // the live totals on the screen, if any
}

func newConsole(stdout, stderr io.Writer) *console {
	live := cli.IsTerminal(stderr)
	return &console{
		stdout:  stdout,
		stderr:  stderr,
		live:    live,
		shared:  live && cli.IsTerminal(stdout),
		devices: make(map[*clmem.Device]totals),
	}
}

// Write writes to standard output.
func (c *console) Write(p []byte) (int, error) {
	if c.shared {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
	}
	return c.stdout.Write(p)
}

// say writes a line to standard error.
func (c *console) say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprintf(c.stderr, "ingest: %s\n", fmt.Sprintf(format, args...))
}

func (c *console) setTotals(dev *clmem.Device, t totals) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.devices[dev] = t
}

// progress redraws the live totals only if they have changed, which leaves alone a line being typed.
func (c *console) progress(stage.Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ran = true
	if line := c.totals(); c.live && line != c.shown {
		fmt.Fprint(c.stderr, eraseLine, line)
		c.shown = line
	}
}

// finish removes the live totals, and writes the final ones if asked to and there was a run.
func (c *console) finish(withTotals bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if withTotals && c.ran {
		fmt.Fprintln(c.stderr, c.totals())
	}
}

func (c *console) erase() {
	if c.shown != "" {
		fmt.Fprint(c.stderr, eraseLine)
		c.shown = ""
	}
}

func (c *console) matched() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sum().Matches > 0
}

func (c *console) sum() (sum totals) {
	for _, t := range c.devices {
		sum.Lines += t.Lines
		sum.Matches += t.Matches
		sum.Bytes += t.Bytes
	}
	sum.Bytes -= min(c.added.Load(), sum.Bytes)
	return sum
}

func (c *console) totals() string {
	sum := c.sum()
	return fmt.Sprintf("%s, %s, %s", count(sum.Lines, "line", "lines"), count(sum.Matches, "match", "matches"),
		count(sum.Bytes, "byte", "bytes"))
}

func count(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
