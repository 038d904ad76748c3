// Package trace writes what ran as Chrome trace JSON or an SVG timeline, and
// what was planned as a Graphviz graph.
//
// Names come from users. Every writer keeps them as text, whatever they hold.
package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A Span is one command on a device, or one piece of host work.
type Span struct {
	ID         int64
	Name       string
	Device     string        // a label unique to one opened device; "" for host work
	Lane       string        // queue or host stage
	Job        int64         // 0 for host work
	Start, End time.Duration // since the trace began
	Bytes      int64
	WaitsFor   []int64 // IDs of the spans it was derived to wait for; some may be absent
	Estimated  bool    // times seen from the host, as the device gave none
	Err        string
}

// duration is never negative, though a driver's timestamps may run backwards.
func (s *Span) duration() time.Duration { return max(s.End-s.Start, 0) }

func (s *Span) end() time.Duration { return s.Start + s.duration() }

type laneKey struct{ device, lane string }

func deviceTitle(device string) string { return cmp.Or(device, "Host") }

// byStart orders spans without touching the caller's slice.
func byStart(spans []Span) []*Span {
	sorted := make([]*Span, len(spans))
	for i := range spans {
		sorted[i] = &spans[i]
	}
	slices.SortStableFunc(sorted, func(a, b *Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.end(), b.end()))
	})
	return sorted
}

// maxRows bounds the memory and the time that one lane's rows can take.
const maxRows = 256

// rows spreads a lane's spans over rows in which none overlap. It holds the
// time at which each row falls free.
type rows []time.Duration

// place returns the first row that is free for s. It reports false if all
// maxRows rows are taken.
func (r *rows) place(s *Span) (int, bool) {
	for i, free := range *r {
		if free <= s.Start {
			(*r)[i] = s.end()
			return i, true
		}
	}
	if len(*r) == maxRows {
		return maxRows - 1, false
	}
	*r = append(*r, s.end())
	return len(*r) - 1, true
}

// visible spells out, as Go would, what XML cannot hold or a picture cannot
// show: control characters, direction overrides and invalid UTF-8.
func visible(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Noncharacter_Code_Point):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
		s = s[size:]
	}
	return b.String()
}
