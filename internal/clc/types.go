package clc

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/record"
)

// Types declares Go types in OpenCL C, with Go's layout and field names. One Go type is one C type,
// however often and wherever it is used. The zero value is ready for use.
//
// A field whose name is [Reserved] gets an underscore after it. Names outside ASCII stay as they are.
type Types struct {
	NoDoubles bool // a float64 among a struct's fields is declared as a ulong

	source   strings.Builder
	declared map[reflect.Type]cType // structs, and arrays that needed a name
	tags     names
	typedefs map[string]reflect.Type
}

// cType is how a variable is declared: base, its name, and then bounds.
type cType struct {
	base, bounds string
	align        int
}

// Source returns the declarations of all the types named so far, as whole lines.
func (ts *Types) Source() string { return ts.source.String() }

// Name declares t if need be, and returns the C type of an element of that Go type: a scalar, a
// vector (see [Lanes]), a struct, or the typedef of any other array. It fails if t cannot go on a device.
func (ts *Types) Name(t reflect.Type) (string, error) {
	element, err := layout.ElementOf(t)
	if err != nil {
		return "", err
	}
	if ts.declared == nil {
		ts.declared, ts.tags, ts.typedefs = map[reflect.Type]cType{}, names{}, map[string]reflect.Type{}
	}
	if lanes := Lanes(t); lanes > 1 {
		return fmt.Sprint(layout.ScalarName(element.Component), lanes), nil
	}
	c := ts.translate(t)
	if c.bounds == "" {
		return c.base, nil
	}
	if _, ok := ts.declared[t]; !ok {
		ts.declared[t] = cType{base: ts.tags.claim("clflow_array")}
		fmt.Fprintf(&ts.source, "typedef %s %s%s;\n", c.base, ts.declared[t].base, c.bounds)
	}
	return ts.declared[t].base, nil
}

// Typedef declares name as the type that Name gives for t. Repeating it does nothing.
func (ts *Types) Typedef(name string, t reflect.Type) error {
	switch earlier := ts.typedefs[name]; {
	case !IsIdentifier(name):
		return fmt.Errorf("%q is not an identifier", name)
	case Reserved(name):
		return fmt.Errorf("%q is reserved in OpenCL C", name)
	case earlier == t:
		return nil
	case earlier != nil:
		return fmt.Errorf("%q names both %s and %s", name, earlier, t)
	}
	base, err := ts.Name(t)
	if err != nil {
		return err
	}
	ts.typedefs[name] = t
	fmt.Fprintf(&ts.source, "typedef %s %s;\n", base, name)
	return nil
}

// Lookup returns what a parameter of the named type is, if Typedef declared it. The name may end in a star.
func (ts *Types) Lookup(name string) (layout.Type, bool) {
	t := ts.typedefs[strings.TrimRight(name, "* ")]
	switch {
	case t == nil:
		return layout.Type{}, false
	case Lanes(t) > 0:
		builtIn, _ := ts.Name(t)
		return layout.Typedef(name, builtIn), true
	}
	found := layout.Composite(layout.PartOf(t), int(t.Size()), false)
	found.Name, found.Align, found.IsArray = name, t.Align(), t.Kind() == reflect.Array
	return found, true
}

// Lanes returns 1 for a real number, and the length of the vector for a complex number or an
// array of 2, 4, 8 or 16 real ones. For any other type it returns 0.
func Lanes(t reflect.Type) int {
	switch kind := t.Kind(); {
	case layout.ScalarName(kind) != "":
		return 1
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		return 2
	case kind == reflect.Array && (t.Elem() == record.BoolType || t.Elem() == record.TimeType): // lanes would be plain numbers
	case kind == reflect.Array && Lanes(t.Elem()) == 1 && slices.Contains([]int{2, 4, 8, 16}, t.Len()):
		return t.Len()
	}
	return 0
}

