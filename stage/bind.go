package stage

import (
	"maps"
	"reflect"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// A binding is a piece of code, with the variables that it was declared with.
type binding struct {
	code    string
	values  []map[string]any // the variables that are the same for every chunk
	streams []streamVar      // the others
	dicts   map[string]*dict
	shapes  map[string]*record.Table // of those, for their types alone
	texts   []*text                  // of its literals and variables
}

type streamVar struct {
	name string
	port Port
}

func bind[V ~map[string]any](p *Pipeline, stage, code string, vars []V) *binding {
	b := &binding{code: code, dicts: map[string]*dict{}, shapes: map[string]*record.Table{}}
	constants := record.Text{ID: record.NewText()}
	record.Add(&constants, expr.Literals(code, vars...))
	for _, set := range vars {
		values := maps.Clone(set)
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if v := p.streamOf(stage, key, set[key]); v != nil {
				b.streams = append(b.streams, streamVar{key, v})
				delete(values, key)
			} else if d, ok := set[key].(interface{ untypedDict() *dict }); ok {
				b.addDict(p, stage, key, d.untypedDict())
				delete(values, key)
			} else if row, err := rowOf(set[key], &constants); err != nil {
				p.Refuse("%s: the variable %s: %v", stage, key, err)
			} else {
				values[key] = row
			}
		}
		b.values = append(b.values, values)
	}
	b.addConstants(p, stage, &constants)
	return b
}

func (b *binding) addDict(p *Pipeline, stage, name string, d *dict) {
	if d == nil {
		p.Refuse("%s: the variable %s is not a Dict from NewDict", stage, name)
		return
	}
	if err := d.current.Load().err; err != nil {
		p.Refuse("%s: the Dict %s: %v", stage, name, err)
	}
	if b.dicts[name] != nil {
		p.Refuse("%s: the variable %s is given twice", stage, name)
	}
	b.dicts[name] = d
	b.shapes[name] = d.current.Load().table
	b.texts = union(b.texts, []*text{d.text})
	p.dicts = union(p.dicts, []*dict{d})
}

// addConstants adds the text that has the code's literals and the strings of its variables.
func (b *binding) addConstants(p *Pipeline, stage string, constants *record.Text) {
	data, err := constants.Bytes()
	if err != nil {
		p.Refuse("%s: %v", stage, err)
	}
	if data != nil {
		fixed := &blob{data}
		b.texts = append(b.texts, &text{id: constants.ID, fixed: func(*Chunk) *blob { return fixed }})
		b.values = append(b.values, expr.LiteralsIn(constants.ID))
	}
}

// rowOf returns a variable as kernels take it. The strings of a record go to text.
func rowOf(value any, text *record.Text) (any, error) {
	t := reflect.TypeOf(value)
	if _, isArg := value.(flow.Arg); isArg || t == nil || expr.Classify(value) != expr.Value || !record.Is(t) {
		return value, nil
	}
	rows, err := record.LayoutOf(t)
	if err != nil {
		return nil, err
	}
	original, row := reflect.New(t), reflect.New(rows.Row)
	original.Elem().Set(reflect.ValueOf(value))
	if _, err := rows.Check(original.UnsafePointer()); err != nil {
		return nil, err
	}
	rows.Encode(row.UnsafePointer(), original.UnsafePointer(), text)
	return row.Elem().Interface(), nil
}

// streamOf returns the stream that a variable is, or nil. It refuses a variable that cannot work in a pipeline.
func (p *Pipeline) streamOf(step, name string, value any) Port {
	if v, ok := value.(Port); ok {
		if s := v.untyped(); s != nil && s.pipeline == p {
			return v
		}
		p.Refuse("%s: the variable %s is not a stream of this pipeline", step, name)
	}
	switch kind := expr.Classify(value); {
	case kind == expr.Sequence:
		p.Refuse("%s: the variable %s is a region or an Expr, which has no place in a stream; use a Stream or an ops.Table", step, name)
	case kind == expr.Table && len(p.devices) > 1:
		p.Refuse("%s: the Table %s is on one device, so it cannot be combined with Also; "+
			"use an array, or Apply with a buffer for each device", step, name)
	}
	return nil
}

// operands say where code finds its memory.
type operands struct {
	rows func(*stream) command.Regional
	text func(*text) expr.Text
	dict func(b *binding, name string) expr.Dict
}

// shapesOn returns operands with no elements, which compile as any others do.
func shapesOn(dev *clmem.Device) operands {
	return operands{
		rows: func(s *stream) command.Regional { return rowsIn(nothing(dev), s.element) },
		text: func(t *text) expr.Text { return expr.Text{ID: t.id, Bytes: nothing(dev)} },
		dict: func(b *binding, name string) expr.Dict {
			return expr.Dict{Table: b.shapes[name], Entries: nothing(dev)}
		},
	}
}

func rowsIn(bytes command.Regional, row reflect.Type) command.Regional {
	element, _ := layout.ElementOf(row) // its stream has been checked
	return command.Cast(command.RegionOf(bytes), element)
}

// operands returns those of the chunk, from one element up to another.
func (w *Work) operands(from, to int) operands {
	c := w.chunk
	return operands{
		rows: func(s *stream) command.Regional {
			return command.Slice(command.RegionOf(c.part(s).store.Region(to)), from, to)
		},
		text: func(t *text) expr.Text { return t.onDevice(w) },
		dict: func(b *binding, name string) expr.Dict {
			e := c.editions[b.dicts[name]]
			return expr.Dict{Table: e.table, Entries: w.upload(&e.entries)}
		},
	}
}

// input returns the elements of in, with all the texts that the strings of the code may point into.
func (from operands) input(in *stream, first int64, all []*binding) *expr.Expr {
	needed := in.texts
	for _, b := range all {
		needed = union(needed, b.texts)
		for _, v := range b.streams {
			needed = union(needed, v.port.untyped().texts)
		}
	}
	var texts []expr.Text
	for _, t := range needed {
		texts = append(texts, from.text(t))
	}
	return expr.Of(from.rows(in)).From(first).WithTexts(texts)
}

func (from operands) vars(b *binding) []map[string]any {
	vars := slices.Clip(b.values)
	for _, v := range b.streams {
		vars = append(vars, ops.Vars{v.name: from.rows(v.port.untyped())})
	}
	for name := range b.dicts {
		vars = append(vars, ops.Vars{name: from.dict(b, name)})
	}
	return vars
}

func (b bridged) Bind(stage string, pieces []bridge.Code) (bound bridge.Operands) {
	var all []*binding
	for _, piece := range pieces {
		all = append(all, bind(b.pipeline, stage, piece.Text, piece.Vars))
		for _, v := range all[len(all)-1].streams {
			port, _ := v.port.(bridge.Port)
			bound.Streams = union(bound.Streams, []bridge.Port{port})
		}
	}
	resolve := func(from operands, first int64) (in *expr.Expr, pieces []bridge.Code) {
		for _, piece := range all {
			pieces = append(pieces, bridge.Code{Text: piece.code, Vars: from.vars(piece)})
		}
		return from.input(b.stream, first, all), pieces
	}
	bound.Shapes = func(dev *clmem.Device) (*expr.Expr, []bridge.Code) { return resolve(shapesOn(dev), 0) }
	bound.At = func(c bridge.Chunk, from, to int) (*expr.Expr, []bridge.Code) {
		w := chunkOf(c).work.Load()
		return resolve(w.operands(from, to), w.step.positions[slices.Index(w.step.inputs, b.stream)]+int64(from))
	}
	return bound
}
