package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/clflow/clflow/stage"
)

// ParseJSON returns the objects of a text as structs, which may be nested. The text is one object after another, or one
// array of them. One object on each line is the fast form. Numbers, times and booleans may be in quotes, and NaN
// and Infinity may be bare. Of two equal keys the later wins, but a null after a value is rejected.
// Objects and arrays may be nested 256 deep.
//
// After a syntax error, or an object that is longer than [MaxRecord], parsing goes on at the next line after the
// record's first that has { in its first column. Within an array, either fails the run whatever [stage.OnReject] says.
//
// A broker's message is read on its own, and may be an array. A fault in it costs no more than the message.
func ParseJSON[T any](text *stage.Stream[byte], opts ...Option) *stage.Stream[T] {
	const name = "ParseJSON"
	o := configure(text.Pipeline(), name, opts)
	s, err := newSchema(reflect.TypeFor[T](), false)
	if err != nil {
		return refuse[T](text, name, err)
	}
	byKey := map[member]*field{}
	for _, f := range s.fields {
		byKey[member{f.parent, s.key(f.name)}] = f
	}
	return parse[T](text, format{name: name, kernel: "json.cl", rowSize: s.rowSize, newGrammar: func() grammar {
		return &jsonGrammar{
			schema: s, options: o, byKey: byKey,
			converter: converter{zone: o.zone, mark: '.'}, seen: make([]bool, len(s.fields)),
		}
	}})
}

// A member is a key within the object of a field, or at the top.
type member struct {
	parent *field
	key    string
}

// place is where a partition is, between its records.
type place uint8

const (
	atStart place = iota
	betweenObjects
	afterBracket
	afterComma
	afterElement
	afterArray
	skippingLine // after a syntax error
	skippingFromLineStart
)

type jsonGrammar struct {
	*schema
	*options
	byKey     map[member]*field
	converter converter

	place    place
	isFramed bool // its text is messages, each of which may be an array
	tokens   tokenizer
	lineEnd  lineEnd
	seen     []bool // by field, in the current object
	folded   []byte // the current key, in lower case
}

func (g *jsonGrammar) inArray() bool { return g.place >= afterBracket && g.place <= afterArray }

func (g *jsonGrammar) next(text []byte, end stage.End, out *batch) int {
	c := text[0]
	g.isFramed = g.isFramed || out.messages != nil
	switch {
	case g.place == skippingLine || g.place == skippingFromLineStart && c != '{':
		line, _, found := bytes.Cut(text, []byte{'\n'})
		g.place = skippingLine
		if found {
			g.place = skippingFromLineStart
		}
		return min(len(line)+1, len(text))
	case isSpace(c):
		return len(text) - len(bytes.TrimLeft(text, " \t\r\n"))
	case c == '[' && (g.place == atStart || g.place == betweenObjects && g.isFramed):
		g.place = afterBracket
	case c == ']' && (g.place == afterBracket || g.place == afterElement):
		g.place = afterArray
	case c == ',' && g.place == afterElement:
		g.place = afterComma
	case g.place == afterElement:
		return g.fail(text, end, &syntaxError{string(text[:1]), "a comma or ]"}, out)
	case g.place == afterArray:
		return g.fail(text, end,
			errors.New("there is more after the array; the text must be one array of objects, or one object after another"), out)
	case c != '{' && !g.inArray():
		return g.fail(text, end, errNoObject, out)
	default:
		return g.nextValue(text, end, out)
	}
	return 1
}

var (
	errNoObject  = errors.New("it is no JSON object; each record must be one, from { to }")
	errNotText   = errors.New("it is no JSON, and not UTF-8 text; unpack it, or " + saveAsUTF8)
	errOpenJSON  = fmt.Errorf("%w: the input ends within the JSON", io.ErrUnexpectedEOF)
	errOpenArray = fmt.Errorf("%w: the input ends before the ] of its array", io.ErrUnexpectedEOF)
)

func (g *jsonGrammar) nextValue(text []byte, end stage.End, out *batch) int {
	n, outcome := g.tokens.scan(text, g.maxRecord)
	switch {
	case outcome == tooLong:
		return g.fail(text, end, errTooLong(g.maxRecord), out)
	case outcome == badSyntax:
		return g.fail(text, end, g.tokens.err, out)
	case outcome == unclosed && end != 0:
		return g.fail(text, end, errOpenJSON, out)
	case outcome == unclosed:
		return 0
	case text[0] != '{':
		out.reject(text[:n], nil, errNoObject)
	default:
		g.readRecord(text[:n], out)
	}
	g.tokens.reset()
	if g.inArray() {
		g.place = afterElement
	} else {
		g.place = betweenObjects
	}
	return n
}

// fail gives up the record at the start of text, once it has the first line of that to show.
func (g *jsonGrammar) fail(text []byte, end stage.End, err error, out *batch) int {
	n := g.lineEnd.find(text, "\n", g.maxRecord, end)
	if n < 0 {
		return 0
	}
	line := bytes.TrimSuffix(text[:n], []byte{'\r'})
	if isBinary(line) {
		err = errNotText
	}
	if g.inArray() && !g.isFramed {
		out.abandon(*out.line, line, err)
	} else {
		out.reject(line, nil, err)
	}
	g.tokens.reset()
	g.place = skippingLine
	return n
}

