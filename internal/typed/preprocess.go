package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

// token is a word, a literal or a sign. One that a macro gave has the place of the macro's use.
type token struct {
	text              string
	file, offset, end int
	pragma            string // the lines that go before it
}

// as returns another token in t's place.
func (t token) as(text string) token {
	t.text = text
	return t
}

// maxTokens bounds what macros may produce.
const maxTokens = 1 << 20

// preprocessor follows directives and expands macros, since types can only be found after that.
type preprocessor struct {
	*Unit
	piece     *Piece
	macros    map[string]clc.Macro
	expanding []string
	produced  int

	branches []branch
	pending  []token // since the last directive, as a macro's arguments may span lines
	pragma   string
	out      []token
}

// branch is an open #if.
type branch struct {
	start         token
	active, taken bool
}

// preprocess returns the tokens of each of the Helpers, and then those of the code. Each list ends with an empty token.
func (u *Unit) preprocess(piece *Piece) (files [][]token) {
	p := &preprocessor{Unit: u, piece: piece, macros: map[string]clc.Macro{}}
	for i, text := range append(slices.Clip(piece.Helpers), piece.Text) {
		u.files = append(u.files, &File{piece, i < len(piece.Helpers), clc.Normalize(text)})
		files = append(files, p.read(len(u.files)-1))
	}
	return files
}

func (p *preprocessor) read(file int) []token {
	text := p.files[file].Text
	if at := strings.IndexByte(text, 0); at >= 0 {
		p.fail(token{file: file, offset: at}, "this is a NUL byte; save UTF-16 text as UTF-8", "")
	}
	lines, openComment := clc.Lex(text)
	if openComment >= 0 {
		p.fail(token{file: file, offset: openComment}, "this comment does not end", "")
	}
	p.out = nil
	for _, line := range lines {
		tokens := make([]token, len(line.Tokens))
		for i, text := range line.Tokens {
			tokens[i] = token{text: text, file: file, offset: line.Offsets[i], end: line.Offsets[i] + len(text)}
		}
		if len(tokens) > 0 && tokens[0].text == "#" {
			p.flush()
			p.follow(line, tokens)
		} else if p.active() {
			p.pending = append(p.pending, tokens...)
		}
	}
	p.flush()
	if len(p.branches) > 0 {
		p.fail(p.branches[0].start, "this #if has no #endif", "")
	}
	p.pairBrackets(p.out)
	end := len(strings.TrimRight(text, " \t\n"))
	return append(p.out, token{file: file, offset: end, end: end})
}

func (p *preprocessor) flush() {
	tokens := p.expand(p.pending)
	if len(tokens) > 0 {
		tokens[0].pragma, p.pragma = p.pragma, ""
	}
	p.out, p.pending = append(p.out, tokens...), nil
}

func (p *preprocessor) active() bool {
	return !slices.ContainsFunc(p.branches, func(b branch) bool { return !b.active })
}

func (p *preprocessor) follow(line clc.Line, tokens []token) {
	name, operands := line.Directive()
	switch closes, opens := clc.Branching(name); {
	case closes || opens:
		p.branch(name, tokens)
	case !p.active() || name == "" || name == "line" || name == "warning":
	case name == "define" && len(operands) > 0:
		p.macros[operands[0]] = clc.ParseMacro(line)
	case name == "undef" && len(operands) > 0:
		delete(p.macros, operands[0])
	case name == "pragma":
		p.pragma += fmt.Sprintf("\n#pragma %s\n", strings.Join(textsOf(p.expand(tokens[2:])), " "))
	case name == "error":
		p.fail(tokens[0], strings.Join(operands, " "), "")
	case name == "include":
		p.fail(tokens[0], "code cannot include a file", "pass its text to ops.Helpers")
	default:
		p.fail(tokens[0], "invalid preprocessing directive", "")
	}
}

func (p *preprocessor) branch(name string, tokens []token) {
	b := branch{start: tokens[0]}
	closes, opens := clc.Branching(name)
	if closes {
		last := len(p.branches) - 1
		if last < 0 {
			p.fail(tokens[0], fmt.Sprintf("this #%s has no #if", name), "")
		}
		b, p.branches = p.branches[last], p.branches[:last]
	}
	if opens {
		b.active = !b.taken && p.active() && p.holds(name, tokens)
		b.taken = b.taken || b.active
		p.branches = append(p.branches, b)
	}
}

