package clc

import (
	"regexp"
	"slices"
	"strings"
)

// Line is a line as the preprocessor sees it: backslashes and comments may carry it over several.
type Line struct {
	Text    string   // as written, with a newline at its end
	Tokens  []string // without comments
	Offsets []int    // of each token in the normalized file
}

// Directive returns the name and the operands of a preprocessor directive, or "" for other lines.
func (l Line) Directive() (name string, operands []string) {
	if len(l.Tokens) < 2 || l.Tokens[0] != "#" {
		return "", nil
	}
	return l.Tokens[1], l.Tokens[2:]
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Normalize drops a file's byte-order mark, and ends each of its lines with LF.
func Normalize(file string) string {
	file = newlines.Replace(strings.TrimPrefix(file, "\ufeff"))
	if !strings.HasSuffix(file, "\n") {
		file += "\n"
	}
	return file
}

// Lex divides a file into lines and tokens. openComment is the offset of a comment that does not end, or -1.
func Lex(file string) (lines []Line, openComment int) {
	file = Normalize(file)
	text, original := splice(file)
	var line Line
	start := 0
	for at := 0; at < len(text); {
		rest, n := text[at:], 1
		switch {
		case rest[0] == '\n':
			end := original(at) + 1
			line.Text = file[start:end]
			lines = append(lines, line)
			line, start = Line{}, end
		case rest[0] <= ' ':
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			n = len(comment)
		case strings.HasPrefix(rest, "/*"):
			n = strings.Index(rest[2:], "*/") + len("/**/")
			if n < len("/**/") {
				line.Text = file[start:] + "\n"
				return append(lines, line), original(at)
			}
		default:
			n = tokenLength(rest)
			line.Tokens = append(line.Tokens, rest[:n])
			line.Offsets = append(line.Offsets, original(at))
		}
		at += n
	}
	if start < len(file) { // an empty line ends what the last backslash left open
		line.Text = file[start:] + "\n"
		lines = append(lines, line)
	}
	return lines, -1
}

var continuation = regexp.MustCompile(`\\[ \t]*\n`)

// splice joins the lines that end in a backslash to the next. original turns an offset in text into one in file.
func splice(file string) (text string, original func(int) int) {
	var joints []int    // in text
	removed := []int{0} // bytes before the first joint, and up to each
	for _, span := range continuation.FindAllStringIndex(file, -1) {
		before := removed[len(joints)]
		joints = append(joints, span[0]-before)
		removed = append(removed, before+span[1]-span[0])
	}
	return continuation.ReplaceAllString(file, ""), func(offset int) int {
		passed, _ := slices.BinarySearch(joints, offset+1)
		return offset + removed[passed]
	}
}

var (
	// As in C, a number takes in all the letters, dots and exponent signs that follow its first digit.
	number = regexp.MustCompile(`^\.?\d(?:[eEpP][+-]|[\w.])*`)
	// One that is never closed takes the rest of its line.
	quoted = regexp.MustCompile(`^(?:"(?:\\.|[^"\n])*"?|'(?:\\.|[^'\n])*'?)`)

	longSigns = strings.Fields("<<= >>= ... -> ++ -- << >> <= >= == != && || += -= *= /= %= &= ^= |= ##")
)

func tokenLength(text string) int {
	switch c := text[0]; {
	case c == '"' || c == '\'':
		return len(quoted.FindString(text))
	case (c == '.' || '0' <= c && c <= '9') && number.MatchString(text):
		return len(number.FindString(text))
	case IsWordByte(c):
		n := 1
		for n < len(text) && IsWordByte(text[n]) {
			n++
		}
		return n
	}
	for _, sign := range longSigns {
		if strings.HasPrefix(text, sign) {
			return len(sign)
		}
	}
	return 1
}

// IsWordByte reports whether c can be part of an identifier.
func IsWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
