package agg

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/store"
)

// Each kind of Field adds what it needs to the design of an entry, and gives its column the function that reads that.

// A result is what a row is made from.
type result struct {
	start       int64 // of its window
	keys, tails []uint64
	totals      []uint64
	answers     []float64 // to the design's questions
	from        []byte    // the text that its strings lie in,
	to          *record.Text
	joined      []byte // room for a string's head and tail
}

// stringAt returns the bytes of a string in an entry.
func stringAt(words []byte, text []byte) []byte {
	at, length := binary.LittleEndian.Uint32(words), binary.LittleEndian.Uint32(words[4:])
	if length == 0 {
		return nil
	}
	return text[8*int(at):][:length]
}

func (d *design) add(c *column) error {
	if c.verb == count {
		c.write = func(row unsafe.Pointer, r *result) (bool, error) {
			return true, c.setWhole(row, whole{low: r.totals[0]})
		}
		return nil
	}
	var of reflect.Type
	if !c.isNumber() || c.verb == fold {
		of = c.value
	}
	o, err := d.operand(c, c.code, of)
	switch {
	case err != nil:
		return err
	case o.isNull && !c.isNull && c.verb != sum && c.verb != fold && c.verb != window:
		return fmt.Errorf("%s: %q may be null, so the field must be a sql.Null", c.title(), c.code)
	case c.verb == sum && o.class() == float && !c.isFloat():
		return fmt.Errorf("%s: %q gives a float, so the field must be one, and not %s", c.title(), c.code, c.goType)
	}
	switch c.verb {
	case window:
		d.time = fmt.Sprintf("(%s ? %s : LONG_MIN)", o.valid(), o.value())
		c.write = func(row unsafe.Pointer, r *result) (bool, error) {
			return true, c.setNumber(row, signed, uint64(r.start))
		}
	case key:
		d.key(c, o)
	case sum, mean:
		d.sum(c, o)
	case least, greatest:
		d.extreme(c, o)
	case quantile:
		return d.quantile(c, o)
	case last:
		return d.last(c, o)
	case fold:
		d.fold(c, o)
	}
	return nil
}

// headBytes is how much of a string key is in its two words.
const headBytes = 15

func (d *design) key(c *column, o operand) {
	if o.of == record.StringType {
		d.stringKey(c, o)
		return
	}
	validAt, value, class := -1, o.value(), o.class()
	if o.isNull {
		validAt = d.addKey(o.valid(), keyWord{})
	}
	if class == float {
		value = "floor(" + value + ")"
	}
	at := d.addKey(o.call("value_rank", value), keyWord{})
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		if validAt >= 0 && r.keys[validAt] == 0 {
			return false, nil
		}
		return true, c.setNumber(row, class, class.fromRank(r.keys[at]))
	}
}

func (d *design) stringKey(c *column, o operand) {
	tail := d.tails
	d.tails++
	at := d.addKey("", keyWord{isBytes: true})
	d.addKey("", keyWord{isBytes: true, tail: tail + 1})
	fmt.Fprintf(&d.setKeys, "set_string_key(TEXTS, anything, %s, %s, e.key + %d, e.tail%d); ", o.valid(), o.value(), at, tail)
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		head := store.Bytes(r.keys[at : at+2])
		length := int(head[headBytes]) - 1
		if length < 0 {
			return false, nil
		}
		r.joined = append(r.joined[:0], head[:min(length, headBytes)]...)
		r.joined = append(r.joined, stringAt(store.Bytes(r.tails[2*tail:]), r.from)...)
		*record.At[record.String](row, c.at) = record.Add(r.to, r.joined)
		return true, nil
	}
}

// addCount returns the place of the count of the records for which a condition holds.
func (d *design) addCount(condition string) int {
	at, _ := d.addTotal(total{"ulong", 1, "$ = " + condition + ";", "a->$ += b.$;"})
	return at
}

// sum needs no test for a null, whose value is zero.
func (d *design) sum(c *column, o operand) {
	t, isFloat := total{"Whole", 2, "$ = " + o.call("sum", o.value()) + ";", "a->$ = add_wholes(a->$, b.$);"}, o.class() == float
	if isFloat {
		t = total{"Real", 3, t.set, "add_real(&a->$, b.$);"}
	}
	if o.of.Kind() == reflect.Float32 {
		t.set = "$ = sum_single(" + o.bits(o.value()) + ");"
		t.join = "add_single(in_batch, &a->$, b.$);"
	}
	at, _ := d.addTotal(t)
	countAt := d.addCount(o.valid())
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		words, n := r.totals[at:], r.totals[countAt]
		switch {
		case n == 0:
			return false, nil
		case c.verb == sum && !isFloat:
			return true, c.setWhole(row, whole{words[0], words[1]})
		case !isFloat:
			return true, c.setFloat(row, whole{words[0], words[1]}.scaled(0, n))
		case c.verb == sum:
			n = 1
		}
		x, fits := realOver(words, n)
		if !fits {
			return true, c.misfit("beyond 10³⁰⁸")
		}
		return true, c.setFloat(row, x)
	}
}

