package typed

import (
	"fmt"
	"math/big"
)

// value is a translated expression.
type value struct {
	typ   *cType
	text  string
	start token

	op       string // its outermost binary operator or assignment, unless parentheses hide it
	constant bool   // the compiler can evaluate it
	effects  bool   // it changes something, so it must not be evaluated twice
	assigns  bool   // it is an assignment with =, perhaps in parentheses
	truth    bool   // it is a comparison, or made of them
	mask     bool   // it has the lanes of a comparison of vectors, though it is none itself
	// everyLane is the function, all or any, that makes one truth of a comparison of vectors with == or !=.
	everyLane string
	ofComplex bool // those vectors are complex numbers, so their lanes mean nothing apart
	ofArrays  bool // both sides are vectors, which Go would compare as wholes

	variable *symbol // that it is, or is a part of
	room     string  // for a pointer: a long2 of the bytes before it in what it points into, and of those from it on
	isTime   bool    // it is a long in a place of timeType
	// asString is set for a string literal, or a choice between such. It gives the text for a string in place of C's chars.
	asString func() string

	integerFacts
	// adapt is set for a float that adapts. It gives the text for a type, which the context chooses.
	// Until settle has done that, text means nothing.
	adapt  func(*cType) string
	varies bool     // it adapts, and has an operand that may differ from one element to the next
	exact  *big.Rat // of a float that is made of literals
	whole  *whole
}

// integerFacts is what is known of a scalar integer.
type integerFacts struct {
	span    span
	untyped bool // it is made of literals without a suffix, so its value is exact, as a Go constant's is
	narrow  bool // it is made of integers of 16 bits or fewer, and a float can hold it
	// wide is the expression as a long, where C's type would lose its sign or its high bits, as for 1 << k or abs(k) - 5.
	wide *value
	// hashes marks a product of 64 bits or with a constant such as 0x9E3779B1, and bytes that are shifted up to the sign.
	// Code that goes on to shift it means the bits that C gives.
	hashes bool
	// rough is the expression as a float, for a ulong that stands for a number which may be negative.
	rough     string
	suffixed  bool // it is a constant that a suffix u makes unsigned
	isPattern bool // it is a constant that is written as bits, such as 0xFF or ~0, and so has no sign of its own
	// modular is its text as an unsigned number, so that a chain of sums needs no nested casts.
	modular string
}

// newValue returns a value of which only the type is known.
func newValue(t *cType, text string, start token) value {
	v := value{typ: t, text: text, start: start}
	if t == timeType {
		v.typ, v.isTime = longType, true
	}
	if t.isInteger() {
		v.span, v.narrow = spanOf(t), t.bits <= 16
	}
	return v
}

var exactInFloat = between(-1<<24, 1<<24)

// derive returns a value that is computed from others.
func derive(t *cType, text string, from ...value) value {
	v := newValue(t, text, from[0].start)
	v.constant = true
	for _, operand := range from {
		v.constant = v.constant && operand.constant
		v.effects = v.effects || operand.effects
	}
	return v
}

// deriveInteger is derive for an integer that lies in s, unless it wraps around.
func deriveInteger(t *cType, text string, s span, from ...value) value {
	v := derive(t, text, from...)
	v.span = s.as(t)
	narrow := v.span.within(exactInFloat)
	for _, operand := range from {
		narrow = narrow && (operand.narrow || operand.constant)
		v.suffixed = v.suffixed || v.constant && operand.suffixed
	}
	v.narrow = v.narrow || narrow
	return v
}

// truthValue returns an int that is 0 or 1.
func truthValue(text string, from ...value) value {
	v := derive(intType, text, from...)
	v.span, v.narrow, v.truth = between(0, 1), true, true
	return v
}

// folded returns v, which is a truth, as the constant that it is known to be.
func (v value) folded(holds bool) value {
	v.span, v.text = exactly(zero), "0"
	if holds {
		v.span, v.text = exactly(one), "1"
	}
	return v
}

// literal returns an integer constant of type t, which must hold it.
func literal(t *cType, n *big.Int, start token) value {
	suffix := map[*cType]string{uintType: "u", longType: "L", ulongType: "UL"}[t]
	text := n.String() + suffix
	if n.Sign() < 0 { // in C the sign is an operator, and the least number has no positive twin
		text = fmt.Sprintf("(%v%s - 1)", plus(n, 1), suffix)
	}
	v := value{typ: t, text: text, start: start, constant: true}
	v.span = exactly(n)
	return v
}

// known returns the value of an integer constant, or nil.
func (v value) known() *big.Int {
	if v.constant && v.typ.isInteger() && v.span.isExact() {
		return v.span.lo
	}
	return nil
}

// isWideInteger reports whether v may have more digits than a float, and is no literal.
func (v value) isWideInteger() bool { return v.typ.isInteger() && !v.narrow && !v.constant }

func (v value) isZero() bool { return v.known() != nil && v.known().Sign() == 0 }

// grouped returns text that any operator can take as its operand.
func (v value) grouped() string {
	if v.op == "" {
		return v.text
	}
	return "(" + v.text + ")"
}

// widened returns the wide form of v if it has one.
func (v value) widened() value {
	if v.wide == nil {
		return v
	}
	return *v.wide
}

// itself is for where v is not computed with. The magnitude of a long has a wide form, which is wrong for that of the least.
func (v value) itself() value {
	if v.typ == ulongType {
		v.wide = nil
	}
	return v
}

// cast converts a number as C does.
func (v value) cast(t *cType) value {
	if v.typ == t {
		return v
	}
	text := fmt.Sprintf("((%s)(%s))", t.name, v.text)
	if !t.isInteger() || !v.typ.isInteger() {
		return derive(t, text, v)
	}
	if v.typ == intType && t.bits == 64 && !v.constant {
		text = fmt.Sprintf("((%s)%s)", t.name, extended(v))
	}
	return deriveInteger(t, text, v.span, v)
}

// extended widens an int, or a vector of them, to longs. After a plain conversion, Rusticl 22 gives wrong comparisons
// with constants, and so wrong remainders. Other compilers turn this back into one.
func extended(v value) string {
	if v.typ.isScalar() {
		return fmt.Sprintf("((long)((uint)(%s) ^ 0x80000000u) - 0x80000000L)", v.text)
	}
	return fmt.Sprintf("(convert_long%[1]d(as_uint%[1]d(%[2]s) ^ 0x80000000u) - 0x80000000L)", v.typ.lanes, v.text)
}
