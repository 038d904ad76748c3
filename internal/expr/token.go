package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

// token is a word, a number, a quoted literal or a sign in OpenCL C.
type token struct {
	text      string
	offset    int
	depth     int  // of the brackets around it
	partner   int  // for an opening bracket, the index of the closing one
	directive bool // it is on a line that starts with #
	member    bool // it is directly within the braces of a struct or a union
	unused    bool // it is part of a helper function that the code does not need
}

type tokens []token

// As in C, a number takes in all letters, dots and exponent signs that follow its first digit.
var lexeme = regexp.MustCompile(`(?s)//(?:\\\r?\n|[^\n])*|/\*.*?\*/|/\*|\\\r?\n|\n` +
	`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'` +
	`|\.?\d(?:[eEpP][+-]|[\w.])*|[\pL_][\pL\w]*|->|\S`)

// syntaxError is a mistake that would let code spill into the source around it, where a compiler's report would make no sense.
type syntaxError struct {
	offset  int
	message string
}

// scan splits text into tokens, leaves out comments, and pairs the brackets.
func scan(text string) (tokens, *syntaxError) {
	if at := strings.IndexByte(text, 0); at >= 0 {
		return nil, &syntaxError{at, "this is a NUL byte; save UTF-16 text as UTF-8"}
	}
	var all tokens
	var open []int
	directive := false
	for _, span := range lexeme.FindAllStringIndex(text, -1) {
		t := token{text: text[span[0]:span[1]], offset: span[0]}
		directive = t.text == "#" || directive && t.text != "\n"
		switch {
		case t.text == "/*":
			return nil, &syntaxError{t.offset, "this comment does not end"}
		case strings.HasSuffix(t.text, "\n") || strings.HasPrefix(t.text, "//") || strings.HasPrefix(t.text, "/*"):
			continue
		case t.is(")", "]", "}"):
			last := len(open) - 1
			if last < 0 || !slices.Contains([]string{"()", "[]", "{}"}, all[open[last]].text+t.text) {
				return nil, &syntaxError{t.offset, fmt.Sprintf("this '%s' has no partner", t.text)}
			}
			all[open[last]].partner, open = len(all), open[:last]
		}
		if t.depth, t.directive = len(open), directive; t.depth > 0 {
			t.member = all.startsBody(open[t.depth-1], "struct", "union")
		}
		if t.is("(", "[", "{") {
			open = append(open, len(all))
		}
		all = append(all, t)
	}
	if len(open) > 0 {
		t := all[open[len(open)-1]]
		return nil, &syntaxError{t.offset, fmt.Sprintf("this '%s' is not closed", t.text)}
	}
	return all, nil
}

func (t token) is(texts ...string) bool { return slices.Contains(texts, t.text) }

// at returns the zero token outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// isName reports whether token i is an identifier, other than a field's or a directive's.
func (ts tokens) isName(i int) bool {
	return clc.IsIdentifier(ts[i].text) && !ts.at(i-1).is(".", "->", "#")
}

// startsBody reports whether token i is the brace that follows one of the keywords, or the tag after it.
func (ts tokens) startsBody(i int, keywords ...string) bool {
	return ts[i].is("{") && (ts.at(i-1).is(keywords...) || ts.at(i-2).is(keywords...))
}

// declaresField reports whether token i is where a field's name goes in its declaration.
func (ts tokens) declaresField(i int) bool {
	return ts[i].member && ts.at(i+1).is(";", ",", "[", "__attribute__")
}

// macros returns the names that the tokens #define.
func (ts tokens) macros() (names []string) {
	for i, t := range ts {
		if ts.at(i-2).is("#") && ts.at(i-1).is("define") {
			names = append(names, t.text)
		}
	}
	return names
}

// declared returns the names that a source file's tokens use outside any function or initialiser:
// those of its functions, constants and types, and of the types that it refers to there.
func (ts tokens) declared() (names []string) {
	initialiser, enumEnd := false, 0
	for i, t := range ts {
		switch {
		case t.directive:
		case t.depth > 0:
			if i < enumEnd && t.depth == 1 && ts[i-1].is("{", ",") {
				names = append(names, t.text)
			}
		case t.is("=", ",", ";"):
			initialiser = t.is("=")
		case ts.startsBody(i, "enum"):
			enumEnd = t.partner
		case !initialiser && ts.isName(i) && !clc.Reserved(t.text):
			names = append(names, t.text)
		}
	}
	return names
}

var (
	doubleLiteral  = regexp.MustCompile(`^(?:(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+|0[xX][[:xdigit:].]+[pP][+-]?\d+)$`)
	doubleConstant = regexp.MustCompile(`^M_\w*[^FH]$`)
)

// asFloat returns the float form of a double literal or constant, and any other token as it is.
func asFloat(text string) string {
	switch {
	case doubleLiteral.MatchString(text):
		return text + "f"
	case doubleConstant.MatchString(text) && clc.Reserved(text):
		return text + "_F"
	}
	return text
}
