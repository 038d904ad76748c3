package records

import (
	"encoding/json"
	"fmt"
)

// maxDepth bounds how deeply objects and arrays may be nested.
const maxDepth = 256

// A token is a key or a value, or the bracket that ends one.
type token struct {
	from, to int  // in the text, with any quotes
	escaped  bool // it is a string that has a backslash
	next     int  // for an opening bracket: the token after its closing one
}

// expectation is what JSON's grammar allows next.
type expectation uint8

const (
	aValue expectation = iota
	aValueOrEnd
	aKey
	aKeyOrEnd
	aColon
	aCommaOrEnd
)

var expectations = [...]string{
	"a value", "a value or ]", "a key in double quotes", "a key in double quotes or }",
	"a colon", "a comma or a closing bracket",
}

// A tokenizer checks one JSON value as its text arrives, which encoding/json cannot do without blocking.
type tokenizer struct {
	at       int
	expected expectation
	open     []int // the tokens of the brackets
	tokens   []token
	partial  bool // the last token is a string or a word that goes on
	err      error
}

func (t *tokenizer) reset() { *t = tokenizer{open: t.open[:0], tokens: t.tokens[:0]} }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// scan goes on where it last ended, and returns the length of the value so far.
func (t *tokenizer) scan(text []byte, limit int) (int, outcome) {
	seen := text[:min(len(text), limit)]
	for t.err == nil && t.at < len(seen) {
		switch {
		case !t.partial:
			t.begin(seen)
		case seen[t.tokens[len(t.tokens)-1].from] == '"':
			if complete := t.continueString(seen); !complete && t.err == nil {
				return t.unfinished(text, limit)
			}
		default:
			t.continueWord(seen)
		}
		if t.err == nil && !t.partial && len(t.open) == 0 {
			return t.at, whole
		}
	}
	return t.unfinished(text, limit)
}

func (t *tokenizer) unfinished(text []byte, limit int) (int, outcome) {
	switch {
	case t.err != nil:
		return t.at, badSyntax
	case len(text) > limit:
		return t.at, tooLong
	}
	return t.at, unclosed
}

// begin reads the byte between two tokens, or the first of one.
func (t *tokenizer) begin(text []byte) {
	c, e := text[t.at], t.expected
	inObject := len(t.open) > 0 && text[t.tokens[t.open[len(t.open)-1]].from] == '{'
	wantsValue := e == aValue || e == aValueOrEnd
	switch {
	case isSpace(c):
	case c == '"' && (e == aKey || e == aKeyOrEnd):
		t.add(aColon, true)
	case c == ':' && e == aColon, c == ',' && e == aCommaOrEnd && !inObject:
		t.expected = aValue
	case c == ',' && e == aCommaOrEnd:
		t.expected = aKey
	case (c == '"' || isInWord(c)) && wantsValue:
		t.add(aCommaOrEnd, true)
	case (c == '{' || c == '[') && wantsValue && len(t.open) == maxDepth:
		t.err = fmt.Errorf("objects and arrays are nested more than %d deep", maxDepth)
	case c == '{' && wantsValue:
		t.open = append(t.open, len(t.tokens))
		t.add(aKeyOrEnd, false)
	case c == '[' && wantsValue:
		t.open = append(t.open, len(t.tokens))
		t.add(aValueOrEnd, false)
	case c == '}' && inObject && (e == aKeyOrEnd || e == aCommaOrEnd), c == ']' && !inObject && (e == aValueOrEnd || e == aCommaOrEnd):
		t.add(aCommaOrEnd, false)
		t.tokens[t.open[len(t.open)-1]].next = len(t.tokens)
		t.open = t.open[:len(t.open)-1]
	default:
		t.err = &syntaxError{string(text[t.at : t.at+1]), expectations[e]}
	}
	t.at++
}

func (t *tokenizer) add(then expectation, partial bool) {
	t.tokens = append(t.tokens, token{from: t.at, to: t.at + 1, next: len(t.tokens) + 1})
	t.expected, t.partial = then, partial
}

// continueString reports whether the string has ended.
func (t *tokenizer) continueString(text []byte) bool {
	last := &t.tokens[len(t.tokens)-1]
	for ; t.at < len(text); t.at++ {
		switch c := text[t.at]; {
		case c < ' ':
			t.err = &syntaxError{string(text[t.at : t.at+1]), "an escape, or the end of the string,"}
			return false
		case c == '\\' && t.at+1 == len(text):
			return false
		case c == '\\':
			last.escaped = true
			if text[t.at+1] >= ' ' {
				t.at++
			}
		case c == '"':
			t.at++
			last.to, t.partial = t.at, false
			if last.escaped && !json.Valid(text[last.from:last.to]) {
				t.err = &syntaxError{string(text[last.from:last.to]), "a string whose escapes are valid"}
			}
			return true
		}
	}
	return false
}

func isInWord(c byte) bool {
	return c-'0' < 10 || (c|0x20)-'a' < 26 || c == '-' || c == '+' || c == '.'
}

// continueWord reads a number, or a word such as true.
func (t *tokenizer) continueWord(text []byte) {
	last := &t.tokens[len(t.tokens)-1]
	for t.at < len(text) && isInWord(text[t.at]) {
		t.at++
	}
	if t.at == len(text) {
		return
	}
	last.to, t.partial = t.at, false
	word := text[last.from:last.to]
	if !json.Valid(word) && string(word) != "NaN" && string(word) != "Infinity" && string(word) != "-Infinity" {
		t.err = &syntaxError{string(word), "a value"}
	}
}

type syntaxError struct{ found, expected string }

func (e *syntaxError) Error() string {
	return fmt.Sprintf("it is not valid JSON: there is %s where %s should be", excerpt(e.found), e.expected)
}