func (g *jsonGrammar) finish(end stage.End, out *batch) {
	if g.inArray() && g.place != afterArray && end == stage.Complete {
		out.abandon(*out.line, nil, errOpenArray)
	}
}

func (g *jsonGrammar) endMessage(out *batch) {
	if g.inArray() && g.place != afterArray && !out.stopped {
		out.reject(nil, nil, errOpenArray)
	}
	g.place = betweenObjects
}

func (*jsonGrammar) isSettled() bool { return true }

func (g *jsonGrammar) readRecord(text []byte, out *batch) {
	clear(g.seen)
	f, err := g.readObject(text, 0, nil, out.add(g.zeroRow), out)
	if err == nil {
		f, err = g.lacks(text)
	}
	if err != nil {
		out.takeBack(g.zeroRow)
		out.reject(text, f, err)
	}
}

var (
	errNullAfterValue = errors.New("the object has its key twice, with a value and then with null; keep one")
	errNotString      = errors.New("is no string; put it in quotes, or give the field its type")
	errNotObject      = errors.New("is no object, and the field is a struct")
	errNotScalar      = errors.New("is an object or an array, and the field is no struct; make it one, or leave it out")
)

// readObject reads the object that starts at a token, for the given field or the top. It returns the field to blame.
func (g *jsonGrammar) readObject(text []byte, start int, parent *field, row unsafe.Pointer, out *batch) (*field, error) {
	tokens := g.tokens.tokens
	for i := start + 1; i < tokens[start].next-1; i = tokens[i+1].next {
		f, t := g.lookUp(parent, unquote(text, tokens[i])), tokens[i+1]
		value := text[t.from:tokens[t.next-1].to]
		if f == nil || string(value) == "null" && !g.seen[f.index] {
			continue
		}
		g.seen[f.index] = true
		var err error
		switch {
		case string(value) == "null":
			err = errNullAfterValue
		case f.kind == kindObject && value[0] == '{':
			f, err = g.readObject(text, i+1, f, row, out)
		case f.kind == kindObject:
			err = &valueError{string(value), errNotObject}
		case value[0] == '{' || value[0] == '[':
			err = &valueError{string(value), errNotScalar}
		case value[0] == '"':
			err = g.converter.set(row, f, unquote(text, t), &out.strings)
		case f.kind == kindString:
			err = &valueError{string(value), errNotString}
		default:
			err = g.converter.set(row, f, value, &out.strings)
		}
		if err != nil {
			return f, err
		}
	}
	return nil, nil
}

// unquote leaves the escapes of a string that is not UTF-8, which encoding/json would mend in silence.
func unquote(text []byte, t token) []byte {
	var s string
	if quoted := text[t.from:t.to]; t.escaped && utf8.Valid(quoted) && json.Unmarshal(quoted, &s) == nil {
		return []byte(s)
	}
	return text[t.from+1 : t.to-1]
}

func (g *jsonGrammar) lookUp(parent *field, key []byte) *field {
	g.folded = g.folded[:0]
	for _, c := range key {
		if c >= utf8.RuneSelf && g.hasForeignNames {
			return g.byKey[member{parent, g.key(string(key))}]
		}
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		g.folded = append(g.folded, c)
	}
	return g.byKey[member{parent, unsafe.String(unsafe.SliceData(g.folded), len(g.folded))}]
}

// lacks returns the first field that the current object should have had.
func (g *jsonGrammar) lacks(text []byte) (*field, error) {
	i := slices.IndexFunc(g.fields, func(f *field) bool {
		return !g.seen[f.index] && !f.optional && (f.parent == nil || g.seen[f.parent.index])
	})
	if i < 0 {
		return nil, nil
	}
	var keys []string
	tokens := g.tokens.tokens
	for k := 1; k < len(tokens)-1; k = tokens[k+1].next {
		key := unquote(text, tokens[k])
		if g.lookUp(nil, key) != nil {
			return g.fields[i], errMissing
		}
		keys = append(keys, string(key))
	}
	return g.fields[i], &keysError{keys, g.top}
}

// A keysError is for an object that seems to be of another kind.
type keysError struct {
	keys   []string
	fields []*field
}

func (e *keysError) Error() string {
	return fmt.Sprintf("the object has none of the keys %s; it has %.20q; name a field's key with a json tag",
		strings.Join(namesOf(e.fields), ", "), e.keys[:min(len(e.keys), 20)])
}

func (g *jsonGrammar) steady() bool {
	return g.place == betweenObjects || g.place == afterComma && !g.isFramed
}

func (g *jsonGrammar) plan() plan {
	return plan{
		options: g.options, zeroRow: g.zeroRow, fillsRow: g.fillsRow,
		mark: '.', fields: g.fields, keys: g.schema, inArray: g.inArray(),
	}
}