// holds evaluates the condition of a directive that opens a branch.
func (p *preprocessor) holds(name string, tokens []token) bool {
	start, operands := tokens[0], tokens[2:]
	switch {
	case name == "else":
		return true
	case len(operands) == 0:
		p.fail(start, fmt.Sprintf("this #%s has no condition", name), "")
	case strings.HasSuffix(name, "def"):
		return p.defined(operands[0]) != strings.HasSuffix(name, "ndef")
	}
	truth := map[bool]string{false: "0", true: "1"}
	var condition []token
	for i := 0; i < len(operands); i++ {
		t := operands[i]
		switch rest := operands[i+1:]; {
		case t.text == "defined" && len(rest) > 2 && rest[0].text == "(":
			t.text = truth[p.defined(rest[1])]
			i += 3
		case t.text == "defined" && len(rest) > 0:
			t.text = truth[p.defined(rest[0])]
			i++
		}
		condition = append(condition, t)
	}
	condition = p.expand(condition)
	for i, t := range condition {
		if _, known := integerConstants[t.text]; isWord(t.text) && !known {
			condition[i].text = truth[p.defined(t)]
		}
	}
	start.text = ""
	evaluator := newParser(p.Unit, p.piece, nil)
	evaluator.tokens = append(condition, start) //nolint:gocritic // condition is not used again
	result := evaluator.constant()
	evaluator.expect("")
	return result != 0
}

func (p *preprocessor) defined(t token) bool {
	_, isMacro := p.macros[t.text]
	_, isInteger := integerConstants[t.text]
	switch {
	case isMacro || isInteger || floatConstant(t.text) != nil || t.text == "NULL":
		return true
	case t.text == "cl_khr_fp64" || t.text == "__opencl_c_fp64":
		return p.Doubles
	case isCompilerMacro(t.text):
		p.fail(t, fmt.Sprintf("a condition cannot test the compiler's macro %s", t.text), "choose the text in Go")
	}
	return slices.Contains(p.Extensions, t.text)
}

// isCompilerMacro reports whether some compiler may define the name. An include guard is the user's own.
func isCompilerMacro(name string) bool {
	if !strings.HasPrefix(name, "__") {
		return clc.Reserved(name) && name == strings.ToUpper(name)
	}
	return strings.HasPrefix(name, "__opencl_") || strings.HasSuffix(name, "__") && !strings.HasSuffix(name, "_H__")
}

func textsOf(tokens []token) []string {
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = t.text
	}
	return texts
}

// expand replaces the macros among the tokens.
func (p *preprocessor) expand(tokens []token) (out []token) {
	texts := textsOf(tokens)
	for i := 0; i < len(tokens); i++ {
		use := tokens[i]
		result, used := p.expandFirst(use, texts[i:])
		i += used - 1
		use.end = tokens[i].end
		for _, use.text = range result {
			out = append(out, use)
		}
	}
	return out
}

// expandFirst returns what the first of the texts stands for, and how many of them that takes in.
func (p *preprocessor) expandFirst(use token, texts []string) (result []string, used int) {
	name := texts[0]
	m, isMacro := p.macros[name]
	if !isMacro || slices.Contains(p.expanding, name) {
		return texts[:1], 1
	}
	var written, expanded [][]string
	if m.TakesArguments {
		written, used = clc.SplitArguments(texts[1:])
		if used == 0 {
			return texts[:1], 1
		}
		if !m.Accepts(written) {
			p.fail(use, fmt.Sprintf("the macro %s has the wrong number of arguments", name), "")
		}
	}
	for _, argument := range written {
		expanded = append(expanded, p.expandAll(use, argument))
	}
	p.expanding = append(p.expanding, name)
	defer func() { p.expanding = p.expanding[:len(p.expanding)-1] }()
	result = p.expandAll(use, m.Expand(written, expanded))
	used++
	// The result may end in the name of a macro whose arguments follow.
	if last := len(result) - 1; last >= 0 && p.macros[result[last]].TakesArguments {
		more, alsoUsed := p.expandFirst(use, slices.Concat(result[last:], texts[used:]))
		return slices.Concat(result[:last], more), used + alsoUsed - 1
	}
	return result, used
}

func (p *preprocessor) expandAll(use token, texts []string) (out []string) {
	p.produced += 1 + len(texts)
	if p.produced > maxTokens {
		p.fail(use, "this macro grows too large", "")
	}
	for len(texts) > 0 {
		result, used := p.expandFirst(use, texts)
		out, texts = append(out, result...), texts[used:]
	}
	return out
}

var partners = map[string]string{"(": ")", "[": "]", "{": "}"}

func (p *preprocessor) pairBrackets(tokens []token) {
	var open []token
	for _, t := range tokens {
		switch last := len(open) - 1; t.text {
		case "(", "[", "{":
			open = append(open, t)
		case ")", "]", "}":
			if last < 0 || partners[open[last].text] != t.text {
				p.fail(t, fmt.Sprintf("this '%s' has no partner", t.text), "")
			}
			open = open[:last]
		}
	}
	if len(open) > 0 {
		t := open[len(open)-1]
		p.fail(t, fmt.Sprintf("this '%s' is not closed", t.text), "")
	}
}
