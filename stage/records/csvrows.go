package records

import "bytes"

// A dialect is how a partition separates its cells.
type dialect struct {
	separator  byte
	dropsSpace bool // one after each separator
}

// An outcome is what a scan for the end of a record has found.
type outcome uint8

const (
	whole    outcome = iota
	unended          // it lacks only its line end
	unclosed         // the text ends within it
	tooLong
	textAfterQuote
	badSyntax
)

type rowState uint8

const (
	cellStart rowState = iota
	afterSeparator
	inCell
	inQuotes
	afterQuote
)

// A scanPoint is how far a scan has come.
type scanPoint struct {
	at    int
	state rowState
}

// A rowScanner finds the end of a row, and then its cells.
type rowScanner struct {
	dialect
	scanPoint
	// Where the scan of a bad row ended. It was within quotes at each line end before there, so a later scan that
	// is so too would go the same way. Without that, a file of unclosed quotes would take quadratic time.
	abandoned scanPoint

	cells    []cell
	unquoted []byte // behind the cells that had doubled quotes
}

// A cell is valid until the next is split.
type cell struct {
	text   []byte
	quoted bool
}

// advance is told that the next text starts n bytes later.
func (s *rowScanner) advance(n int) {
	if n == 0 {
		return
	}
	if s.at > s.abandoned.at {
		s.abandoned = s.scanPoint
	}
	s.abandoned.at -= n
	s.scanPoint = scanPoint{}
}

// scan goes on where it last ended, and returns the length of the row so far.
func (s *rowScanner) scan(text []byte, limit int) (int, outcome) {
	for plainTo := 0; s.at < len(text); s.at++ {
		if s.at > plainTo && (s.state == inCell || s.state == inQuotes) {
			// Only the two bytes before a quote decide whether it opens a cell.
			plainTo = s.at + plainBytes(text[s.at:min(len(text), max(limit, s.at), s.at+stride)])
			s.at = max(s.at, plainTo-2)
		}
		c := text[s.at]
		endsLine := c == '\n' || c == '\r'
		switch {
		case endsLine && s.state != inQuotes:
			return s.at, whole
		case s.at >= limit:
			return s.at, tooLong
		case s.state == inQuotes:
			if c == '"' {
				s.state = afterQuote
			} else if endsLine && s.at < s.abandoned.at {
				s.scanPoint = scanPoint{s.abandoned.at - 1, s.abandoned.state}
			}
		case c == s.separator:
			s.state = afterSeparator
		case c == '"' && s.state != inCell:
			s.state = inQuotes
		case s.state == afterQuote:
			return s.at, textAfterQuote
		case c == ' ' && s.state == afterSeparator && s.dropsSpace:
			s.state = cellStart
		default:
			s.state = inCell
		}
	}
	if s.state == inQuotes {
		return s.at, unclosed
	}
	return s.at, unended
}

// stride bounds a search for a byte that the text may not have.
const stride = 256

// plainBytes returns how many bytes come before the first quote or line end.
func plainBytes(text []byte) int {
	for _, c := range [...]byte{'\n', '"', '\r'} {
		if i := bytes.IndexByte(text, c); i >= 0 {
			text = text[:i]
		}
	}
	return len(text)
}

// split takes a row that scan has found.
func (s *rowScanner) split(row []byte) []cell {
	s.cells, s.unquoted = s.cells[:0], s.unquoted[:0]
	for more := true; more; {
		var c cell
		if len(row) > 0 && row[0] == '"' {
			c.text, row = s.unquote(row[1:])
			c.quoted = true
			more = len(row) > 0
			row = row[min(1, len(row)):]
		} else if end := bytes.IndexByte(row, s.separator); end >= 0 {
			c.text, row = row[:end], row[end+1:]
		} else {
			c.text, more = row, false
		}
		if s.dropsSpace {
			row = bytes.TrimPrefix(row, []byte{' '})
		}
		s.cells = append(s.cells, c)
	}
	return s.cells
}

// unquote starts after the opening quote, and returns the rest after the closing one.
func (s *rowScanner) unquote(row []byte) (text, rest []byte) {
	start := len(s.unquoted)
	for {
		text, row, _ = bytes.Cut(row, []byte{'"'})
		s.unquoted = append(s.unquoted, text...)
		if len(row) == 0 || row[0] != '"' {
			return s.unquoted[start:], row
		}
		s.unquoted = append(s.unquoted, '"')
		row = row[1:]
	}
}
