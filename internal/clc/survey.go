package clc

import (
	"regexp"
	"slices"
)

// Survey is what a program's text shows and no driver tells. Conditions are not evaluated, save
// #if 0, so it speaks of all branches together.
type Survey struct {
	// HasState means that variables outlive a launch: at program scope or static, and not constant.
	// Where the text cannot be followed, it is true.
	HasState bool
	Prints   bool

	definitions
	mentions map[string]map[string]bool // the words in each function and macro
	lost     bool                       // the text could not be followed
}

// aboutLaunch matches the built-in functions that show how a launch is cut up, and the operator that could spell one.
var aboutLaunch = regexp.MustCompile(`^(?:get_(?:global_(?:size|offset|linear_id)|local_\w+|group_id|num_\w+|enqueued_\w+` +
	`|\w*sub_group_\w+)|barrier|\w*(?:work|sub)_group_\w+|##)$`)

// SeesLaunch reports whether a kernel may learn more of its launch than its own global ID.
// A built-in counts even if the text defines its name, since that may be in a branch for another compiler.
func (s Survey) SeesLaunch(kernel string) bool {
	seen := map[string]bool{kernel: true}
	for pending := []string{kernel}; len(pending) > 0; pending = pending[1:] {
		for word := range s.mentions[pending[0]] {
			if !seen[word] && aboutLaunch.MatchString(word) {
				return true
			}
			if !seen[word] {
				seen[word] = true
				pending = append(pending, word)
			}
		}
	}
	return s.lost || s.mentions[kernel] == nil
}

// TakeSurvey reads a program, whose headers must be in its text.
func TakeSurvey(text string) Survey {
	s := surveyor{
		Survey: Survey{definitions: definitions{map[string][]string{}, map[string]alias{}}, mentions: map[string]map[string]bool{}},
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
	s.lost = s.lost || s.depth != 0 || s.budget < 0
	s.HasState = s.HasState || s.lost
	return s.Survey
}

type surveyor struct {
	Survey
	macros    map[string][]Macro
	expanding map[string]bool
	budget    int // tokens that macros may yet produce

	branches []int // the depth at each open #if, where each of its branches starts
	skipping int   // len(branches) within #if 0, else 0

	depth     int      // of braces
	function  string   // that the braces belong to, if any
	statement []string // so far, at program scope, with a lone brace for all that is within braces
	whole     []string // the same with all of that, unless it is a function
	called    []string // the macros with arguments in statement; where one is not defined, it may be the function's name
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
		s.lost, s.Prints = true, true // macros name the header, so it was not read
	case name == "define":
		m := ParseMacro(l)
		if !slices.ContainsFunc(s.macros[operands[0]], func(other Macro) bool { return slices.Equal(other.body, m.body) }) {
			s.macros[operands[0]] = append(s.macros[operands[0]], m)
		}
		for i := range m.body { // since macros are not expanded within functions
			s.inspect(operands[0], m.body[i:])
		}
	}
}

// read expands the macros outside functions, each to all of its definitions.
func (s *surveyor) read(tokens []string) {
	for ; len(tokens) > 0 && s.budget >= 0; tokens = tokens[1:] {
		name := tokens[0]
		if s.depth > 0 && s.function != "" || s.macros[name] == nil || s.expanding[name] {
			s.take(tokens)
			continue
		}
		if s.depth == 0 && len(tokens) > 1 && tokens[1] == "(" {
			s.called = append(s.called, name)
		}
		var arguments [][]string
		if s.macros[name][0].TakesArguments {
			var n int
			arguments, n = SplitArguments(tokens[1:])
			if n == 0 {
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

// inspect looks at the first token as a part of the named function or macro.
func (s *surveyor) inspect(within string, tokens []string) {
	if s.mentions[within] == nil {
		s.mentions[within] = map[string]bool{}
	}
	s.mentions[within][tokens[0]] = true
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
	if s.depth == 0 || s.function == "" {
		s.whole = append(s.whole, token)
	}
	switch {
	case token == "{":
		s.openBrace()
	case token == "}":
		s.depth = max(s.depth-1, 0)
		if s.depth == 0 && s.function != "" {
			s.inspect(s.function, tokens)
			s.statement, s.whole, s.function = nil, nil, ""
		}
	case s.depth > 0:
		s.inspect(s.function, tokens)
	case token == ";":
		s.HasState = s.HasState || declaresState(s.statement)
		s.note(s.whole[:len(s.whole)-1])
		s.statement, s.whole, s.called = nil, nil, nil
	default:
		s.statement = append(s.statement, token)
	}
}

func (s *surveyor) openBrace() {
	if s.depth == 0 {
		words := withoutDecoration(s.statement)
		if slices.Contains(words, `"C"`) || slices.Contains(words, "namespace") { // what follows is still at program scope
			s.statement, s.whole = nil, nil
			return
		}
		if open := slices.Index(words, "("); open > 0 && words[len(words)-1] == ")" && !slices.Contains(words, "=") {
			s.function = words[open-1]
		}
		for _, name := range s.called {
			s.inspect(name, []string{s.function})
		}
		s.called = nil
		s.statement = append(s.statement, "{")
	}
	s.depth++
}
