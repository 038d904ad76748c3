package records

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/stage"
)

// ParseCSV returns the rows of a text in the form of RFC 4180, as structs. Lines end with LF, CRLF or CR, which are kept
// within quotes. A quote within an unquoted cell is text. A row of unquoted empty cells is blank.
//
// The header is the first row, among the first 100, that names every field that is not tagged omitempty, and at least
// one, when it is split at a comma, a semicolon, a tab or |. The separator that names most wins. If there is no header,
// or it names a field twice, the run fails whatever [stage.OnReject] says. If it has a space after each separator, one
// is dropped there in every row.
//
// A row must have as many cells as the header, which may have 16,384. It may have more, all empty, if the first row has as
// many. With a semicolon or a tab, a number may have a decimal comma, but a partition keeps to the first mark that it uses.
//
// After a row that is longer than [MaxRecord], or has a quote that is never closed or is followed by
// more text, parsing goes on at the line after the row's first.
func ParseCSV[T any](text *stage.Stream[byte], opts ...Option) *stage.Stream[T] {
	const name = "ParseCSV"
	o := configure(text.Pipeline(), name, opts)
	s, err := newSchema(reflect.TypeFor[T](), true)
	if err != nil {
		return refuse[T](text, name, err)
	}
	return parse[T](text, format{name: name, kernel: "csv.cl", rowSize: s.rowSize, crEnds: true, newGrammar: func() grammar {
		g := &csvGrammar{schema: s, options: o, converter: converter{zone: o.zone}}
		if o.noHeader {
			g.begin(dialect{separator: o.separators[0]}, s.fields)
		}
		return g
	}})
}

type csvGrammar struct {
	*schema
	*options
	converter converter

	search  headerSearch
	header  []byte   // once it is found
	columns []*field // nil for one that no field takes; or nil until the header is found
	rows    rowScanner
	lineEnd lineEnd

	seenRows   int
	firstCells int  // of the first row
	isPadded   bool // that has empty cells beyond the header
	skipping   bool // the rest of a line that is too long
}

func (g *csvGrammar) begin(d dialect, columns []*field) {
	g.rows = rowScanner{dialect: d}
	g.columns = columns
	g.converter.hasTabs = d.separator == '\t'
	g.converter.mayHaveCommas = d.separator == ';' || d.separator == '\t'
	if !g.converter.mayHaveCommas {
		g.converter.mark = '.'
	}
}

func (g *csvGrammar) next(text []byte, end stage.End, out *batch) (n int) {
	switch {
	case g.skipping:
		n = bytes.IndexAny(text, "\r\n")
		g.skipping = n < 0
		if g.skipping {
			n = len(text)
		}
		n = max(n, 1)
	case text[0] == '\n' || text[0] == '\r':
		n = 1
	case g.columns == nil:
		return g.nextOfHeader(text, end, out)
	default:
		n = g.nextRow(text, end, out)
	}
	g.rows.advance(n)
	return n
}

var (
	errUnclosed   = errors.New("a quote is never closed; within a quoted cell, write a quote twice")
	errAfterQuote = errors.New("a quoted cell is followed by more text; within it, write a quote twice")
)

func (g *csvGrammar) nextRow(text []byte, end stage.End, out *batch) int {
	var err error
	switch n, outcome := g.rows.scan(text, g.maxRecord); {
	case outcome == whole || outcome == unended && end == stage.Complete:
		g.readRow(text[:n], out)
		return min(n+1, len(text))
	case outcome == tooLong:
		err = errTooLong(g.maxRecord)
	case outcome == textAfterQuote:
		err = errAfterQuote
	case end == stage.CutShort: // its later lines may be the inside of a cell
		out.reject(text, nil, errCutShort)
		return len(text)
	case end == stage.Complete:
		err = errUnclosed
	default:
		return 0
	}
	n := g.lineEnd.find(text, "\r\n", g.maxRecord, end)
	if n < 0 {
		return 0
	}
	out.reject(text[:n], nil, err)
	g.skipping = true
	return n
}