// addExtreme returns the function that gives the bits of the least or the greatest value.
func (d *design) addExtreme(o operand, which verb) func(*result) uint64 {
	set := fmt.Sprintf("$ = extremes(%s, %s);", o.valid(), o.call("ranks", o.value()))
	at, _ := d.addTotal(total{"Extremes", 2, set, "add_extremes(&a->$, b.$);"})
	class, offset := o.class(), uint64(signBit)
	if class == float {
		offset += 1<<52 - 1 // as in ranks_float
	}
	if which == least {
		return func(r *result) uint64 { return class.fromRank(^(r.totals[at+1] - offset)) }
	}
	return func(r *result) uint64 { return class.fromRank(r.totals[at] - offset) }
}

func (d *design) extreme(c *column, o operand) {
	bits, countAt, class := d.addExtreme(o, c.verb), d.addCount(o.valid()), o.class()
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		if r.totals[countAt] == 0 {
			return false, nil
		}
		return true, c.setNumber(row, class, bits(r))
	}
}

func (d *design) quantile(c *column, o operand) error {
	sketch := o.ranks() + ", " + o.call("bucket", o.value())
	if !slices.Contains(d.sketches, sketch) {
		d.sketches = append(d.sketches, sketch)
	}
	if len(d.sketches) >= maxSketches {
		return fmt.Errorf("%s: a Group has at most %d different codes in its Quantiles", c.title(), maxSketches-1)
	}
	asked := len(d.questions)
	d.questions = append(d.questions, question{uint32(slices.Index(d.sketches, sketch)), c.q})
	lowest, highest, countAt, class := d.addExtreme(o, least), d.addExtreme(o, greatest), d.addCount(o.valid()), o.class()
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		if r.totals[countAt] == 0 {
			return false, nil
		}
		x := r.answers[asked]
		if class != float { // a bucket may hold just one integer, at its edge
			x = math.Trunc(x)
		}
		return true, c.setFloat(row, min(max(x, class.float(lowest(r))), class.float(highest(r))))
	}
	return nil
}

// held returns a total that has some words of its own, then whether there is a value, and then that.
func held(valid, value string, size uintptr, ownMembers string, ownWords int) total {
	words := (int(size) + 7) / 8
	return total{
		cType: fmt.Sprintf("struct { %s ulong valid; uint value[%d]; }", ownMembers, 2*words), words: ownWords + 1 + words,
		set: fmt.Sprintf("$.valid = %s; PUT($.value, %s)", valid, value),
	}
}

func (d *design) last(c *column, o operand) error {
	by, err := d.operand(c, c.by, nil)
	if err != nil {
		return err
	}
	isNumber, class, value, size := c.isNumber(), o.class(), o.value(), o.of.Size()
	if isNumber { // a float has as many bits on a device without doubles
		value, size = o.bits(value), 8
	}
	t := held(o.valid(), value, size, "Turn turn;", 2)
	t.set += fmt.Sprintf(" $.turn = turn_of(%s, %s, origin + i);", by.ranks(), by.call("value_rank", by.value()))
	t.join = "if (is_later(b.$.turn, a->$.turn)) a->$ = b.$;"
	at, name := d.addTotal(t)
	offsets := stringOffsets(o.of, 0)
	for _, offset := range offsets {
		if place := fmt.Sprintf("%s.value + %d", name, offset/4); !slices.Contains(d.strings, place) {
			d.strings = append(d.strings, place)
			d.stringsAt = append(d.stringsAt, 8*(at+3)+int(offset))
		}
	}
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		valid, words := r.totals[at+2] != 0, r.totals[at+3:]
		switch {
		case !valid:
			return false, nil
		case isNumber:
			return true, c.setNumber(row, class, words[0])
		}
		c.setBytes(row, store.Bytes(words))
		for _, offset := range offsets {
			*record.At[record.String](row, c.at+offset) = record.Add(r.to, stringAt(store.Bytes(words)[offset:], r.from))
		}
		return true, nil
	}
	return nil
}

// stringOffsets returns those of the strings in a row that lies at the given offset.
func stringOffsets(t reflect.Type, at uintptr) (offsets []uintptr) {
	switch {
	case t == record.StringType:
		return []uintptr{at}
	case t.Kind() == reflect.Array:
		for i := range t.Len() {
			offsets = append(offsets, stringOffsets(t.Elem(), at+uintptr(i)*t.Elem().Size())...)
		}
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			offsets = append(offsets, stringOffsets(field.Type, at+field.Offset)...)
		}
	}
	return offsets
}

func (d *design) fold(c *column, o operand) {
	t, k := held(o.valid(), o.value(), o.of.Size(), "", 0), len(d.ops)
	d.ops = append(d.ops, c.op)
	t.join = fmt.Sprintf("if (!a->$.valid) a->$ = b.$; "+
		"else if (b.$.valid) { Value%[1]d both = combine%[1]d(GET(Value%[1]d, a->$.value), GET(Value%[1]d, b.$.value)); "+
		"PUT(a->$.value, both) }", k)
	at, _ := d.addTotal(t)
	identity := reflect.New(c.folded)
	identity.Elem().Set(reflect.ValueOf(c.op.Identity()))
	c.write = func(row unsafe.Pointer, r *result) (bool, error) {
		valid := r.totals[at] != 0
		switch {
		case valid:
			c.setBytes(row, store.Bytes(r.totals[at+1:]))
		case !c.isNull:
			c.setBytes(row, bytesOf(identity))
		}
		return valid, nil
	}
}
