package agg

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A savedGroup is the first field of a Group's section in a checkpoint. The others are its contents.
type savedGroup struct {
	Open                   uint64
	Ahead                  []period
	Time                   instant
	Clocks                 map[string]savedClock // by the partitions' keys
	Greatest, Last, Single instant
	HasInput               bool
	Layout                 layout
}

type savedClock struct{ Time, Last instant }

// declare returns all that the meaning of the entries depends on, and nothing that the device has a say in.
func (g *grouper) declare(vars []ops.Vars) string {
	var lines []string
	for _, c := range g.columns {
		line := fmt.Sprintf("%s %s = %s(%s)", c.name, checkpoint.Shape(c.goType), c.verb, strings.Join(c.codes(), ", "))
		switch w := c.window; c.verb {
		case window:
			line += fmt.Sprintf(", Size %v, Hop %v, Late %v, Idle %v", w.Size, cmp.Or(w.Hop, w.Size), w.Late, w.Idle)
		case quantile:
			line += fmt.Sprintf(", q %v", c.q)
		case fold:
			line += ", by " + c.op.Declaration()
		}
		lines = append(lines, line+c.gives)
	}
	lines = append(lines, expr.HelpersOf(vars)...)
	lines = append(lines, g.declareValues(vars)...)
	for i, line := range lines {
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return strings.Join(lines, "\n")
}

// declareValues leaves out streams, tables and Dicts, whose contents may change while a run lasts too.
func (g *grouper) declareValues(vars []ops.Vars) (lines []string) {
	for _, set := range named(strings.Join(g.codes, " "), vars) {
		for name, value := range set {
			if expr.Classify(value) == expr.Value && reflect.ValueOf(value).Kind() != reflect.Pointer {
				lines = append(lines, fmt.Sprintf("the variable %s = %s", name, plainly(value)))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// plainly shows a value without a time's zone or monotonic reading.
func plainly(value any) string {
	if t, isTime := value.(interface{ UnixNano() int64 }); isTime {
		return fmt.Sprint(t.UnixNano())
	}
	return fmt.Sprintf("%v", value)
}

func (g *grouper) save(work bridge.Work) (bridge.Snapshot, error) {
	w, _ := work.(*stage.Work)
	if g.firstUngiven() < g.open {
		return nil, nil
	}
	saved := savedGroup{
		Open: g.open, Ahead: g.ahead, Time: g.time, Clocks: g.clocks.saved(), Layout: g.device.layout(),
		Greatest: g.clocks.greatest, Last: g.clocks.last, Single: g.clocks.single, HasInput: g.clocks.hasInput,
	}
	firstPane, held := g.timing.firstPane(g.open), g.restored
	if g.open == forever {
		saved.Open, saved.Ahead = joinAhead(g.openAfterEnd(), g.ahead)
	}
	for len(saved.Ahead) > 0 && saved.Ahead[0].To <= saved.Open {
		saved.Ahead = saved.Ahead[1:]
	}
	if held == nil {
		held = g.table.download(w, g.closed < g.table.used.entries)
	}
	return func() ([][]byte, error) {
		head, err := checkpoint.Marshal(&saved)
		return append([][]byte{head}, held.from(g.device.design, firstPane).fields()...), err
	}, nil
}

func (cs *clocks) saved() map[string]savedClock {
	all := map[string]savedClock{}
	maps.Copy(all, cs.restored)
	for p, c := range cs.all {
		all[p.Key] = savedClock{c.time, c.last}
	}
	return all
}

func (g *grouper) restore(fields [][]byte) error {
	saved, err := checkpoint.Restore[savedGroup](fields[:min(len(fields), 1)])
	if err != nil {
		return err
	}
	g.restored, err = contentsOf(fields[1:], saved.Layout, g.device.design)
	if err != nil {
		return err
	}
	if len(saved.Ahead) > mostAhead || saved.Open == forever {
		return fmt.Errorf("%w: too many windows are closed", checkpoint.ErrDamaged)
	}
	g.open, g.unread, g.ahead, g.time = saved.Open, saved.Open, saved.Ahead, saved.Time
	g.clocks.restored, g.clocks.hasInput = saved.Clocks, saved.HasInput
	g.clocks.greatest, g.clocks.last, g.clocks.single = saved.Greatest, saved.Last, saved.Single
	g.device.source = g.device.design.source(g.timing, g.follows == nil, g.ahead)
	return nil
}

// adopt puts the contents that a checkpoint has restored on the device, before the first chunk.
func (g *grouper) adopt(w *stage.Work) error {
	held := g.restored
	g.restored = nil
	if held == nil || len(held.words) == 0 {
		return nil
	}
	return g.table.upload(w, held)
}

// When the input ends all windows come out, and yet a later run may have more. Only those that came out, and those
// that the greatest clock had passed, stay closed. So one record with a wrong time does not close all that come before it.

// mostAhead bounds the periods of such windows, through which the kernels search. Beyond it, the gaps between the last count as closed.
const mostAhead = 256

func (g *grouper) openAfterEnd() uint64 {
	switch {
	case g.window == nil:
		return 0
	case g.follows != nil:
		return g.openAtEnd
	}
	return max(g.openAtEnd, g.clocks.greatest/g.timing.hop)
}

// noteAhead takes the panes of the entries that the end of the input has closed. It closes each that shares a window with one.
func (g *grouper) noteAhead(panes []uint64) {
	closing := slices.Clone(g.ahead)
	for _, pane := range slices.Compact(slices.Sorted(slices.Values(panes))) {
		closing = append(closing, period{g.timing.firstPane(pane), pane + g.timing.panes})
	}
	slices.SortFunc(closing, func(a, b period) int { return cmp.Compare(a.From, b.From) })
	g.ahead = nil
	for _, p := range closing {
		g.ahead = addPeriod(g.ahead, p)
	}
}

// addPeriod takes one that starts no earlier than the others.
func addPeriod(all []period, p period) []period {
	if len(all) == 0 || p.From > all[len(all)-1].To {
		return append(all, p)
	}
	last := &all[len(all)-1]
	last.To = max(last.To, p.To)
	return all
}

// joinAhead moves the first open window past the periods that have reached it.
func joinAhead(open uint64, ahead []period) (uint64, []period) {
	for len(ahead) > 0 && ahead[0].From <= open {
		open, ahead = max(open, ahead[0].To), ahead[1:]
	}
	if len(ahead) > mostAhead {
		return open, append(slices.Clone(ahead[:mostAhead-1]), period{ahead[mostAhead-1].From, ahead[len(ahead)-1].To})
	}
	return open, ahead
}
