package records

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/clflow/clflow/stage"
)

const (
	headerRows = 100
	maxColumns = 1 << 14 // as many as a spreadsheet has
)

// A headerSearch is the state of a partition before its header.
type headerSearch struct {
	scanners []rowScanner // of the current row, one for each dialect
	rows     int
	nearest  *candidate
	isBinary bool
}

// A candidate is a row that may be the header, in one dialect.
type candidate struct {
	dialect
	length  int
	text    []byte
	line    int64
	columns []*field
	named   int
	lacks   []*field
	twice   *field
}

// beats prefers the row that names more fields, and then the dialect that splits it into more cells.
func (c *candidate) beats(other *candidate) bool {
	return other == nil || c.named > other.named || c.named == other.named && c.line == other.line && len(c.columns) > len(other.columns)
}

func (c *candidate) isHeader() bool { return c != nil && c.named > 0 && len(c.lacks) == 0 }

// nextOfHeader reads the header, or a line before it.
func (g *csvGrammar) nextOfHeader(text []byte, end stage.End, out *batch) int {
	s := &g.search
	n := g.lineEnd.find(text, "\r\n", g.maxRecord+1, end)
	if n < 0 {
		return 0
	}
	if len(bytes.Trim(text[:n], " "+usualSeparators)) == 0 && n <= g.maxRecord {
		return n
	}
	best, decided := g.bestDialect(text, end, *out.line)
	if !decided {
		g.lineEnd.searched = n
		return 0
	}
	s.scanners = nil
	switch {
	case best.isHeader() && best.twice != nil:
		out.abandon(best.line, best.text, fmt.Errorf("the header names the field %s twice; rename one of the columns", best.twice.goName))
	case best.isHeader() && len(best.columns) > maxColumns:
		out.abandon(best.line, best.text, fmt.Errorf("the header has %d columns, and the limit is %d", len(best.columns), maxColumns))
	case best.isHeader():
		g.header = bytes.Clone(best.text)
		g.begin(best.dialect, best.columns)
		return best.length
	case n > g.maxRecord && !isBinary(text[:g.maxRecord]):
		out.abandon(*out.line, text[:g.maxRecord], fmt.Errorf("there is no header before this line: %w", errTooLong(g.maxRecord)))
	default:
		g.passOver(best, text[:n], out)
	}
	return n
}

func isBinary(text []byte) bool {
	text = text[:min(len(text), 1<<10)]
	lastASCII := bytes.LastIndexFunc(text, func(r rune) bool { return r < utf8.RuneSelf })
	return bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text[:max(lastASCII, 0)])
}

// passOver notes a line that is no header. Its best reading may be nil.
func (g *csvGrammar) passOver(best *candidate, line []byte, out *batch) {
	s := &g.search
	if best == nil {
		best = g.candidate(dialect{}, nil, line, *out.line)
	}
	if best.beats(s.nearest) {
		s.nearest = best
		s.nearest.text = bytes.Clone(best.text)
	}
	s.isBinary = s.isBinary || isBinary(line)
	s.rows++
	if s.rows == headerRows || len(line) > g.maxRecord {
		g.lackHeader(out)
	}
}

// bestDialect returns the best reading of the row at the start of text, or nil if it has none.
func (g *csvGrammar) bestDialect(text []byte, end stage.End, line int64) (best *candidate, decided bool) {
	s := &g.search
	if s.scanners == nil {
		for _, separator := range []byte(g.separators) {
			if separator != ' ' {
				s.scanners = append(s.scanners, rowScanner{dialect: dialect{separator, true}})
			}
			s.scanners = append(s.scanners, rowScanner{dialect: dialect{separator, false}})
		}
	}
	for i := range s.scanners {
		if _, outcome := s.scanners[i].scan(text, g.maxRecord); end == 0 && (outcome == unended || outcome == unclosed) {
			return nil, false
		}
	}
	for i := range s.scanners {
		scanner := &s.scanners[i]
		n, outcome := scanner.scan(text, g.maxRecord)
		if outcome != whole && outcome != unended {
			continue
		}
		cells := scanner.split(text[:n])
		if scanner.dropsSpace && (len(cells) == 1 || bytes.Count(text[:n], []byte{scanner.separator, ' '}) < len(cells)-1) {
			continue
		}
		c := g.candidate(scanner.dialect, cells, text[:n], line)
		if c.isHeader() && !best.isHeader() || c.isHeader() == best.isHeader() && c.beats(best) {
			best = c
		}
	}
	return best, true
}

func (g *csvGrammar) candidate(d dialect, cells []cell, text []byte, line int64) *candidate {
	c := &candidate{dialect: d, length: len(text), text: text, line: line}
	byKey := map[string]*field{}
	for _, f := range g.fields {
		byKey[g.key(f.name)] = f
	}
	isNamed := make([]bool, len(g.fields))
	for _, cell := range cells {
		f := byKey[g.key(string(cell.text))]
		if f != nil && isNamed[f.index] {
			c.twice = f
		} else if f != nil {
			isNamed[f.index] = true
			c.named++
		}
		c.columns = append(c.columns, f)
	}
	for _, f := range g.fields {
		if !f.omitEmpty && !isNamed[f.index] {
			c.lacks = append(c.lacks, f)
		}
	}
	return c
}

func (g *csvGrammar) finish(_ stage.End, out *batch) {
	if g.columns == nil && g.search.nearest != nil {
		g.lackHeader(out)
	}
}

var errBinary = errors.New("there is no header, and the input is not UTF-8 text; " +
	"unpack it, or " + saveAsUTF8 + ": in a spreadsheet, as CSV UTF-8")

func (g *csvGrammar) lackHeader(out *batch) {
	c := g.search.nearest
	lacks := c.lacks
	if c.named == 0 {
		lacks = g.fields
	}
	err := fmt.Errorf("no row is a header with the struct's fields; the nearest, %s, lacks %s; "+
		"name a field's column with a csv tag, tag one that may be absent omitempty, or use records.NoHeader or records.Separator",
		excerpt(string(c.text)), strings.Join(namesOf(lacks), ", "))
	if g.search.isBinary && c.named == 0 {
		err = errBinary
	} else if g.search.isBinary {
		err = fmt.Errorf("%w; also, the input %w", err, errNotUTF8)
	}
	out.abandon(c.line, c.text, err)
}
