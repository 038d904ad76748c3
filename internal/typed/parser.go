package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// parser translates one piece. It reports a mistake by panicking with an *Error.
type parser struct {
	*Unit
	piece *Piece
	frame

	globals   scope
	functions map[string][]*function
	goTypes   map[reflect.Type]*cType
	hidden    []string // the parameters that every function gets: the fault flag, the Texts and the Tables
	out       strings.Builder
	depth     int
	literals  string // once they are needed

	results     []value // of a Survey
	roundsT     bool    // the code names a T that is Narrowed
	seesComplex bool    // some operand, variable or result holds complex numbers

	// The variables that are assigned to after their declaration, as far as this reading has come, and
	// as the first reading found. During that one, known is nil.
	changed, known map[declarationID]bool
}

// frame is the state that belongs to the function being read.
type frame struct {
	tokens      []token
	next        int
	scopes      []scope
	result      *cType
	role        Role
	loops       int  // around the next token
	unevaluated bool // the next token never runs
	targets     map[string]*jumpTarget
}

// declarationID is the address of a declared name's token, or the name of a Param.
type declarationID struct {
	token *token
	param string
}

// scope has the names of a block. Those of tags start with their keyword.
type scope map[string]*symbol

// symbol is what a name stands for.
type symbol struct {
	id     declarationID
	isType bool
	value  value  // for a type, only its typ and text
	param  *Param // nil unless it is one
	usage  Usage

	inConstant bool // that is its address space

	unset   bool // it was declared without a value, and has not been given one
	loops   int  // around its declaration
	skipped bool // a jump to here can pass its declaration
}

func newParser(u *Unit, piece *Piece, known map[declarationID]bool) *parser {
	p := &parser{
		Unit: u, piece: piece, known: known, changed: map[declarationID]bool{},
		globals: scope{}, functions: map[string][]*function{}, goTypes: map[reflect.Type]*cType{},
	}
	p.scopes = []scope{p.globals}
	return p
}

func (p *parser) peek() token { return p.tokens[p.next] }

// ahead returns the text of the token so many places on, or "" past the end.
func (p *parser) ahead(n int) string { return p.tokens[min(p.next+n, len(p.tokens)-1)].text }

func (p *parser) at(texts ...string) bool { return slices.Contains(texts, p.peek().text) }

// take returns the next token. It never passes the empty one at the end.
func (p *parser) take() token {
	t := p.peek()
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) token {
	switch {
	case p.at(text):
	case text == "":
		p.failf(p.peek(), "unexpected '%s'", p.peek().text)
	default:
		p.failf(p.peek(), "expected '%s'", text)
	}
	return p.take()
}

func (p *parser) expectWord() token {
	if !isWord(p.peek().text) {
		p.failf(p.peek(), "expected identifier")
	}
	return p.take()
}

// skip passes a token or, if that is an opening bracket, all up to its partner. It returns their text.
func (p *parser) skip() string {
	start := p.next
	for depth := 0; p.next == start || depth > 0; {
		switch p.take().text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		case "":
			return ""
		}
	}
	return strings.Join(textsOf(p.tokens[start:p.next]), " ")
}

func (p *parser) failf(at token, format string, args ...any) {
	p.fail(at, fmt.Sprintf(format, args...), "")
}

// maxDepth is below what compilers take, and bounds this package's stack.
const maxDepth = 200

// nest counts a level of recursion. The caller defers the result.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > maxDepth {
		p.failf(p.peek(), "this is nested too deeply")
	}
	return func() { p.depth-- }
}

// skipIf notes that what follows never runs, if the condition is a constant with that truth. The caller calls the result at its end.
func (p *parser) skipIf(condition value, holds bool) func() {
	was := p.unevaluated
	p.unevaluated = was || condition.known() != nil && condition.isZero() != holds
	return func() { p.unevaluated = was }
}

// follows reports whether only blanks are between two tokens in the user's text, and so no macro.
func (p *parser) follows(first, second token) bool {
	return first.end <= second.offset && strings.TrimSpace(p.files[first.file].Text[first.end:second.offset]) == ""
}

// open starts a scope. The caller defers the result.
func (p *parser) open() func() {
	p.scopes = append(p.scopes, scope{})
	return func() { p.scopes = p.scopes[:len(p.scopes)-1] }
}

func (p *parser) lookUp(name string) *symbol {
	for _, s := range slices.Backward(p.scopes) {
		if s[name] != nil {
			return s[name]
		}
	}
	return nil
}

func (p *parser) define(name string, s *symbol) { p.scopes[len(p.scopes)-1][name] = s }

// own returns the C name for one of the user's.
func (p *parser) own(name string) string { return fmt.Sprintf("__own%d_%s", p.piece.ID, name) }

// keepsValue reports whether the variable is sure to hold what it was declared with.
func (p *parser) keepsValue(id declarationID) bool { return p.known != nil && !p.known[id] }

// quote returns the user's text from one token up to the last that was taken, on one line.
func (p *parser) quote(from token) string {
	end := max(p.tokens[max(p.next-1, 0)].end, from.end)
	return strings.Join(strings.Fields(p.files[from.file].Text[from.offset:end]), " ")
}

// raise returns the statement that reports a fault in the code from a token on. Of several the
// greatest number stays, so that one input always gives the same error.
func (p *parser) raise(from token, what string) string {
	if p.unevaluated {
		return ";"
	}
	message := fmt.Sprintf("%s: %s, in `%s`", p.files[from.file].Title(), what, p.quote(from))
	return fmt.Sprintf("atomic_max(%s, %du);", FaultFlag, p.fault(message))
}

// guard returns v as a t. If bad holds for that, which it calls __v, it raises a fault and gives the substitute.
func (p *parser) guard(v value, t *cType, bad, substitute, raise string) string {
	return fmt.Sprintf("({ %s __v = %s; if (%s) { %s __v = %s; } __v; })", t.name, v.text, bad, raise, substitute)
}
