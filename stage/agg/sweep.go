package agg

import (
	"math"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage"
)

const (
	mostRows   = 1 << 20 // in a chunk
	enoughRows = 1 << 16 // for a chunk that has whole windows
)

// A sweep goes through the windows that have closed, and finds their rows in a sheet.
type sweep struct {
	*sheet
	timing   timing
	window   uint64 // the current one
	end      uint64 // the first that has not closed
	entering []item // the positions that no window has had yet, by the first that will
	spans    []span // the current window's rows; none when the sweep is over
	given    int    // of those
	spare    []span

	// For sliding windows: see kernels/slide.cl.
	memory
	prefixes, suffixes *clmem.Buffer[uint64]
}

// A span is the positions that make one row.
type span struct {
	from, to  uint32
	histogram histogram
}

// newSweep takes a sheet that has all the panes of the windows from one up to another, and no others.
func newSweep(s *sheet, t timing, from, to uint64) *sweep {
	entering := make([]item, len(s.panes))
	for position, pane := range s.panes {
		entering[position] = item{max(pane, from), uint32(position)}
	}
	sortItems(entering, make([]item, len(entering)))
	w := &sweep{sheet: s, timing: t, end: to, entering: entering}
	w.advance()
	return w
}

// advance goes to the next window that has rows.
func (s *sweep) advance() {
	s.given = 0
	s.window++
	if s.window < s.end {
		s.slide()
	} else {
		s.spans = nil
	}
	if len(s.spans) == 0 && len(s.entering) > 0 {
		s.window = s.entering[0].key
		s.slide()
	}
}

// slide takes the panes that have left the window out of the spans, and puts in those that enter it.
func (s *sweep) slide() {
	firstPane, kept := s.timing.firstPane(s.window), s.spans[:0]
	for _, old := range s.spans {
		if s.panes[old.to-1] < firstPane {
			continue
		}
		if s.panes[old.from] < firstPane {
			old.histogram = old.histogram.plus(s.histogramAt(old.from), -1)
			old.from++
		}
		kept = append(kept, old)
	}
	spans := s.spare[:0]
	for ; len(s.entering) > 0 && s.entering[0].key == s.window; s.entering = s.entering[1:] {
		position := s.entering[0].index
		for len(kept) > 0 && kept[0].from < position {
			spans, kept = append(spans, kept[0]), kept[1:]
		}
		if len(spans) == 0 || s.series[spans[len(spans)-1].from] != s.series[position] {
			spans = append(spans, span{from: position})
		}
		last := &spans[len(spans)-1]
		last.to = position + 1
		last.histogram = last.histogram.plus(s.histogramAt(position), 1)
	}
	spans = append(spans, kept...)
	s.spare, s.spans = s.spans, spans
}

// A line is a row that is yet to be written.
type line struct {
	window   uint64
	from, to uint32
}

// next returns the lines for one chunk, and the answers to the design's questions for each.
func (s *sweep) next() (lines []line, answers []float64) {
	for len(s.spans) > 0 && (len(lines) == 0 || len(lines)+len(s.spans) <= enoughRows) {
		taken := s.spans[s.given:min(s.given+mostRows, len(s.spans))]
		lines = slices.Grow(lines, len(taken))
		for _, row := range taken {
			lines = append(lines, line{s.window, row.from, row.to})
			for _, asked := range s.design.questions {
				answers = append(answers, row.histogram.answer(asked))
			}
		}
		s.given += len(taken)
		if s.given == len(s.spans) {
			s.advance()
		}
	}
	return lines, answers
}

// gathered is how many lines to gather at once.
const gathered = 64

// gather appends the first entry of each line. They lie all over the sheet, and in so short a loop the waits for them overlap.
func (s *sweep) gather(entries []uint64, lines []line) []uint64 {
	for _, l := range lines {
		entries = append(entries, s.entry(s.order[l.from])...)
	}
	return entries
}

func (s *sweep) totalsAt(position uint32) []uint64 {
	return s.entry(s.order[position])[s.design.totalsAt():]
}

// none is the kernels' NONE.
const none = math.MaxUint32

func (s *sweep) startsRun(position uint32) bool {
	return s.series[position] == position || s.panes[position]/s.timing.panes != s.panes[position-1]/s.timing.panes
}

// join has the device, which alone can apply an Op, make the totals of each line of sliding windows.
func (s *sweep) join(w *stage.Work, d *device, lines []line) ([]uint64, error) {
	if s.prefixes == nil {
		s.scanRuns(w, d)
	}
	if s.err != nil {
		return nil, s.err
	}
	ends := make([][2]uint32, len(lines))
	for i, l := range lines {
		ends[i] = [2]uint32{l.from, l.to - 1}
		switch {
		case s.panes[l.from]/s.timing.panes != s.panes[l.to-1]/s.timing.panes:
		case s.startsRun(l.from):
			ends[i][0] = none
		default:
			ends[i][1] = none
		}
	}
	totals := make([]uint64, len(lines)*d.totalWords())
	rows, joined := temp[[2]uint32](d, len(lines)), temp[uint64](d, len(totals))
	w.Do(flow.Write(rows, ends))
	l := d.begin("join panes", joined, d.idle)
	stretch, n := d.stretches(len(lines))
	l.Params().OpParams().Numbers(len(lines), stretch).Uses(expr.Reads, rows, s.prefixes, s.suffixes).Uses(expr.Writes, joined).
		Launch("join_rows", n)
	w.Do(l.Command())
	w.Do(flow.Read(totals, joined))
	return totals, w.Wait()
}

func (s *sweep) scanRuns(w *stage.Work, d *device) {
	totals := make([]uint64, 0, len(s.order)*d.totalWords())
	var starts []uint32
	for position := range uint32(len(s.order)) {
		totals = append(totals, s.totalsAt(position)...)
		if s.startsRun(position) {
			starts = append(starts, position)
		}
	}
	s.prefixes, s.suffixes = allocate[uint64](&s.memory, d, len(totals), false), allocate[uint64](&s.memory, d, len(totals), false)
	if s.err != nil {
		return
	}
	ends := temp[uint32](d, len(starts)+1)
	w.Do(flow.Write(ends, append(starts, uint32(len(s.order)))))
	w.Do(flow.Write(s.prefixes.Slice(0, len(totals)), totals))
	l := d.begin("scan panes", s.prefixes, d.idle)
	stretch, n := d.stretches(len(starts))
	l.Params().OpParams().Numbers(len(starts), stretch).Uses(expr.Reads, ends).Uses(expr.Updates, s.prefixes).Uses(expr.Writes, s.suffixes).
		Launch("scan_runs", n)
	w.Do(l.Command())
}
