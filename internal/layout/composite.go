package layout

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Part is a field of a C struct, or a whole struct or array.
type Part struct {
	Name         string
	Offset, Size int    // the offset is in the whole, taking the first element of each array on the way
	Element      Type   // its type, or that of its elements
	Parts        []Part // of Element
}

// composite says what each byte of a struct or an array is.
type composite struct {
	bytes   []cell
	offsets map[member][]int // in the whole; several if names differ only in case, or a struct fills another
	verdict sync.Map         // *Element to error, since commands are built often
}

// A member is a field of the struct, at any depth, that has this place in the whole.
type member struct {
	start, size int
	name        string // a plainName
}

// cell is one byte. The zero cell is padding.
type cell struct {
	kind       reflect.Kind // of the number that it is a part of
	starts     bool
	eitherSign bool
	unknown    bool // it may be anything
}

// Composite returns the type of a struct or an array. If partial is set, it may have fields that whole lacks.
func Composite(whole Part, align int, partial bool) Type {
	c := &composite{bytes: make([]cell, whole.Size), offsets: map[member][]int{}}
	c.paint(whole, 0)
	// A gap that no alignment explains is a field that the text did not show.
	for start := 0; start < len(c.bytes); start++ {
		end := start
		for end < len(c.bytes) && c.bytes[end] == (cell{}) {
			end++
		}
		if partial || end-start >= align {
			copy(c.bytes[start:end], slices.Repeat([]cell{{unknown: true}}, end-start))
		}
		start = end
	}
	return Type{Size: whole.Size, Struct: whole.Element.Struct, composite: c}
}

// paint marks the bytes of each element of p.
func (c *composite) paint(p Part, shift int) {
	t := p.Element
	for at := 0; at < p.Size && t.Size > 0; at += t.Size {
		for _, field := range p.Parts {
			key := member{shift + at + p.Offset, t.Size, plainName(field.Name)}
			c.offsets[key] = append(c.offsets[key], shift+at+field.Offset)
			c.paint(field, shift+at)
		}
		start := min(shift+at+p.Offset, len(c.bytes))
		bytes := c.bytes[start:min(start+t.Size, len(c.bytes))]
		for i := 0; i < len(bytes) && p.Parts == nil; i++ {
			bytes[i] = t.cellAt(i)
		}
	}
}

func (t Type) cellAt(i int) cell {
	if !t.Known() || i >= t.Lanes*scalarSizes[t.Component] { // as the fourth lane of a float3 is
		return cell{unknown: true}
	}
	// C's text is signed, and Go's is not.
	eitherSign := t.EitherSign || t.Size == 1 && t.Component == reflect.Int8
	return cell{kind: t.Component, starts: i%scalarSizes[t.Component] == 0, eitherSign: eitherSign}
}

// PartOf describes a Go type as C sees it when flow.Struct has declared it.
func PartOf(t reflect.Type) Part { return partAt(t, "", 0) }

func partAt(t reflect.Type, name string, offset int) Part {
	p := Part{Name: name, Offset: offset, Size: int(t.Size())}
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		e, _ := ElementOf(t) // its whole has passed
		p.Element = ParseType(scalarNames[e.Component])
		return p
	}
	p.Element = Type{Size: int(t.Size()), Struct: true}
	for field := range t.Fields() {
		if field.Name != "_" && field.Type.Size() > 0 {
			p.Parts = append(p.Parts, partAt(field.Type, field.Name, offset+int(field.Offset)))
		}
	}
	return p
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// check reports how elements of type e differ from the composite, whose size theirs is a multiple of if they hold structs.
func (c *composite) check(e *Element) error {
	verdict, ok := c.verdict.Load(e)
	if !ok {
		verdict = c.compare(e)
		c.verdict.Store(e, verdict)
	}
	err, _ := verdict.(error)
	return err
}

func (c *composite) compare(e *Element) error {
	if holdsStruct(e.Type) {
		covered := make([]bool, e.Size)
		if err := c.compareAt(e.Type, "", 0, covered); err != nil {
			return err
		}
		for at, is := range covered {
			if want := c.bytes[at%len(c.bytes)]; !is && want.kind != reflect.Invalid {
				return fmt.Errorf("it has no field for the %s at byte %d", scalarNames[want.kind], at)
			}
		}
		return nil
	}
	return c.comparePlain(e)
}

// comparePlain checks numbers that fill the fields in turn, or bytes that were cast.
func (c *composite) comparePlain(e *Element) error {
	for at, want := range c.bytes {
		if want.starts && e.Component != reflect.Uint8 && !want.holds(e.Component) {
			return fmt.Errorf("it has only %s, and C has a %s at byte %d", e.Component, scalarNames[want.kind], at)
		}
	}
	size := len(c.bytes)
	whole := size == 0 || e.Size%size == 0
	evenPart := size%e.Size == 0 && !slices.Contains(c.bytes, cell{}) // a shorter array has most likely left out the padding
	if e.Type.Kind() == reflect.Array && !whole && !evenPart {
		return fmt.Errorf("it has %d bytes, and C's type %d", e.Size, size)
	}
	return nil
}

func (b cell) holds(kind reflect.Kind) bool {
	return b.kind == kind || b.eitherSign && isInteger(kind) && scalarSizes[kind] == scalarSizes[b.kind]
}

var paddingName = regexp.MustCompile(`(?i)(^|\.)_*(pad|unused|reserved|spare)[^.]*$`)

// compareAt checks a part of a Go element, and marks the bytes that it covers.
func (c *composite) compareAt(t reflect.Type, path string, offset int, covered []bool) error {
	switch t.Kind() {
	case reflect.Array:
		for i := range t.Len() {
			if err := c.compareAt(t.Elem(), path, offset+i*int(t.Elem().Size()), covered); err != nil {
				return err
			}
		}
		return nil
	case reflect.Struct:
		return c.compareFields(t, path, offset, covered)
	}
	e, _ := ElementOf(t)
	size := scalarSizes[e.Component]
	for i := range e.Size {
		at := (offset + i) % len(c.bytes)
		switch want := c.bytes[at]; {
		case want.unknown, want.holds(e.Component) && want.starts == (i%size == 0):
		case want.kind != reflect.Invalid:
			return fmt.Errorf("its field %s is a %s at byte %d, where C has a %s", path[1:], e.Component, at, scalarNames[want.kind])
		case !paddingName.MatchString(path):
			return fmt.Errorf("its field %s is at byte %d, where C has padding, which is spelled _", path[1:], at)
		}
		covered[offset+i] = true
	}
	return nil
}

func (c *composite) compareFields(t reflect.Type, path string, offset int, covered []bool) error {
	for field := range t.Fields() {
		at := offset + int(field.Offset)
		start := offset % len(c.bytes)
		got := start + int(field.Offset)
		want := c.offsets[member{start, int(t.Size()), plainName(field.Name)}]
		switch {
		case field.Name == "_":
			for i := range int(field.Type.Size()) {
				covered[at+i] = true
			}
			continue
		case want != nil && !slices.Contains(want, got):
			return fmt.Errorf("its field %s is at byte %d, and C's at %d", (path + "." + field.Name)[1:], got, want[0])
		}
		if err := c.compareAt(field.Type, path+"."+field.Name, at, covered); err != nil {
			return err
		}
	}
	return nil
}
