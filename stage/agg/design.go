package agg

import (
	"cmp"
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/bridge"
)

//go:embed kernels
var kernels embed.FS

// A design is how a Group's entries are laid out on a device, and the code that fills them. An entry is words:
//
//	hash    keys, of which a pane is the first    the tails of the strings among them    totals, of which the count is the first
type design struct {
	target expr.Target
	codes  []string
	in     *expr.Expr    // with no elements
	pieces []bridge.Code // for each of the codes, likewise

	parts     []part
	ops       []*expr.Op
	keys      []keyWord
	tails     int
	totals    []total
	setKeys   strings.Builder
	strings   []string // among the totals, in C
	stringsAt []int    // the same, as bytes from the start of the totals
	uses      []place  // the totals that the columns have asked for, in order, shared or not
	sketches  []string // the last arguments of EACH_SKETCH's DO
	questions []question
	time      string // the record's, in C
}

// A part is what one piece of code gives for each record.
type part struct {
	code     int
	t, out   reflect.Type
	narrowed bool
	title    string
}

// A keyWord is one that entries are sorted by.
type keyWord struct {
	isBytes bool // of a string, whose first is the lowest
	tail    int  // 1 + the number of the tail that follows it, or 0
}

// A total is a member of the kernels' Totals. In set and join, $ stands for its name.
type total struct {
	cType     string
	words     int
	set, join string
}

// A place is that of a total among the totals, in words.
type place struct{ At, Words int }

func (d *design) keysAt() int   { return 1 }
func (d *design) tailsAt() int  { return d.keysAt() + len(d.keys) }
func (d *design) totalsAt() int { return d.tailsAt() + 2*d.tails }

// wordsBefore returns the place of the ith total within the totals.
func (d *design) wordsBefore(i int) (words int) {
	for _, t := range d.totals[:i] {
		words += t.words
	}
	return words
}

func (d *design) totalWords() int { return d.wordsBefore(len(d.totals)) }
func (d *design) entryWords() int { return d.totalsAt() + d.totalWords() }

