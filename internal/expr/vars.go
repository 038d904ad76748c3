package expr

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/typed"
)

var (
	int64Type   = reflect.TypeFor[int64]()
	uint64Type  = reflect.TypeFor[uint64]()
	float32Type = reflect.TypeFor[float32]()
)

// Kind is what a variable stands for.
type Kind uint8

// The kinds of variable.
const (
	Value    Kind = iota // a number, an array or a struct, or a Ref to one
	Sequence             // a region or an Expr, of which code sees one element
	Table                // a Lookup or a Dict
	Helper               // functions that code may call
)

// Lookup is embedded by the public Lookup.
type Lookup struct{ region command.Regional }

// LookupOf returns the variable through which code reads any element of r.
func LookupOf(r command.Regional) Lookup { return Lookup{r} }

func (l Lookup) lookup() Lookup { return l }

type helperSource string

// Helpers returns variables that stand for the functions in source. Their name is the source
// itself, so that merging two such maps loses neither.
func Helpers(source string) map[string]any {
	return map[string]any{"helpers: " + source: helperSource(source)}
}

type (
	wrapped  interface{ unwrap() *Expr }
	lookedUp interface{ lookup() Lookup }
)

// Classify tells the kind of a variable from its value.
func Classify(value any) Kind {
	switch value.(type) {
	case *Expr, wrapped, command.Regional:
		return Sequence
	case lookedUp, Dict:
		return Table
	case helperSource:
		return Helper
	}
	return Value
}

type variable struct {
	name     string
	kind     Kind
	element  reflect.Type
	value    any          // a Value, as Kernel.With takes it
	sequence *Expr        // a Sequence, or the elements of a Table
	entry    reflect.Type // of a Dict, whose element is the value alone
}

// HelpersOf returns the sources among the variables, each once and in a fixed order.
func HelpersOf[V ~map[string]any](vars []V) (helpers []string) {
	for _, set := range vars {
		earlier := len(helpers)
		for _, value := range set {
			source, isHelper := value.(helperSource)
			if isHelper && !slices.Contains(helpers, string(source)) {
				helpers = append(helpers, string(source))
			}
		}
		slices.Sort(helpers[earlier:])
	}
	return helpers
}

// bind checks the variables and copies them into c. Code that combines two values has no input.
func bind[V ~map[string]any](c *code, in *Expr, vars []V) error {
	if err := checkElement(c.result); err != nil {
		return err
	}
	if c.role != typed.Condition && isArray(c.result) {
		name := c.result.String()
		if strings.Contains(name, "record.") {
			name = "an " + describe(c.result)
		}
		return errs.Invalidf("%s cannot be a result; use an array of 2, 4, 8 or 16 numbers, or put it in a struct", name)
	}
	hasHelpers := false
	for _, set := range vars {
		c.vars = slices.Grow(c.vars, len(set))
		for name, value := range set {
			if _, isHelper := value.(helperSource); isHelper {
				hasHelpers = true
			} else {
				c.vars = append(c.vars, variable{name: name, value: value})
			}
		}
	}
	if hasHelpers {
		c.helpers = HelpersOf(vars)
	}
	// Maps have no order, and both the shape and the first mistake need one.
	slices.SortFunc(c.vars, func(a, b variable) int { return strings.Compare(a.name, b.name) })
	for i := range c.vars {
		v := &c.vars[i]
		switch _, isLiterals := v.value.(literalsID); {
		case isLiterals:
		case !isFree(v.name):
			return errs.Invalidf("the variable name %q is no identifier, or is reserved in OpenCL C", v.name)
		case v.name == "x" || v.name == "i" || v.name == "T" || c.binary && (v.name == "a" || v.name == "b"):
			return errs.Invalidf("the variable name %q has a meaning of its own in code", v.name)
		case i > 0 && v.name == c.vars[i-1].name:
			return errs.Invalidf("the variable %s is given twice", v.name)
		}
		if err := v.resolve(in); err != nil {
			return fmt.Errorf("variable %s: %w", v.name, err)
		}
	}
	return nil
}

// freeNames remembers names that passed, as checking one costs more than the rest of a Map. A name's slot is its hash.
var (
	freeNames [256]atomic.Pointer[string]
	nameSeed  = maphash.MakeSeed()
)

func isFree(name string) bool {
	slot := &freeNames[maphash.String(nameSeed, name)%uint64(len(freeNames))]
	if known := slot.Load(); known != nil && *known == name {
		return true
	}
	if !clc.IsIdentifier(name) || clc.Reserved(name) {
		return false
	}
	slot.Store(new(name))
	return true
}

func (v *variable) resolve(in *Expr) (err error) {
	if t := reflect.TypeOf(v.value); t == nil {
		return errs.Invalidf("it is nil")
	} else if t.Kind() == reflect.Pointer && reflect.ValueOf(v.value).IsNil() {
		return errs.Invalidf("it is a nil %s", t)
	}
	v.kind = Classify(v.value)
	switch value := v.value.(type) {
	case *Expr:
		v.sequence = value
	case wrapped:
		v.sequence = value.unwrap()
	case command.Regional:
		v.sequence = Of(value)
	case Dict:
		return v.resolveDict(value, in)
	case lookedUp:
		v.sequence = Of(value.lookup().region)
	default:
		v.element, err = valueType(value)
		return err
	}
	v.value, v.element = nil, v.sequence.element
	switch {
	case v.sequence.err != nil || v.kind == Table:
		return v.sequence.err
	case in == nil:
		return errs.Invalidf("an Op has no position at which to read a region or an Expr; use a Table")
	case in.filtered:
		return errs.Invalidf("after a Filter there is no position at which to read a region or an Expr; use it in a Map before the Filter")
	case v.sequence.filtered:
		return errs.Invalidf("it is filtered, so its elements have no positions; Pack it first")
	case v.sequence.n != in.n:
		return errs.Invalidf("it has %d elements, and the input %d; to read at any position, use a Table", v.sequence.n, in.n)
	}
	return nil
}

func valueType(value any) (reflect.Type, error) {
	t, err := typeOfArgument(value)
	if err != nil {
		return nil, err
	}
	switch t.Kind() {
	case reflect.Int:
		return int64Type, nil
	case reflect.Uint:
		return uint64Type, nil
	case reflect.Pointer:
		return nil, errs.Invalidf("it is a %s; pass the value, or flow.Ref to read it at each Start", t)
	case reflect.Slice:
		return nil, errs.Invalidf("it is a %s; pass an array, or a buffer that holds it", t)
	}
	return t, checkElement(t)
}

func checkElement(t reflect.Type) error {
	if _, err := layout.ElementOf(t); err != nil {
		return errs.Invalidf("%w", err)
	}
	return nil
}

// isArray reports whether t is an array in C too, and not a vector.
func isArray(t reflect.Type) bool { return t.Kind() == reflect.Array && clc.Lanes(t) == 0 }
