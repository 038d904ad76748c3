package clc

import (
	"regexp"
	"strings"
)

var (
	// A landmark is a literal, a comment, the opening of a struct or a union, a brace or a semicolon.
	landmark = regexp.MustCompile(`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//.*|/\*(?s:.*?)\*/` +
		`|\b(?:struct|union)\b\s*(?:__attribute__\s*\(\([^{};]*\)\)\s*)?\w*\s*\{|[{};]`)
	beforeMember = regexp.MustCompile(`^(?:[\s\\]|#.*|//.*|/\*(?s:.*?)\*/)*`)
)

// VolatileMembers returns the source with every member of a struct or a union made volatile, and on the same lines.
func VolatileMembers(source string) string {
	var out strings.Builder
	depth, done := 0, 0 // of the braces within a struct; how much of the source has been written
	for _, at := range landmark.FindAllStringIndex(source, -1) {
		text, mark := source[done:at[1]], source[at[0]:at[1]]
		switch {
		case mark[0] == 's' || mark[0] == 'u' || mark == "{" && depth > 0:
			depth++
		case mark == "}" && depth > 0:
			depth--
			continue
		case mark == ";" && depth > 0:
			text = volatileMember(text)
		default:
			continue
		}
		out.WriteString(text)
		done = at[1]
	}
	return out.String() + source[done:]
}

func volatileMember(declaration string) string {
	before := beforeMember.FindString(declaration)
	member := declaration[len(before):]
	head, _, _ := strings.Cut(member, "[")
	switch star := strings.LastIndexByte(head, '*'); {
	case strings.Contains(member, "}"): // it ends a nested type, whose own members have been done
		return declaration
	case star >= 0:
		return before + member[:star+1] + "volatile " + member[star+1:]
	}
	return before + "volatile " + member
}
