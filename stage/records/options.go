package records

import (
	"strings"
	"time"
	"unicode"

	"github.com/clflow/clflow/stage"
)

// An Option sets how text is read or written. One that means nothing to a format is ignored.
type Option func(*options)

type options struct {
	separators string // those that a header may have, of which the first is the default
	noHeader   bool
	zone       *time.Location
	maxRecord  int
	verbatim   bool

	judged func(verdicts []byte) // for tests, which count the verdicts of the kernels or overrule them
}

const usualSeparators = ",;\t|"

// Separator sets the separator of CSV, which the parser otherwise takes from the header. It is
// an ASCII character, but no letter, digit, line end or one of "+-./
func Separator(b byte) Option { return func(o *options) { o.separators = string([]byte{b}) } }

// NoHeader is for CSV whose columns are the struct's fields, in order. The separator is a comma unless it is given.
func NoHeader() Option { return func(o *options) { o.noHeader = true } }

// Zone sets the zone of times that name none, and of those that are written. The default is UTC.
func Zone(loc *time.Location) Option { return func(o *options) { o.zone = loc } }

// MaxRecord sets the most bytes that a record may have, without its line end. The default is 1 MiB.
func MaxRecord(bytes int) Option { return func(o *options) { o.maxRecord = bytes } }

// Verbatim has [FormatCSV] write strings as they are, even those that a spreadsheet would run as formulas.
func Verbatim() Option { return func(o *options) { o.verbatim = true } }

func configure(p *stage.Pipeline, name string, opts []Option) *options {
	o := &options{separators: usualSeparators, zone: time.UTC, maxRecord: 1 << 20}
	for _, opt := range opts {
		if opt == nil {
			p.Refuse("%s: an option is nil", name)
			continue
		}
		opt(o)
	}
	switch sep := rune(o.separators[0]); {
	case sep > unicode.MaxASCII || unicode.IsLetter(sep) || unicode.IsDigit(sep) || strings.ContainsRune("\"+-./\r\n", sep):
		p.Refuse("%s: Separator(%q) could be part of a value", name, sep)
	case o.zone == nil:
		p.Refuse("%s: the Zone is nil", name)
	case o.maxRecord < 1:
		p.Refuse("%s: MaxRecord(%d) must be at least 1", name, o.maxRecord)
	}
	o.maxRecord = min(o.maxRecord, 1<<30) // a chunk's strings must fit a buffer
	return o
}
