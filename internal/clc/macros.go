package clc

import (
	"slices"
	"strconv"
	"strings"
)

// Macro is one definition of a macro.
type Macro struct {
	TakesArguments bool
	params, body   []string
}

// ParseMacro reads a #define directive, which has a name.
func ParseMacro(l Line) Macro {
	_, operands := l.Directive()
	name, rest := operands[0], operands[1:]
	end := slices.Index(rest, ")")
	if end < 0 || rest[0] != "(" || l.Offsets[3] != l.Offsets[2]+len(name) {
		return Macro{body: rest}
	}
	params := slices.DeleteFunc(slices.Clone(rest[1:end]), func(t string) bool { return t == "," })
	return Macro{true, params, rest[end+1:]}
}

// Accepts reports whether the macro has a parameter for each of the arguments, and the reverse.
func (m Macro) Accepts(arguments [][]string) bool {
	switch {
	case slices.Contains(m.params, "..."):
		return len(arguments) >= len(m.params)-1
	case len(m.params) == 0:
		return len(arguments) == 1 && len(arguments[0]) == 0
	}
	return len(arguments) == len(m.params)
}

// Expand returns the body with its arguments: as written beside # and ##, and elsewhere as expanded.
func (m Macro) Expand(written, expanded [][]string) []string {
	var out []string
	previous := ""
	for i, token := range m.body {
		arguments := expanded
		if previous == "#" || previous == "##" || i+1 < len(m.body) && m.body[i+1] == "##" {
			arguments = written
		}
		tokens := m.substitute(token, arguments)
		switch {
		case token == "#" || token == "##":
			tokens = nil
		case previous == "#":
			tokens = []string{strconv.Quote(strings.Join(tokens, " "))}
		case previous == "##" && len(out) > 0 && len(tokens) > 0 && out[len(out)-1] != ",":
			out[len(out)-1] += tokens[0]
			tokens = tokens[1:]
		}
		out = append(out, tokens...)
		previous = token
	}
	return out
}

func (m Macro) substitute(token string, arguments [][]string) []string {
	if rest := slices.Index(m.params, "..."); token == "__VA_ARGS__" && rest >= 0 {
		var all []string
		for i := rest; i < len(arguments); i++ {
			all = append(append(all, ","), arguments[i]...)
		}
		return all[min(1, len(all)):]
	}
	if i := slices.Index(m.params, token); i >= 0 && i < len(arguments) && token != "..." {
		return arguments[i]
	}
	return []string{token}
}

// SplitArguments divides the parenthesised list that starts tokens. n is its length, or 0 if there is none.
func SplitArguments(tokens []string) (arguments [][]string, n int) {
	if len(tokens) == 0 || tokens[0] != "(" {
		return nil, 0
	}
	depth, start := 0, 1
	for i, token := range tokens {
		if depth == 1 && (token == "," || token == ")") {
			arguments = append(arguments, tokens[start:i])
			start = i + 1
		}
		switch token {
		case "(":
			depth++
		case ")":
			depth--
			if depth == 0 {
				return arguments, i + 1
			}
		}
	}
	return nil, 0
}
