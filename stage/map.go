package stage

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/record"
)

// Map adds a step that computes code for each element of in, and returns the stream of results. Code and
// variables are those of [ops.Map], with these differences:
//
//   - i is the element's position in the whole stream.
//   - Elements and variables may be records, as described for [Stream], and a variable may be a [Dict].
//   - A variable may be a Stream, whose length must equal in's in every chunk. It may not be a region
//     or an Expr, nor a Table if there are several devices.
//
// Run compiles the code, for each device, before it reads.
//
// A run of Maps and Filters is one pass over the elements: a stream that feeds only the Map or Filter
// declared next is stored only if a step asks for it with [Stream.At], which costs a pass of its own.
// After a Filter in such a run, i is refused.
func Map[O, I any](in *Stream[I], code string, vars ...ops.Vars) *Stream[O] {
	return addFormula[O](in, &formula{code: code}, vars)
}

// Filter adds a step that keeps the elements of in for which cond is not zero, in order, and returns the
// stream of them. It is otherwise like [Map].
//
// Every later step sees the real length. Only the device knows it, so any but a Map or Filter of
// other streams begins a new phase.
func Filter[T any](in *Stream[T], cond string, vars ...ops.Vars) *Stream[T] {
	return addFormula[T](in, &formula{code: cond, filters: true}, vars)
}

// A formula is a Map or a Filter as it was declared.
type formula struct {
	code    string
	filters bool
	result  reflect.Type
	values  []ops.Vars  // the variables that are the same for every chunk
	streams []streamVar // the others
	dicts   map[string]*dict
	shapes  map[string]*record.Table // of those, for their types alone
	texts   []*text                  // of its literals and variables
}

type streamVar struct {
	name   string
	stream *stream
}

func addFormula[O, I any](in *Stream[I], f *formula, vars []ops.Vars) *Stream[O] {
	p, name := in.pipeline, f.name()
	out, reads := NewStream[O](p, in.capacity), []Port{in}
	f.result, out.trusted = out.element, true
	f.dicts, f.shapes = map[string]*dict{}, map[string]*record.Table{}
	constants := record.Text{ID: record.NewText()}
	record.Add(&constants, expr.Literals(f.code, vars...))
	for _, set := range vars {
		values := maps.Clone(set)
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if v := p.streamOf(name, key, set[key]); v != nil {
				f.streams = append(f.streams, streamVar{key, v.untyped()})
				reads = append(reads, v)
				delete(values, key)
			} else if d, ok := set[key].(interface{ untypedDict() *dict }); ok {
				f.addDict(p, key, d.untypedDict())
				delete(values, key)
			} else if row, err := rowOf(set[key], &constants); err != nil {
				p.Refuse("%s: the variable %s: %v", name, key, err)
			} else {
				values[key] = row
			}
		}
		f.values = append(f.values, values)
	}
	f.addConstants(p, &constants)
	if in.capacity > expr.MaxLen {
		p.Refuse("%s: a chunk of %d elements; it may hold at most %d", name, in.capacity, expr.MaxLen)
	}
	s := p.newStep(Operator{Name: name, Reads: reads, Writes: []Port{out}})
	s.formula = f
	s.refuseOverlap(p)
	p.addStep(s, true)
	return out
}

func (f *formula) addDict(p *Pipeline, name string, d *dict) {
	if d == nil {
		p.Refuse("%s: the variable %s is not a Dict from NewDict", f.name(), name)
		return
	}
	if err := d.current.Load().err; err != nil {
		p.Refuse("%s: the Dict %s: %v", f.name(), name, err)
	}
	if f.dicts[name] != nil {
		p.Refuse("%s: the variable %s is given twice", f.name(), name)
	}
	f.dicts[name] = d
	f.shapes[name] = d.current.Load().table
	f.texts = union(f.texts, []*text{d.text})
	p.dicts = union(p.dicts, []*dict{d})
}

// addConstants adds the text that has the code's literals and the strings of its variables.
func (f *formula) addConstants(p *Pipeline, constants *record.Text) {
	data, err := constants.Bytes()
	if err != nil {
		p.Refuse("%s: %v", f.name(), err)
	}
	if data != nil {
		fixed := &blob{data}
		f.texts = append(f.texts, &text{id: constants.ID, fixed: func(*Chunk) *blob { return fixed }})
		f.values = append(f.values, expr.LiteralsIn(constants.ID))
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

// name quotes the start of the code.
func (f *formula) name() string {
	const longest = 40
	verb, code := "Map", strings.Join(strings.Fields(f.code), " ")
	if f.filters {
		verb = "Filter"
	}
	if start := fmt.Sprintf("%.*s", longest, code); start != code {
		code = start + "…"
	}
	return verb + "(" + code + ")"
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
		p.Refuse("%s: the Table %s is on one device, so it cannot be combined with Also; use an array, or Apply with a buffer for each device", step, name)
	}
	return nil
}