// HasDoubles reports whether the C type of t holds a double. Padding holds none.
func HasDoubles(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && HasDoubles(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" && HasDoubles(field.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Float64 || t.Kind() == reflect.Complex128
}

// IsDoubles reports whether t is a double, or a vector or an array of them.
func IsDoubles(t reflect.Type) bool {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return t.Kind() != reflect.Struct && HasDoubles(t)
}

// translate returns the type of a field, where arrays stay arrays.
func (ts *Types) translate(t reflect.Type) cType {
	switch t.Kind() {
	case reflect.Complex64:
		return cType{base: "float2", align: 8}
	case reflect.Complex128:
		return cType{base: "double2", align: 16}
	case reflect.Array:
		c := ts.translate(t.Elem())
		c.bounds = fmt.Sprintf("[%d]%s", t.Len(), c.bounds)
		return c
	case reflect.Struct:
		if _, ok := ts.declared[t]; !ok {
			ts.declared[t] = ts.declareStruct(t)
		}
		return ts.declared[t]
	}
	return cType{base: layout.ScalarName(t.Kind()), align: int(t.Size())}
}

// FieldName returns what C calls a field of the struct t, or "" if it has no such field.
func FieldName(t reflect.Type, field reflect.StructField) string {
	if field.Name == "_" || field.Type.Size() == 0 {
		return ""
	}
	if !Reserved(field.Name) {
		return field.Name
	}
	taken := names{}
	for other := range t.Fields() {
		taken[other.Name] = true
	}
	return taken.claim(field.Name)
}

var notInIdentifier = regexp.MustCompile(`\W+`)

func (ts *Types) declareStruct(t reflect.Type) cType {
	body := structBody{taken: names{}, align: 1}
	for field := range t.Fields() {
		body.taken[FieldName(t, field)] = true
	}
	for field := range t.Fields() {
		switch {
		case field.Type.Size() == 0: // C has no empty types
		case field.Name == "_":
			body.padTo(int(field.Offset + field.Type.Size()))
		default:
			c := ts.translate(field.Type)
			if ts.NoDoubles && IsDoubles(field.Type) {
				c.base = strings.Replace(c.base, "double", "ulong", 1)
			}
			body.add(FieldName(t, field), field, c)
		}
	}
	if body.size < int(t.Size()) {
		body.padTo(int(t.Size())) // Rusticl 22 would leave it out, and misplace what follows
	}

	name, _, _ := strings.Cut(t.Name(), "[") // without type arguments
	tag := "struct " + ts.tags.claim("clflow_"+notInIdentifier.ReplaceAllString(name, "_"))
	fmt.Fprintf(&ts.source, "%s {%s };\n", tag, &body.text)
	return cType{base: tag, align: body.align}
}

// structBody lays out fields as a C compiler will, and steers each to its offset in Go.
type structBody struct {
	text        strings.Builder
	taken       names
	size, align int
}

func (b *structBody) add(name string, field reflect.StructField, c cType) {
	attributes := ""
	if c.align > field.Type.Align() {
		c.align = field.Type.Align()
		attributes = fmt.Sprintf(" __attribute__((packed, aligned(%d)))", c.align)
	}
	b.reach(int(field.Offset), c.align)
	declaration := fmt.Sprintf(" %s %s%s%s;", c.base, name, c.bounds, attributes)
	if strings.Count(c.bounds, "[") > 1 {
		flat := fmt.Sprintf("%s %s[%d]%s;", c.base, b.taken.claim("flat_"+name), countElements(field.Type), attributes)
		declaration = fmt.Sprintf("\n#ifdef %s\nunion { %s%s };\n#else\n%[3]s\n#endif\n", FlatArrays, flat, declaration)
	}
	b.text.WriteString(declaration)
	b.size = int(field.Offset + field.Type.Size())
	b.align = max(b.align, c.align)
}

// FlatArrays is a macro to define for a driver that miscounts the size of an array of arrays.
// Such a field then shares a union with an array of one dimension, which gives it its size.
const FlatArrays = "CLFLOW_FLAT_ARRAYS"

func countElements(t reflect.Type) int {
	if t.Kind() != reflect.Array {
		return 1
	}
	return t.Len() * countElements(t.Elem())
}

// reach pads up to offset, unless the compiler will get there by aligning.
func (b *structBody) reach(offset, align int) {
	if offset-b.size >= align {
		b.padTo(offset)
	}
}

// paddingPrefix starts the names of fields that Go's type does not have.
const paddingPrefix = "padding_at_"

func (b *structBody) padTo(offset int) {
	fmt.Fprintf(&b.text, " uchar %s[%d];", b.taken.claim(fmt.Sprint(paddingPrefix, b.size)), offset-b.size)
	b.size = offset
}
