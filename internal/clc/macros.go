package clc

import (
	"slices"
	"strings"
)

// macro is one definition. A name has several if branches define it in different ways.
type macro struct {
	takesArguments bool
	params, body   []string
}

// parseMacro reads a #define directive, which has a name.
func parseMacro(l logicalLine) macro {
	_, operands := l.directive()
	name, rest := operands[0], operands[1:]
	_, after, _ := strings.Cut(l.text, "define")
	if _, after, _ = strings.Cut(after, name); strings.HasPrefix(after, "(") {
		if end := slices.Index(rest, ")"); end >= 0 {
			return macro{true, slices.DeleteFunc(slices.Clone(rest[1:end]), func(t string) bool { return t == "," }), rest[end+1:]}
		}
	}
	return macro{body: rest}
}

// expand returns the body for these arguments, which are not expanded themselves.
func (m macro) expand(arguments [][]string) []string {
	var out []string
	hashes := 0
	for _, token := range m.body {
		if token == "#" {
			hashes++
			continue
		}
		tokens := []string{token}
		if i := slices.Index(m.params, token); i >= 0 && i < len(arguments) && token != "." {
			tokens = arguments[i]
		} else if i := slices.Index(m.params, "."); token == "__VA_ARGS__" && i >= 0 && i < len(arguments) {
			tokens = slices.Concat(arguments[i:]...)
		}
		switch {
		case hashes == 1:
			tokens = []string{`""`}
		case hashes == 2 && len(out) > 0 && len(tokens) > 0:
			out[len(out)-1] += tokens[0]
			tokens = tokens[1:]
		}
		out, hashes = append(out, tokens...), 0
	}
	return out
}

// splitArguments divides the parenthesised list that starts tokens. n is its length, or 0 if there is none.
func splitArguments(tokens []string) (arguments [][]string, n int) {
	if len(tokens) == 0 || tokens[0] != "(" {
		return nil, 0
	}
	depth, start := 0, 1
	for i, token := range tokens {
		if depth == 1 && (token == "," || token == ")") {
			arguments, start = append(arguments, tokens[start:i]), i+1
		}
		switch token {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return arguments, i + 1
			}
		}
	}
	return nil, 0
}
