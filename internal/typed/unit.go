// Package typed translates the code that users give to ops, Map and Filter. It reads OpenCL C, finds the type
// of each expression, and writes OpenCL C in which nothing is undefined or silently differs from Go: it chooses the
// precision of literals, adds checks and conversions, and refuses the rest. The documentation of flow/ops has the rules.
//
// There is no syntax tree. Each method of the parser reads a construct and returns its translation.
package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

// Unit is the pieces of code in one program.
type Unit struct {
	Doubles    bool                      // the device has them
	Extensions []string                  // of the device, which #ifdef sees
	Spell      func(reflect.Type) string // declares a Go type, and returns its name in C
	// Faults has a message for each check that can fail. One that does stores 1 + its index through [FaultFlag].
	Faults []string

	files []*File
}

// FaultFlag is the parameter, a global uint *, that every translated function has.
const FaultFlag = "__fault"

// Role is what becomes of the value that a piece of code gives.
type Role uint8

// The roles.
const (
	Value     Role = iota // it is converted to the Result
	Key                   // likewise, but a float is rounded down
	Order                 // a Key that is compared with others, so an integer must not wrap around
	Condition             // it is compared with zero
	Survey                // its type is noted: see Gives
	Operand               // it is converted to a Result that holds what the Survey has found
)

// Piece is one piece of code, with all that it can see.
type Piece struct {
	ID        int    // which its names carry, so that pieces can be fused whatever they call things
	Title     string // for errors: "Map's code"
	Text      string
	Helpers   []string
	Role      Role
	Result, T reflect.Type
	Narrowed  bool // T has a float in place of a double
	Params    []Param
	Doubles   bool // a literal is a double where nothing else decides

	ReadsTexts bool  // set by Translate: its function takes the Texts
	Gives      Gives // set by Translate
}

// Param is an operand or a variable.
type Param struct {
	Name string
	Type reflect.Type
	// Adapts marks a float64 value, which is a float or a double as a literal would be.
	Adapts bool
	// Table is the C type of a Table, which has a field len. Read gives the C expression for an element of one.
	Table string
	Read  func(table, index string) string
	// Key is the type of the keys, if the Table is a Dict. An index is then the Texts and a string,
	// or a ulong2: an integer's bits, and whether a key can have its value.
	Key reflect.Type
	Has func(table, index string) string
}

// Usage is what a piece does with a Param.
type Usage struct {
	AsFloat, AsDouble bool // if it Adapts
	Exposed           bool // it is assigned to, or its address is taken
}

// File is the text of some code, or of its Helpers.
type File struct {
	Piece  *Piece
	Helper bool
	Text   string
}

// Place is a position in a File.
type Place struct {
	*File
	Offset int
}

// Error is a mistake in some code.
type Error struct {
	Place
	Message, Advice string
	NeedsDoubles    bool
}

func (e *Error) Error() string { return e.Message }

// Translate returns the function __code<ID> with its helpers, and the Usage of each Param. The function takes the
// FaultFlag, perhaps the Texts, and then the Params. The text has marks for [Unit.Unmark] to remove.
func (u *Unit) Translate(piece *Piece) (text string, usage []Usage, mistake *Error) {
	defer catch(&mistake)
	files := u.preprocess(piece)
	// A first reading finds the variables that change. The second can then trust the others to keep their values.
	scratch := *u
	scratch.Faults = nil
	first := newParser(&scratch, piece, nil)
	first.translate(files)
	piece.Gives = first.survey()
	text, usage = newParser(u, piece, first.changed).translate(files)
	return text, usage, nil
}

// catch is deferred, and ends the panic with which a mistake is reported.
func catch(mistake **Error) {
	switch problem := recover().(type) {
	case nil:
	case *Error:
		*mistake = problem
	default:
		panic(problem)
	}
}

// Mark says which Place the text at an offset came from.
type Mark struct {
	At int
	Place
}

// mark returns what goes before a token's translation. It is between NULs, which no code has.
func (t token) mark() string { return fmt.Sprintf("\x00%d %d\x00", t.file, t.offset) }

// Unmark removes the marks from text that holds translations, and returns them in order.
func (u *Unit) Unmark(text string) (string, []Mark) {
	var plain strings.Builder
	var marks []Mark
	for i, part := range strings.Split(text, "\x00") {
		if i%2 == 0 {
			plain.WriteString(part)
			continue
		}
		var file, offset int
		_, _ = fmt.Sscan(part, &file, &offset) // mark wrote it
		marks = append(marks, Mark{plain.Len(), Place{u.files[file], offset}})
	}
	return plain.String(), marks
}

func (u *Unit) fail(at token, message, advice string) {
	panic(&Error{Place: Place{u.files[at.file], at.offset}, Message: message, Advice: advice})
}

// fault returns the number of a fault.
func (u *Unit) fault(message string) int {
	if !slices.Contains(u.Faults, message) {
		u.Faults = append(u.Faults, message)
	}
	return slices.Index(u.Faults, message) + 1
}

// Title names the file in errors.
func (f *File) Title() string {
	if f.Helper {
		return "the Helpers of " + f.Piece.Title
	}
	return f.Piece.Title
}

func isWord(text string) bool {
	return text != "" && clc.IsWordByte(text[0]) && (text[0] < '0' || text[0] > '9')
}
