package clc

import (
	"slices"
	"strings"
)

// Survey is what a program's text shows and no driver tells. Conditions are not evaluated, save
// #if 0, so it speaks of all branches together.
type Survey struct {
	// HasState means that variables outlive a launch: at program scope or static, and not constant.
	// Where the text cannot be followed, it is true.
	HasState bool
	Prints   bool

	defined map[string]bool   // words before a brace, among them the tags of complete structs
	aliases map[string]string // typedefs, to the tag or the typedef that they rename
}

// Resolve follows typedefs to the type that they rename, as far as it can.
func (s Survey) Resolve(name string) string {
	for range len(s.aliases) { // as branches may make a cycle
		if s.aliases[name] == "" {
			break
		}
		name = s.aliases[name]
	}
	return name
}

// Incomplete reports whether the named type is a struct or a union that has no body.
func (s Survey) Incomplete(name string) bool {
	keyword, tag, _ := strings.Cut(s.Resolve(name), " ")
	return (keyword == "struct" || keyword == "union") && !s.defined[tag]
}

// TakeSurvey reads a program, whose headers must be in its text.
func TakeSurvey(text string) Survey {
	s := surveyor{
		Survey: Survey{defined: map[string]bool{}, aliases: map[string]string{}},
		macros: map[string][]Macro{}, expanding: map[string]bool{}, budget: 1<<20 + 8*len(text),
	}
	lines, _ := Lex(text)
	var run []string // since the last directive, as a macro's arguments may span lines
	for _, l := range lines {
		if len(l.Tokens) > 0 && l.Tokens[0] == "#" {
			s.read(run)
			run = nil
			s.follow(l)
		} else if s.skipping == 0 {
			run = append(run, l.Tokens...)
		}
	}
	s.read(run)
	s.HasState = s.HasState || s.depth != 0 || s.budget < 0
	return s.Survey
}

type surveyor struct {
	Survey
	macros    map[string][]Macro
	expanding map[string]bool
	budget    int // tokens that macros may yet produce

	branches []int // the depth at each open #if, where each of its branches starts
	skipping int   // len(branches) within #if 0, else 0

	depth      int // of braces
	inFunction bool
	statement  []string // so far, at program scope
	previous   string
}

func (s *surveyor) follow(l Line) {
	name, operands := l.Directive()
	closes, opens := Branching(name)
	if last := len(s.branches) - 1; closes && last >= 0 {
		if s.skipping > last {
			s.skipping = 0
		}
		if opens {
			s.depth = s.branches[last]
		}
		s.branches = s.branches[:last]
	}
	if opens {
		s.branches = append(s.branches, s.depth)
		if s.skipping == 0 && name == "if" && slices.Equal(operands, []string{"0"}) {
			s.skipping = len(s.branches)
		}
	}
	switch {
	case s.skipping != 0 || len(operands) == 0:
	case name == "include" && operands[0][0] != '"' && operands[0] != "<":
		s.HasState, s.Prints = true, true // macros name the header, so it was not read
	case name == "define":
		m := ParseMacro(l)
		if !slices.ContainsFunc(s.macros[operands[0]], func(other Macro) bool { return slices.Equal(other.body, m.body) }) {
			s.macros[operands[0]] = append(s.macros[operands[0]], m)
		}
		for i := range m.body { // since macros are not expanded within functions
			s.inspect(m.body[i:])
		}
	}
}

// read expands the macros at program scope, each to all of its definitions.
func (s *surveyor) read(tokens []string) {
	for ; len(tokens) > 0 && s.budget >= 0; tokens = tokens[1:] {
		name := tokens[0]
		if s.depth > 0 || s.macros[name] == nil || s.expanding[name] {
			s.take(tokens)
			continue
		}
		var arguments [][]string
		if s.macros[name][0].TakesArguments {
			var n int
			if arguments, n = SplitArguments(tokens[1:]); n == 0 {
				s.take(tokens)
				continue
			}
			tokens = tokens[n:]
		}
		s.expanding[name] = true
		for _, m := range s.macros[name] {
			body := m.Expand(arguments, arguments)
			s.budget -= 1 + len(body)
			s.read(body)
		}
		s.expanding[name] = false
	}
}

// inspect looks at the first token as a part of a function.
func (s *surveyor) inspect(tokens []string) {
	s.Prints = s.Prints || tokens[0] == "printf"
	start := tokens[:1]
	for _, m := range s.macros[tokens[0]] {
		if !m.TakesArguments && len(m.body) < maxQualifiers && slices.Contains(m.body, "static") {
			start = m.body
		}
	}
	if slices.Contains(start, "static") {
		end := slices.IndexFunc(tokens, func(t string) bool { return t == ";" || t == "=" || t == "{" })
		s.HasState = s.HasState || end > 0 && tokens[end] != "{" && declaresState(slices.Concat(start, tokens[1:end]))
	}
}

// maxQualifiers bounds a macro that stands for the first words of a declaration, such as "static global".
const maxQualifiers = 8

// take follows the first token.
func (s *surveyor) take(tokens []string) {
	token := tokens[0]
	switch {
	case token == "{":
		s.defined[s.previous] = true
		s.openBrace()
	case token == "}":
		if s.depth = max(s.depth-1, 0); s.depth == 0 && s.inFunction {
			s.statement = s.statement[:0]
		}
	case s.depth > 0:
		s.inspect(tokens)
	case token == ";":
		s.HasState = s.HasState || declaresState(s.statement)
		words := slices.DeleteFunc(s.statement, func(word string) bool { return word == "const" || word == "volatile" })
		if n := len(words); n > 2 && words[0] == "typedef" && !slices.Contains(words, "{") {
			s.aliases[words[n-1]] = strings.Join(words[1:n-1], " ")
		}
		s.statement = s.statement[:0]
	default:
		s.statement = append(s.statement, token)
	}
	s.previous = token
}

func (s *surveyor) openBrace() {
	if s.depth == 0 {
		words := withoutDecoration(s.statement)
		if slices.Contains(words, `"C"`) || slices.Contains(words, "namespace") { // what follows is still at program scope
			s.statement = s.statement[:0]
			return
		}
		s.inFunction = len(words) > 0 && words[len(words)-1] == ")" && !slices.Contains(words, "=")
		s.statement = append(s.statement, "{")
	}
	s.depth++
}
