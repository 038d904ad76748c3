package clc

import "strings"

// logicalLine is a line as the preprocessor sees it: backslashes and comments may carry it over several.
type logicalLine struct {
	text   string   // as written, with a newline at its end
	tokens []string // without comments; punctuation comes one character at a time
}

// directive returns the name and the operands of a preprocessor directive, or "" for other lines.
func (l logicalLine) directive() (name string, operands []string) {
	if len(l.tokens) < 2 || l.tokens[0] != "#" {
		return "", nil
	}
	return l.tokens[1], l.tokens[2:]
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// splitLines divides a file into logical lines, and reports whether it ends inside a comment.
func splitLines(file string) (lines []logicalLine, inComment bool) {
	file = newlines.Replace(strings.TrimPrefix(file, "\ufeff"))
	if !strings.HasSuffix(file, "\n") {
		file += "\n"
	}
	var (
		start, end int
		spliced    strings.Builder
		tokens     []string
	)
	for physical := range strings.Lines(file) {
		end += len(physical)
		if head, continued := strings.CutSuffix(strings.TrimRight(physical, " \t\n"), `\`); continued {
			spliced.WriteString(head)
			continue
		}
		spliced.WriteString(physical)
		tokens, inComment = appendTokens(tokens, spliced.String(), inComment)
		if spliced.Reset(); !inComment {
			lines, tokens, start = append(lines, logicalLine{file[start:end], tokens}), nil, end
		}
	}
	if start < end { // an empty line ends what the last backslash left open
		tokens, inComment = appendTokens(tokens, spliced.String(), inComment)
		lines = append(lines, logicalLine{file[start:] + "\n", tokens})
	}
	return lines, inComment
}

func appendTokens(tokens []string, text string, inComment bool) ([]string, bool) {
	for text != "" {
		n := 1
		switch c := text[0]; {
		case inComment:
			var closed bool
			_, text, closed = strings.Cut(text, "*/")
			inComment = !closed
			continue
		case strings.HasPrefix(text, "//"):
			return tokens, false
		case strings.HasPrefix(text, "/*"):
			text, inComment = text[2:], true
			continue
		case c <= ' ':
			text = text[1:]
			continue
		case c == '"' || c == '\'':
			n = quotedLength(text)
		case isWordByte(c):
			for n < len(text) && isWordByte(text[n]) {
				n++
			}
		}
		tokens, text = append(tokens, text[:n]), text[n:]
	}
	return tokens, inComment
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// quotedLength measures the literal that starts text. One that is never closed takes all of it.
func quotedLength(text string) int {
	for n := 1; n < len(text); n++ {
		switch text[n] {
		case '\\':
			n++
		case text[0]:
			return n + 1
		}
	}
	return len(text)
}
