package clc

import (
	"slices"
	"strings"
)

// declaresState reports whether a declaration with static storage is of a variable that may change.
// A lone "{" in it stands for all that was between braces.
func declaresState(declaration []string) bool {
	words := withoutDecoration(declaration)
	if i := slices.Index(words, "="); i >= 0 {
		words = words[:i]
	}
	n := len(words)
	switch open := slices.Index(words, "("); {
	case n < 2, words[n-1] == "{", slices.Contains([]string{"struct", "union", "enum"}, words[n-2]),
		slices.Contains(words, "typedef"), slices.Contains(words, "sampler_t"):
		return false
	case open >= 0 && open < n-1 && words[open+1] != "*": // a function
		return false
	}
	for i := slices.Index(words, "*"); i >= 0; i = slices.Index(words, "*") {
		words = words[i+1:] // what comes before is of the memory pointed to
	}
	return !hasQualifier(words, "const") && (hasQualifier(words, "global") || !hasQualifier(words, "constant"))
}

func hasQualifier(words []string, qualifier string) bool {
	return slices.Contains(words, qualifier) || slices.Contains(words, "__"+qualifier)
}

var decorations = strings.Fields("__attribute__ __attribute _Alignas _Atomic _Pragma typeof __typeof __typeof__")

// withoutDecoration drops array bounds, and the parentheses that do not make a function.
func withoutDecoration(tokens []string) []string {
	var words []string
	brackets := 0
	for i := 0; i < len(tokens); i++ {
		switch token := tokens[i]; {
		case token == "[":
			brackets++
		case token == "]":
			brackets--
		case brackets > 0:
		case slices.Contains(decorations, token):
			_, n := SplitArguments(tokens[i+1:])
			i += n
			if strings.Contains(token, "typeof") || token == "_Atomic" {
				words = append(words, token)
			}
		default:
			words = append(words, token)
		}
	}
	return words
}
