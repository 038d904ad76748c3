package agg

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// Group adds a step that gives a row for each window and each combination of keys that has records, and returns the stream of rows.
// The variables are those of [stage.Map], and all the Fields see them.
//
// Rows come by window, and then by the keys in O's order, rising, with null first. A window's rows come out
// when it closes, in one chunk unless they pass a million. The end of the input closes all windows, and so does
// Stop without a [stage.Checkpoint]. A failure or a cancellation closes none. Without a [Window], all rows come at the end.
//
// The open groups are on the device, and may be any number. If they outgrow it or its Budget, Run fails with
// [clmem.ErrBudget]. Group cannot be combined with [stage.Also]. [stage.GroupStats] show how far it has come.
//
// A group takes about 100 bytes, twice over while the table grows, and a Quantile 24 more for each range of 1.6% that
// its values fall in. Without a Checkpoint the open groups are not safe, so AfterSinks and a source that acknowledges
// are refused. Behind a Merge, the input ends when all the pipeline's sources have. Later stages get empty chunks while
// a Group with Idle waits, and a chunk's Partition is that of the input that closed the window.
func Group[O, I any](in *stage.Stream[I], fields Fields, vars ...ops.Vars) *stage.Stream[O] {
	p, row := in.Pipeline(), reflect.TypeFor[O]()
	out, text := stage.NewStream[O](p, stage.AnyLength), stage.NewStream[byte](p, stage.AnyLength)
	g := &grouper{name: "Group", in: bridge.Of(in), out: bridge.Of(out), text: text, openAtEnd: forever}
	if row.Name() != "" {
		g.name += "[" + row.Name() + "]"
	}
	var err error
	g.columns, err = columnsOf(row, fields)
	if err == nil {
		err = g.setTiming()
	}
	if err != nil {
		p.Refuse("%s: %v", g.name, err)
		return out
	}
	g.layout, _ = record.LayoutOf(row) // columnsOf has checked it
	g.zeroRow = zeroRowOf(g.layout)
	g.bind(vars)
	op := stage.Operator{
		Name: g.name, Sees: []stage.Port{in}, Writes: []stage.Port{out, text}, Flush: stage.AtEnd,
		Prepare: g.prepare, Step: g.step, Close: g.free,
	}
	for _, variable := range g.operands.Streams {
		port, _ := variable.(stage.Port)
		op.Reads = append(op.Reads, port)
	}
	p.Add(op)
	g.out.Keep(bridge.Keeper{
		Kind: "Group", OwnsBuffers: true, Declaration: func() string { return g.declare(vars) },
		Save: g.save, Restore: g.restore,
	})
	g.textID = g.out.PointInto(text)
	g.out.Watch(g.stats, g.windows())
	return out
}

// columnsOf pairs the fields of a struct with their definitions.
func columnsOf(t reflect.Type, fields Fields) (columns []*column, _ error) {
	layout, err := record.LayoutOf(t)
	switch {
	case err != nil:
		return nil, err
	case t.Kind() != reflect.Struct || record.IsTime(t) || record.IsNull(t):
		return nil, fmt.Errorf("its rows are of type %s, and must be structs", t)
	}
	unused := maps.Clone(fields)
	for field := range t.Fields() {
		if field.Name == "_" || field.Type.Size() == 0 {
			continue
		}
		given := fields[field.Name]
		if pointer, isPointer := given.(*Window); given == nil || isPointer && pointer == nil {
			return nil, fmt.Errorf("Fields has nothing for the field %s; it has %q", field.Name, slices.Sorted(maps.Keys(fields)))
		}
		delete(unused, field.Name)
		inRow, _ := layout.Row.FieldByName(field.Name)
		c := newColumn(field, inRow, given.define())
		if err := c.check(); err != nil {
			return nil, fmt.Errorf("%s: %w", c.title(), err)
		}
		columns = append(columns, c)
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("%s has no field %s", t, strings.Join(slices.Sorted(maps.Keys(unused)), " or "))
	}
	return columns, nil
}

func zeroRowOf(layout *record.Layout) []byte {
	row := reflect.New(layout.Row)
	layout.Encode(row.UnsafePointer(), reflect.New(layout.Go).UnsafePointer(), new(record.Text))
	return bytesOf(row)
}

// setTiming takes the Window, if there is one.
func (g *grouper) setTiming() (err error) {
	g.timing = untimed
	for _, c := range g.columns {
		if c.verb != window {
			continue
		}
		if g.window != nil {
			return fmt.Errorf("both %s and %s are a Window", g.window.name, c.name)
		}
		g.window = c
		if earlier := g.in.Windows(); earlier != nil && strings.Trim(strings.Join(strings.Fields(c.code), ""), "()") == "x."+earlier.Field {
			g.follows = earlier
		}
		g.timing, err = timingOf(c.window, g.follows != nil)
		if err != nil {
			return fmt.Errorf("%s: %w", c.title(), err)
		}
		if g.timing.late == forever && g.in.Endless() {
			return errors.New("its source never ends, so no window would close; give the Window a Late")
		}
		g.clocks.idle = c.window.Idle
	}
	return nil
}

// windows returns what a later Group may follow.
func (g *grouper) windows() *bridge.Windows {
	if g.window == nil {
		return nil
	}
	return &bridge.Windows{Field: g.window.name, FirstOpen: func(c bridge.Chunk) int64 {
		chunk, _ := c.(*stage.Chunk)
		return *g.firstOpen.At(chunk)
	}}
}

// bind gives each piece of code only the variables that it names, since a kernel has little room for arguments.
// The pieces come a second time with all of them, to be checked.
func (g *grouper) bind(vars []ops.Vars) {
	var lean, full []bridge.Code
	var all []map[string]any
	for _, set := range vars {
		all = append(all, set)
	}
	for _, c := range g.columns {
		for _, code := range c.codes() {
			if !slices.Contains(g.codes, code) {
				g.codes = append(g.codes, code)
				lean = append(lean, bridge.Code{Text: code, Vars: named(code, vars)})
				full = append(full, bridge.Code{Text: code, Vars: all})
			}
		}
	}
	g.operands = g.in.Bind(g.name, lean)
	g.checked = g.in.Bind(g.name, full)
}

// named returns the Helpers, and the variables that they or the code may name.
func named(code string, vars []ops.Vars) (kept []map[string]any) {
	text := code + strings.Join(expr.HelpersOf(vars), "")
	for _, set := range vars {
		some := maps.Clone(set)
		maps.DeleteFunc(some, func(name string, value any) bool {
			return expr.Classify(value) != expr.Helper && !strings.Contains(text, name)
		})
		kept = append(kept, some)
	}
	return kept
}
