package clc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The names that diagnostics give to the user's source, and to the lines that go before it.
const (
	MainFile    = "<source>"
	PreludeFile = "<build options>"
)

// Input is the parts of a program.
type Input struct {
	Predefined string // #define lines for the macros that the compiler will get as flags
	Prelude    string
	Source     string
	Folders    []Folder // searched in order, after the including file's own
}

// Unit is a program as one text.
type Unit struct {
	Text  string
	marks []mark
}

// mark is a #line directive.
type mark struct {
	physical int // the line of Text after it
	Position
}

const (
	// maxNesting lets a header without a guard include itself once, as templates do.
	maxNesting = 2
	maxText    = 64 << 20
)

// Assemble joins the parts, and puts each header that it finds in the place of its #include. It
// evaluates no conditions, so what is wrong with a header becomes an #error for the compiler to
// reach or skip. An #include that it cannot find stays as it is.
func Assemble(in Input) Unit {
	a := assembler{
		headers: headers{folders: in.Folders, byPlace: map[place]*header{}, byText: map[[2]string]*header{}},
		open:    map[*header]int{}, macros: map[string]*definition{}, guarded: map[string]bool{}, branches: [][]string{nil},
	}
	predefined, _ := Lex(in.Predefined)
	for _, l := range predefined {
		_, operands := l.Directive()
		a.define(operands, nil)
	}
	for _, part := range [][2]string{{PreludeFile, in.Prelude}, {MainFile, in.Source}} {
		if part[1] != "" {
			lines, _ := Lex(part[1])
			a.copyFile(&header{name: part[0], folder: -1, lines: lines})
		}
	}
	return Unit{a.text.String(), a.marks}
}

type assembler struct {
	headers
	text   strings.Builder
	lines  int
	marks  []mark
	open   map[*header]int // how often each is being copied
	macros map[string]*definition
	// Without these, the text would double with each level of headers that include one another.
	guarded  map[string]bool // guards that are certain to be defined at this point
	branches [][]string      // those that each open conditional branch has added
}

// definition is what has been seen of a macro, in any branch.
type definition struct {
	file      *header
	value     []string
	contested bool // it is undefined somewhere, or defined in two ways or files
}

func (a *assembler) write(text string) {
	a.text.WriteString(text)
	a.lines += strings.Count(text, "\n")
}

var stringEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "?", `\?`, "\n", `\n`, "\r", `\r`)

func (a *assembler) mark(at Position) {
	a.write(fmt.Sprintf("#line %d \"%s\"\n", at.Line, stringEscapes.Replace(at.File)))
	a.marks = append(a.marks, mark{a.lines + 1, at})
}

func (a *assembler) copyFile(h *header) {
	next := Position{File: h.name, Line: 1}
	a.mark(next)
	depth, marks := 0, len(a.marks)
	for _, l := range h.lines {
		next.Line += strings.Count(l.Text, "\n")
		name, operands := l.Directive()
		switch {
		case name == "include" && a.include(operands, h):
			a.mark(next)
			continue
		case h.once && isPragmaOnce(l):
			a.write(strings.Repeat("\n", strings.Count(l.Text, "\n")))
			continue
		}
		a.write(l.Text)
		switch closes, opens := Branching(name); {
		case name == "define":
			a.define(operands, h)
		case name == "undef" && len(operands) > 0:
			a.macros[operands[0]] = &definition{contested: true}
			delete(a.guarded, operands[0])
		case name == "line" && moveTo(&next, operands):
			a.marks = append(a.marks, mark{a.lines + 1, next})
			marks++
		case closes && depth == 0: // the compiler will object
		case closes || opens:
			if closes {
				depth--
			}
			if isGuard := depth == 0 && h.guard != "" && !h.once; !isGuard {
				a.branch(closes, opens)
			}
			if opens {
				depth++
			}
			if closes && len(a.marks) > marks {
				a.mark(next) // the compiler may have skipped the last mark with its branch
			}
		}
	}
}

// moveTo follows a #line directive of the user's.
func moveTo(next *Position, operands []string) bool {
	if len(operands) == 0 {
		return false
	}
	line, err := strconv.Atoi(operands[0])
	if err != nil {
		return false
	}
	next.Line = line
	if len(operands) > 1 {
		if file, err := strconv.Unquote(operands[1]); err == nil {
			next.File = file
		}
	}
	return true
}

func (a *assembler) define(operands []string, file *header) {
	if len(operands) == 0 {
		return
	}
	if d := a.macros[operands[0]]; d == nil {
		a.macros[operands[0]] = &definition{file: file, value: operands[1:]}
	} else if d.file != file || !slices.Equal(d.value, operands[1:]) {
		d.contested = true
	}
}

func (a *assembler) branch(closes, opens bool) {
	if last := len(a.branches) - 1; closes {
		for _, guard := range a.branches[last] {
			delete(a.guarded, guard)
		}
		a.branches = a.branches[:last]
	}
	if opens {
		a.branches = append(a.branches, nil)
	}
}

// include reports whether it has dealt with the directive.
func (a *assembler) include(operands []string, from *header) bool {
	name := a.headerName(operands)
	if name == "" {
		return false
	}
	h, err := a.find(name, from)
	switch {
	case err != nil:
		a.fail(err.Error())
	case h == nil:
		return false
	case a.guarded[h.guard]:
	case a.open[h] == maxNesting:
		a.fail(h.name + " includes itself without end; give it an include guard")
	case a.text.Len() > maxText:
		a.fail(fmt.Sprintf("with its headers, the program has over %d MiB; give them include guards", maxText>>20))
	default:
		a.copyHeader(h)
	}
	return true
}

func (a *assembler) fail(reason string) { a.write("#error " + strconv.Quote(reason) + "\n") }

func (a *assembler) headerName(operands []string) string {
	if len(operands) == 1 {
		if d := a.macros[operands[0]]; d != nil && !d.contested {
			operands = d.value
		}
	}
	name := strings.Join(operands, "")
	if len(name) > 2 && (name[0] == '"' && name[len(name)-1] == '"' || name[0] == '<' && name[len(name)-1] == '>') {
		return strings.ReplaceAll(name[1:len(name)-1], `\`, "/")
	}
	return ""
}

func (a *assembler) copyHeader(h *header) {
	if h.guard != "" {
		last := len(a.branches) - 1
		a.guarded[h.guard] = true
		a.branches[last] = append(a.branches[last], h.guard)
	}
	// The compiler reads the header here or has read it before, unless something else defines its guard.
	if d := a.macros[h.guard]; d != nil && (d.contested || d.file != h) {
		a.branch(false, true)
		defer a.branch(true, false)
	}
	if h.once {
		a.write(fmt.Sprintf("#ifndef %[1]s\n#define %[1]s\n", h.guard))
		defer a.write("#endif\n")
	}
	a.open[h]++
	a.copyFile(h)
	a.open[h]--
}