func newDesign(dev *clmem.Device, codes []string, operands bridge.Operands, columns []*column) (*design, error) {
	d := &design{target: algo.TargetOf(dev), codes: codes}
	d.in, d.pieces = operands.Shapes(dev)
	d.addKey("pane", keyWord{})
	d.addCount("1")
	for _, c := range columns {
		if err := d.add(c); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// addKey returns the index of a word among the keys.
func (d *design) addKey(value string, word keyWord) int {
	if value != "" {
		fmt.Fprintf(&d.setKeys, "e.key[%d] = %s; ", len(d.keys), value)
	}
	d.keys = append(d.keys, word)
	return len(d.keys) - 1
}

// addTotal returns the place of a total, which fields may share, and its name.
func (d *design) addTotal(t total) (at int, name string) {
	i := slices.Index(d.totals, t)
	if i < 0 {
		i = len(d.totals)
		d.totals = append(d.totals, t)
	}
	d.uses = append(d.uses, place{d.wordsBefore(i), t.words})
	return d.wordsBefore(i), totalName(i)
}

func totalName(i int) string {
	if i == 0 {
		return "count"
	}
	return fmt.Sprint("total", i)
}

// An operand is a part, as the totals see it.
type operand struct {
	name   string // in C
	isNull bool
	of     reflect.Type // its value
}

// operand adds the part for a column's code. Its value has the given type, or with nil the one that the code gives.
func (d *design) operand(c *column, code string, of reflect.Type) (operand, error) {
	p := part{code: slices.Index(d.codes, code), title: c.title()}
	p.t, p.narrowed = d.typeInCode(c)
	gives, err := p.operand(d.pieces).Gives(d.in, d.target)
	switch {
	case err != nil:
		return operand{}, err
	case of == nil && (gives.Type == nil || gives.Type == record.StringType):
		return operand{}, fmt.Errorf("%s: %q does not give a number", c.title(), code)
	case of == nil:
		of = gives.Type
	}
	p.out = of
	if gives.Null {
		p.out = record.NullOf(of)
	}
	i := slices.IndexFunc(d.parts, func(other part) bool { return other.code == p.code && other.t == p.t && other.out == p.out })
	if i < 0 {
		i = len(d.parts)
		d.parts = append(d.parts, p)
	}
	o := operand{name: fmt.Sprint("part", i), isNull: gives.Null, of: of}
	c.gives += ", of " + o.kind()
	return o, nil
}

// typeInCode returns T, and whether that has a float32 for want of doubles. A sql.Null has the
// widest of its kind, so that (T){v, cond} loses nothing of v before the result is checked.
func (d *design) typeInCode(c *column) (t reflect.Type, narrowed bool) {
	t = c.value
	switch {
	case c.verb == fold || !c.isNumber():
		return c.inRow, false
	case c.isFloat() && !d.target.Doubles:
		t, narrowed = reflect.TypeFor[float32](), t.Kind() == reflect.Float64
	case c.isFloat() && c.isNull:
		t = reflect.TypeFor[float64]()
	case c.isNull && t.Size() < 8:
		t = reflect.TypeFor[int64]()
	}
	if c.isNull {
		t = record.NullOf(t)
	}
	return t, narrowed
}

func (p part) operand(pieces []bridge.Code) expr.Operand {
	return expr.Operand{Title: p.title, Text: pieces[p.code].Text, Vars: pieces[p.code].Vars, T: p.t, Narrowed: p.narrowed}
}

func (o operand) value() string {
	if o.isNull {
		return o.name + ".V"
	}
	return o.name
}

func (o operand) valid() string {
	if o.isNull {
		return "(" + o.name + ".Valid != 0)"
	}
	return "1"
}

func (o operand) class() class {
	switch zero := reflect.Zero(o.of); {
	case zero.CanFloat():
		return float
	case zero.CanUint():
		return unsigned
	}
	return signed
}

// kind is all that an entry's words depend on.
func (o operand) kind() string {
	kind := "values"
	if zero := reflect.Zero(o.of); zero.CanFloat() || zero.CanInt() || zero.CanUint() {
		kind = string(o.class()) + " numbers"
	}
	if o.isNull {
		kind += " or nulls"
	}
	return kind
}

// bits returns those of a number, given its C.
func (o operand) bits(value string) string {
	switch o.of.Kind() {
	case reflect.Float32:
		return "widened(" + value + ")"
	case reflect.Float64:
		return "as_ulong(" + value + ")"
	}
	return "(ulong)" + value
}

// call applies the kernels' function for the operand's class.
func (o operand) call(function, value string) string {
	return fmt.Sprintf("%s_%s(%s)", function, o.class(), o.bits(value))
}

// ranks returns the condition that the operand is neither null nor NaN.
func (o operand) ranks() string {
	if o.class() == float {
		return fmt.Sprintf("(%s & !is_nan(%s))", o.valid(), o.bits(o.value()))
	}
	return o.valid()
}

// plan returns what computes the parts from the given input.
func (d *design) plan(in *expr.Expr, pieces []bridge.Code) (*expr.Plan, error) {
	err := in.Err()
	parts := make([]*expr.Expr, len(d.parts))
	for i, p := range d.parts {
		parts[i] = p.operand(pieces).As(p.out, in)
		err = cmp.Or(err, parts[i].Err())
	}
	if err != nil {
		return nil, err
	}
	return expr.NewTuple(in, parts, d.ops), nil
}

// source returns the kernels.
func (d *design) source(t timing, judgesClocks bool, closed []period) string {
	var s strings.Builder
	define := func(name, value string) { fmt.Fprintf(&s, "#define %s %s\n", name, value) }
	include := func(files ...string) {
		for _, file := range files {
			text, _ := kernels.ReadFile("kernels/" + file) // it is embedded
			s.WriteString(strings.ReplaceAll(string(text), "\r\n", "\n"))
		}
	}
	fmt.Fprintf(&s, "enum { ACCEPTED = %d, IS_LATE = %d, NO_TIME = %d, HEAD = %d, KEY_WORDS = %d };\n",
		accepted, isLate, noTime, headBytes, len(d.keys))
	fmt.Fprintf(&s, "enum { SPARE_BITS = %d, HAS_PLUS_INFINITY = %d, HAS_MINUS_INFINITY = %d };\n", spareBits,
		hasPlusInfinity, hasMinusInfinity)
	fmt.Fprintf(&s, "enum { BUCKET_BITS = %d, BUCKET_BIAS = %d, ZERO_BUCKET = %d, SKETCH_SHIFT = %d };\n",
		bucketBits, bucketBias, zeroBucket, sketchShift)
	if !judgesClocks {
		t.late = forever
	}
	fmt.Fprintf(&s, "#define EARLIEST (%dL)\n#define HOP %dUL\n#define LATE %dUL\n#define NONE %du\n",
		t.earliest, t.hop, t.late, uint32(none))
	if d.time != "" {
		define("TIME", d.time)
	}
	if len(closed) > 0 {
		var bounds strings.Builder
		for _, p := range closed {
			fmt.Fprintf(&bounds, "%dUL, %dUL, ", p.From, p.To)
		}
		define("CLOSED_PANES", bounds.String())
	}
	family := "cpu.cl"
	if d.target.GPU {
		family = "gpu.cl"
		define("GPU", "")
	} else if d.target.Doubles {
		define("FAST_DOUBLES", "")
	}
	include("totals.cl")
	s.WriteString(d.declarations())
	include("entry.cl", "clock.cl", family, "table.cl")
	if len(d.sketches) > 0 {
		include("pairs.cl")
	}
	if t.panes > 1 {
		include("slide.cl")
	}
	return s.String()
}

// declarations returns those that kernels/entry.cl lists.
func (d *design) declarations() string {
	var members, set, join, tails, eachTail, eachString, eachSketch, eachReal strings.Builder
	for i, t := range d.totals {
		fmt.Fprintf(&members, "%s %s; ", t.cType, totalName(i))
		set.WriteString(strings.ReplaceAll(t.set, "$", "e.totals."+totalName(i)) + " ")
		join.WriteString(strings.ReplaceAll(t.join, "$", totalName(i)) + " ")
		if t.cType == "Real" {
			fmt.Fprintf(&eachReal, "DO(totals.%s) ", totalName(i))
		}
	}
	for i := range d.tails {
		fmt.Fprintf(&tails, "uint tail%d[4]; ", i)
		fmt.Fprintf(&eachTail, "DO(tail%d) ", i)
	}
	for _, place := range d.strings {
		fmt.Fprintf(&eachString, "DO(totals.%s) ", place)
	}
	for i, sketch := range d.sketches {
		fmt.Fprintf(&eachSketch, "DO(%du, %s) ", i, sketch)
	}
	return fmt.Sprintf(`typedef struct { %s} Totals;
typedef struct { ulong hash, key[KEY_WORDS]; %sTotals totals; } Entry;
#define SET_ENTRY %s%s
#define JOIN %s
#define EACH_TAIL(DO) %s
#define EACH_STRING(DO) EACH_TAIL(DO) %s
#define EACH_SKETCH(DO) %s
#define EACH_REAL(DO) %s
`, &members, &tails, &d.setKeys, &set, &join, &eachTail, &eachString, &eachSketch, &eachReal)
}