func (g *csvGrammar) readRow(text []byte, out *batch) {
	cells := g.rows.split(text)
	holdsSpaces := len(g.columns) == 1 && g.columns[0].kind == kindString
	if areEmpty(cells) || !holdsSpaces && len(cells) == 1 && len(trim(text)) == 0 {
		return
	}
	isPadded := len(cells) > len(g.columns) && !slices.ContainsFunc(cells[len(g.columns):], func(c cell) bool { return len(c.text) > 0 })
	if g.seenRows == 0 {
		g.firstCells, g.isPadded = len(cells), isPadded
	}
	g.seenRows++
	if len(cells) != len(g.columns) && (!isPadded || len(cells) != g.firstCells) {
		out.reject(text, nil, &cellsError{len(cells), len(g.columns), g.rows.separator, g.noHeader})
		return
	}
	row := out.add(g.zeroRow)
	for i, f := range g.columns {
		var err error
		switch {
		case f == nil:
		case !cells[i].isMissing(f):
			err = g.converter.set(row, f, cells[i].text, &out.strings)
		case !f.optional && f.kind != kindString:
			err = errMissing
		}
		if err != nil {
			out.takeBack(g.zeroRow)
			out.reject(text, f, err)
			return
		}
	}
}

func areEmpty(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.quoted || len(c.text) > 0 })
}

func (c cell) isMissing(f *field) bool {
	if f.kind == kindString {
		return len(c.text) == 0 && !c.quoted
	}
	text := trim(c.text)
	return len(text) == 0 || text[0]|0x20 == 'n' &&
		(bytes.EqualFold(text, []byte("NA")) || bytes.EqualFold(text, []byte("N/A")) || bytes.EqualFold(text, []byte("NULL")))
}

// A cellsError is for a row with too many cells or too few.
type cellsError struct {
	cells, columns int
	separator      byte
	noHeader       bool
}

func (e *cellsError) Error() string {
	expected := fmt.Sprintf("the header has %d", e.columns)
	if e.noHeader {
		expected = fmt.Sprintf("the struct has %d fields", e.columns)
	}
	cure := "give it a cell for each column"
	if e.cells > e.columns {
		cure = "put a cell that holds the separator in quotes"
	} else if e.noHeader && e.cells == 1 {
		cure = "name another separator with records.Separator"
	}
	return fmt.Sprintf("split at %q the row has %d cells, and %s; %s", e.separator, e.cells, expected, cure)
}

// rowsToFindMark is how many rows Go reads in the hope of a decimal mark. Until there is one, the kernels leave it every row that has any.
const rowsToFindMark = 64

func (g *csvGrammar) steady() bool {
	return g.seenRows > 0 && !g.skipping && (g.converter.mark != 0 || g.seenRows >= rowsToFindMark)
}

func (*csvGrammar) endMessage(*batch) {}

// isSettled is false while it passes over rows in search of a header, since they may turn out to be records that have none.
func (g *csvGrammar) isSettled() bool { return g.columns != nil || g.search.nearest == nil }

func (g *csvGrammar) plan() plan {
	p := plan{
		options: g.options, zeroRow: g.zeroRow, fillsRow: g.fillsRow,
		dialect: g.rows.dialect, mark: g.converter.mark, fields: slices.Clone(g.columns),
	}
	for i, f := range p.fields {
		switch {
		case f == nil:
			p.fields[i] = &field{kind: kindIgnored}
		case f.kind == kindTime && (p.separator == ' ' || p.separator == ':'): // the kernels would read across it
			p.fields[i] = &field{kind: kindLayoutTime}
		}
	}
	for g.isPadded && len(p.fields) < min(g.firstCells, maxColumns) {
		p.fields = append(p.fields, &field{kind: kindEmpty})
	}
	return p
}
