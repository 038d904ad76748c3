package expr

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/typed"
)

// code is one piece of the user's OpenCL C, with what it can see.
type code struct {
	title string // for errors: "Map's code"
	text  string
	role  typed.Role

	subject      reflect.Type // of x, or of a and b
	result       reflect.Type
	named        reflect.Type // T, if that is not the result
	narrowed     bool         // as in Operand
	binary       bool         // it sees a and b in place of x
	seesPosition bool

	vars    []variable // by name
	helpers []string
}

// operands returns the names that the code sees without any variable.
func (c *code) operands() []string {
	switch {
	case c.binary:
		return []string{"a", "b"}
	case c.seesPosition:
		return []string{"x", "i"}
	}
	return []string{"x"}
}

func (c *code) t() reflect.Type { return cmp.Or(c.named, c.result) }

// usesDoubles reports whether a literal or a float64 variable is a double where nothing else decides, on a device that has them.
// That depends on this piece alone, so that fusing it with others changes no result.
func (c *code) usesDoubles() bool {
	return clc.HasDoubles(c.subject) || clc.HasDoubles(c.t()) ||
		slices.ContainsFunc(c.vars, func(v variable) bool { return v.kind != Value && clc.HasDoubles(v.element) })
}

// appendShape appends all that the generated function depends on, and that its place in a Plan does not imply.
func (c *code) appendShape(key []byte) []byte {
	key = appendText(appendText(key, c.title), c.text)
	key = appendNumber(key, len(c.helpers))
	for _, source := range c.helpers {
		key = appendText(key, source)
	}
	key = appendNumber(key, len(c.vars))
	for _, v := range c.vars {
		key = appendType(append(appendText(key, v.name), byte(v.kind)), cmp.Or(v.entry, v.element))
	}
	return key
}

func appendNumber(key []byte, n int) []byte { return binary.AppendUvarint(key, uint64(n)) }

func appendText(key []byte, text string) []byte { return append(appendNumber(key, len(text)), text...) }

// appendType appends the type's address: names can be equal where types are not, and types are never collected.
func appendType(key []byte, t reflect.Type) []byte {
	return binary.LittleEndian.AppendUint64(key, uint64(reflect.ValueOf(t).Pointer()))
}
