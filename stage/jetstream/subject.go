package jetstream

import (
	"slices"
	"strings"
)

// overlaps reports whether some subject matches both filters. So if one is literal, whether it matches the other.
func overlaps(a, b string) bool {
	for a != "" && b != "" {
		var inA, inB string
		inA, a, _ = strings.Cut(a, ".")
		inB, b, _ = strings.Cut(b, ".")
		switch {
		case inA == ">" || inB == ">":
			return true
		case inA != inB && inA != "*" && inB != "*":
			return false
		}
	}
	return a == b
}

func overlapsAny(filters []string, subject string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool { return overlaps(filter, subject) })
}

// isFilter reports whether one can subscribe to the subject.
func isFilter(subject string) bool {
	tokens := strings.Split(subject, ".")
	return !strings.ContainsAny(subject, " \t\r\n") && !slices.Contains(tokens, "") && !slices.Contains(tokens[:len(tokens)-1], ">")
}

// isLiteral reports whether one can publish on the subject.
func isLiteral(subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" {
			return false
		}
	}
	return !strings.ContainsAny(subject, " \t\r\n")
}

// onlyLiteral returns "" unless exactly one of the subjects is literal.
func onlyLiteral(subjects []string) string {
	literals := slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool { return !isLiteral(subject) })
	if len(literals) != 1 {
		return ""
	}
	return literals[0]
}
