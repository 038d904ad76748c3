package agg

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// A grouper is the operator. The device folds each record once, into the entry for its keys and its pane. The
// host keeps the clocks. When windows close it reads their entries, sorts them, and makes the rows.
type grouper struct {
	name    string
	in, out bridge.Stream
	text    *stage.Stream[byte] // of the rows' strings
	textID  uint32
	columns []*column
	layout  *record.Layout
	zeroRow []byte

	codes             []string
	operands, checked bridge.Operands // see bind

	window    *column // nil if there is none
	timing    timing
	follows   *bridge.Windows // of the Group whose rows it reads, if they are its clock
	firstOpen stage.Var[int64]

	device  *device
	table   *table
	scratch scratch
	closed  int // entries of the table that no window needs any more

	clocks clocks
	time   instant
	open   uint64 // the first window that has not closed
	unread uint64 // the first whose entries have not been read
	sweep  *sweep // nil unless some of those have rows left to give

	// These are for a Checkpoint.
	restored  *contents // until they are on the device
	openAtEnd uint64    // what open was before the input ended; forever until then
	ahead     []period  // the panes after open whose windows have come out at an end of the input

	mu       sync.Mutex
	progress progress
}

func (g *grouper) prepare(dev *clmem.Device) error {
	if g.device != nil {
		return fmt.Errorf("%w: Group cannot be combined with Also, because its groups are on one device", clmem.ErrInvalid)
	}
	g.publish(progress{began: time.Now()})
	err := g.build(dev)
	if err != nil && !errors.Is(err, clmem.ErrInvalid) && !errors.Is(err, clmem.ErrUnsupported) {
		return fmt.Errorf("%w: %w", clmem.ErrInvalid, err)
	}
	return err
}

func (g *grouper) build(dev *clmem.Device) error {
	design, err := newDesign(dev, g.codes, g.checked, g.columns)
	if err != nil {
		return err
	}
	d := &device{Device: dev, design: design, name: g.name, tuning: algo.TuningOf(dev), secrets: newSecrets()}
	d.source = design.source(g.timing, g.follows == nil, nil)
	d.idle, err = design.plan(g.operands.Shapes(dev))
	if err != nil {
		return err
	}
	g.device, g.table = d, &table{device: d}
	_, err = flow.NewGraph(d.begin("compile", temp[byte](d, 1), d.idle).Command())
	return err
}

func (g *grouper) free() {
	if g.table != nil {
		g.table.free()
	}
	if g.sweep != nil {
		g.sweep.free()
	}
	g.scratch.free()
	g.table, g.sweep = nil, nil
}

func (g *grouper) step(w *stage.Work) error {
	if err := g.adopt(w); err != nil {
		return g.out.Lasting(err)
	}
	c := w.Chunk()
	arrival := g.in.Arrival(c)
	if g.clocks.all == nil {
		g.clocks.all = map[*bridge.Partition]*clock{}
		arrival.Begun = append(arrival.Begun, g.in.Partitions(c)...)
	}
	goOn, err := g.fold(w, g.clocks.arrive(arrival), arrival.At)
	if err != nil {
		return err
	}
	if arrival.Ends && goOn {
		g.clocks.end(arrival.Of)
	}
	now, slowest := g.clocks.time(arrival.At)
	if g.follows != nil {
		now, slowest = g.timing.instantOf(g.follows.FirstOpen(c)), nil
	}
	g.time = max(g.time, now)
	g.open = max(g.open, g.timing.firstOpen(g.time))
	if arrival.Last && goOn {
		g.openAtEnd = min(g.openAtEnd, g.open)
		g.open = forever
	}
	if err := g.give(w, arrival.Failing || !goOn); err != nil {
		return g.out.Lasting(err)
	}
	g.out.Owe(c, g.firstUngiven() < g.open)
	if g.clocks.idle > 0 && g.clocks.last != 0 && g.timing.late != forever && g.follows == nil {
		g.out.Wake(c, g.clocks.nextLook(arrival.At, time.Duration(g.timing.hop)))
	}
	*g.firstOpen.At(c) = math.MinInt64
	if window := g.firstUngiven(); window != forever {
		*g.firstOpen.At(c) = g.timing.start(window)
	}
	g.noteProgress(slowest)
	return nil
}

// firstUngiven returns the first window that may still give rows.
func (g *grouper) firstUngiven() uint64 {
	if g.sweep != nil {
		return g.sweep.window
	}
	return g.unread
}

// give writes rows of the windows that have closed: as many as a chunk should have, or all if no other will follow.
func (g *grouper) give(w *stage.Work, all bool) error {
	out := &page{text: record.Text{ID: g.textID}}
	for {
		if g.sweep == nil && g.unread < g.open {
			if err := g.read(w); err != nil {
				return err
			}
		}
		if g.sweep == nil || out.rows != nil && !all || !g.out.MayGive(w.Chunk()) {
			return g.upload(w, out)
		}
		if err := g.addRows(w, out); err != nil {
			return err
		}
		if len(g.sweep.spans) == 0 {
			g.sweep.free()
			g.sweep = nil
		}
	}
}

// read starts a sweep of the windows that have closed, if they have any entries.
func (g *grouper) read(w *stage.Work) error {
	from := g.unread
	g.unread = g.open
	if g.closed == g.table.used.entries {
		return nil
	}
	sheet, err := g.table.read(w, period{g.timing.firstPane(from), g.open})
	if sheet == nil {
		return err
	}
	g.sweep = newSweep(sheet, g.timing, from, g.open)
	if g.open == forever && g.window != nil && g.in.Saves() {
		g.noteAhead(sheet.panes)
	}
	for _, pane := range sheet.panes {
		if pane < g.timing.firstPane(g.open) {
			g.closed++
		}
	}
	// A table that is small, or mostly open, waits until it is full.
	if used := g.table.used.entries; used > enoughRows && g.closed > used-used/8 {
		return g.renew(w, size{})
	}
	return nil
}

func (g *grouper) renew(w *stage.Work, more size) error {
	g.closed = 0
	return g.table.renew(w, g.timing.firstPane(g.unread), more)
}
