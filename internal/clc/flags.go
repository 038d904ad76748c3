package clc

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Flags is a compiler's command line, in words that keep their quotes.
type Flags struct {
	words []string
	Dirs  []string // of the -I options, in order
	// Defines has a #define line for each -D option.
	Defines string
}

var flagWord = regexp.MustCompile(`(?:\\"|"(?:\\"|[^"])*"|\S)+`)

// ParseFlags reads build options, and spells each -I in the one way that all drivers take. It drops
// an -I without a folder, which means nothing, and crashes PoCL.
func ParseFlags(options string) (Flags, error) {
	var f Flags
	for words := flagWord.FindAllString(options, -1); len(words) > 0; words = words[1:] {
		word := words[0]
		if !strings.HasPrefix(word, "-I") && !strings.HasPrefix(word, "-D") {
			f.words = append(f.words, word)
			continue
		}
		option, operand := word[:2], word[2:]
		if operand == "" && len(words) > 1 {
			words = words[1:]
			operand = words[0]
		}
		plain := strings.Trim(operand, `"`)
		switch {
		case option == "-D" && plain == "":
			return Flags{}, errors.New("-D needs the name of a macro")
		case option == "-D":
			name, value, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(operand, `"`), `\"`, `"`), "=")
			f.Defines += fmt.Sprintf("#define %s %s\n", name, value)
			f.words = append(f.words, word)
			if word == option {
				f.words = append(f.words, operand)
			}
		case plain != "":
			if !strings.ContainsAny(plain, " \t") {
				operand = plain
			}
			f.Dirs = append(f.Dirs, plain)
			f.words = append(f.words, option, operand)
		}
	}
	return f, nil
}

func (f Flags) String() string { return strings.Join(f.words, " ") }

// An option that is whole in one word, so that what follows it must be another.
var wholeOption = regexp.MustCompile(`^(?:[^-]|-[wg]$|-(?:cl-|[WODU]).)`)

// Stray returns a word that is neither an option nor its operand, or "".
func (f Flags) Stray() string {
	for i, word := range f.words {
		if !strings.HasPrefix(strings.TrimPrefix(word, `"`), "-") && (i == 0 || wholeOption.MatchString(f.words[i-1])) {
			return word
		}
	}
	return ""
}

var partlyQuoted = regexp.MustCompile(`.".|^[^"].*"$`)

// PartlyQuoted returns a word that has quotes other than around the whole of it, or "".
func (f Flags) PartlyQuoted() string {
	for _, word := range f.words {
		if partlyQuoted.MatchString(word) {
			return word
		}
	}
	return ""
}
