package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/record"
)

// The leaves of a record's row. A record.Bool is boolType, though C holds it in a uchar.
var (
	stringType = &cType{kind: stringKind, name: "string", size: int(record.StringType.Size()), align: record.StringType.Align()}
	// timeType is the type of a place. What is read from one is a long.
	timeType = &cType{kind: integerKind, name: "long", bits: 64, lanes: 1, signed: true}

	leafTypes = map[reflect.Type]*cType{record.StringType: stringType, record.BoolType: boolType, record.TimeType: timeType}
)

// String names the type in errors.
func (t *cType) String() string {
	if t == timeType {
		return "time (long)"
	}
	return t.name
}

// advice says what can be done with a t that was taken for something else.
func (t *cType) advice() string {
	switch {
	case t == stringType:
		return stringAdvice
	case t.null:
		return fmt.Sprintf("use its .%s, and .Valid to see whether there is one", t.fields[0].name)
	}
	return ""
}

// refuseOpaque is for values that are about to be used as numbers.
func (p *parser) refuseOpaque(values ...value) {
	for _, v := range values {
		if advice := v.typ.advice(); advice != "" {
			p.fail(v.start, fmt.Sprintf("a %s is not a number", v.typ), advice)
		}
	}
}

// holds reports whether t, or a part of it at any depth, passes the test.
func (t *cType) holds(test func(*cType) bool) bool {
	if t.kind == arrayKind {
		return t.elem.holds(test)
	}
	return test(t) || slices.ContainsFunc(t.fields, func(f field) bool { return f.typ.holds(test) })
}

func (t *cType) isString() bool { return t == stringType }
func (t *cType) isTime() bool   { return t == timeType }
func (t *cType) isNull() bool   { return t.null }

// checkAlias refuses a pointer through which the bytes of a string or a bool could be used as something else.
func (p *parser) checkAlias(v value, to *cType) {
	from := v.typ
	for from.elem != nil && to.elem != nil {
		from, to = from.elem, to.elem
	}
	isOpaque := func(t *cType) bool { return t == stringType || t == boolType }
	if from != to && (from.holds(isOpaque) || to.holds(isOpaque)) {
		p.fail(v.start, fmt.Sprintf("a pointer to '%s' cannot become one to '%s'", from, to),
			"the bytes of a string or a bool are not for code; use the fields by name")
	}
}

// zeroTimes returns an initialiser for each time within a t whose path is not among those given, since its zero is not 0.
func zeroTimes(t *cType, path string, given map[string]bool) (texts []string) {
	switch {
	case given[path] || t.union || !t.holds((*cType).isTime):
		return nil
	case t == timeType:
		return []string{path + " = LONG_MIN"}
	}
	for i := range t.parts() {
		part, selector := t.part(i)
		texts = append(texts, zeroTimes(part, path+selector, given)...)
	}
	return texts
}

// zeroOf returns an initialiser for Go's zero value.
func zeroOf(t *cType) string {
	switch {
	case t == timeType:
		return "LONG_MIN"
	case t.isNumber():
		return "0"
	}
	return "{" + strings.Join(zeroTimes(t, "", nil), ", ") + "}"
}

// withClearNulls returns the piece's result, in which each null has the zero value.
func (p *parser) withClearNulls(text string) string {
	if !p.result.holds((*cType).isNull) {
		return text
	}
	return fmt.Sprintf("({ %s __r = %s; %s __r; })", p.Spell(p.piece.Result), text, clearNulls(p.result, "__r"))
}

func clearNulls(t *cType, place string) string {
	switch {
	case !t.holds((*cType).isNull):
		return ""
	case t.null && t.fields[0].typ == stringType:
		return fmt.Sprintf("if (!%[1]s.Valid) %[2]s.At = %[2]s.Len = %[2]s.Text = 0;", place, place+"."+t.fields[0].name)
	case t.null:
		return fmt.Sprintf("if (!%[1]s.Valid) %[1]s.%s = %s;", place, t.fields[0].name, zeroOf(t.fields[0].typ))
	case t.kind == arrayKind:
		k := fmt.Sprint("__k", len(place))
		return fmt.Sprintf("for (int %[1]s = 0; %[1]s < %[2]d; %[1]s++) { %[3]s }", k, t.length, clearNulls(t.elem, place+"["+k+"]"))
	}
	var text strings.Builder
	for _, f := range t.fields {
		text.WriteString(clearNulls(f.typ, place+"."+f.name))
	}
	return text.String()
}
