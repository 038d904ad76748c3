package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// A console has the totals of all devices as its progress line. It is safe for concurrent use.
type console struct {
	*cli.Console

	// added counts the newlines given to last lines, which the devices count but no input held.
	added  atomic.Uint64
	hasRun atomic.Bool // the pipeline has reported progress

	mu      sync.Mutex
	devices map[*clmem.Device]totals
}

func newConsole(stdout, stderr io.Writer) *console {
	return &console{
		Console: cli.NewConsole("ingest", stdout, stderr),
		devices: make(map[*clmem.Device]totals),
	}
}

func (c *console) showTotals(stage.Stats) {
	c.hasRun.Store(true)
	c.Progress(c.sum().String())
}

func (c *console) setTotals(dev *clmem.Device, t totals) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.devices[dev] = t
}

func (c *console) sum() totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	var sum totals
	for _, t := range c.devices {
		sum.Lines += t.Lines
		sum.Matches += t.Matches
		sum.Bytes += t.Bytes
	}
	sum.Bytes -= min(c.added.Load(), sum.Bytes)
	return sum
}

func (t totals) String() string {
	lines := english.Plural(int(t.Lines), "line", "")
	matches := english.Plural(int(t.Matches), "match", "")
	size := english.Plural(int(t.Bytes), "byte", "")
	return fmt.Sprintf("%s, %s, %s", lines, matches, size)
}
