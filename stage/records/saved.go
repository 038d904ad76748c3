package records

import (
	"errors"
	"fmt"
	"strings"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A savedReader is a reader as a Checkpoint has it. It names no field of the struct, which may differ in the next run.
type savedReader struct {
	Format                  string
	Pending                 []byte
	Line                    int64
	Begun, Stopped, AfterCR bool
	EndedWithin             bool
	Skipping                bool // the rest of a line

	Place    place // in JSON
	IsFramed bool

	// The rest is for CSV.
	NoHeader             bool
	Header               []byte // or, while there is none, the nearest row
	HasHeader            bool
	Separator            byte
	DropsSpace           bool
	Mark                 byte
	SeenRows, FirstCells int
	IsPadded             bool
	PassedOver           int // rows, in search of the header
	NearestLine          int64
	IsBinary             bool
}

// MarshalBinary is for stage.PartitionState.
func (r *reader) MarshalBinary() ([]byte, error) {
	if r.grammar == nil {
		return checkpoint.Marshal(r.restored)
	}
	saved := &savedReader{Format: r.format, Pending: r.pending, Line: r.line, Begun: r.begun, Stopped: r.stopped, AfterCR: r.afterCR}
	saved.EndedWithin = r.endedWithin
	r.save(saved)
	return checkpoint.Marshal(saved)
}

// UnmarshalBinary leaves the rest to begin.
func (r *reader) UnmarshalBinary(data []byte) error {
	saved, err := checkpoint.Unmarshal[savedReader](data)
	r.restored = &saved
	return err
}

// begin gives the reader its grammar, before the partition's first chunk in this run.
func (r *reader) begin(f format) error {
	saved := r.restored
	*r = reader{grammar: f.newGrammar(), format: f.name, line: 1, crEnds: f.crEnds}
	if saved == nil {
		return nil
	}
	if saved.Format != f.name {
		return fmt.Errorf("the checkpoint has read its start with %s", saved.Format)
	}
	r.pending, r.line, r.endedWithin = saved.Pending, saved.Line, saved.EndedWithin
	r.begun, r.stopped, r.afterCR = saved.Begun, saved.Stopped, saved.AfterCR
	return r.restore(saved)
}

func (g *linesGrammar) save(s *savedReader) { s.Skipping = g.skipping }

func (g *linesGrammar) restore(s *savedReader) error {
	g.skipping = s.Skipping
	return nil
}

func (g *jsonGrammar) save(s *savedReader) { s.Place, s.IsFramed = g.place, g.isFramed }

func (g *jsonGrammar) restore(s *savedReader) error {
	g.place, g.isFramed = s.Place, s.IsFramed
	return nil
}

func (g *csvGrammar) save(s *savedReader) {
	s.NoHeader, s.Skipping, s.Mark = g.noHeader, g.skipping, g.converter.mark
	s.SeenRows, s.FirstCells, s.IsPadded = g.seenRows, g.firstCells, g.isPadded
	s.PassedOver, s.IsBinary = g.search.rows, g.search.isBinary
	d := g.rows.dialect
	s.Header, s.HasHeader = g.header, g.columns != nil
	if nearest := g.search.nearest; !s.HasHeader && nearest != nil {
		s.Header, s.NearestLine, d = nearest.text, nearest.line, nearest.dialect
	}
	s.Separator, s.DropsSpace = d.separator, d.dropsSpace
}

func (g *csvGrammar) restore(s *savedReader) error {
	if s.NoHeader != g.noHeader {
		return errors.New("the checkpoint has read its start with records.NoHeader, and this run has none, or the other way round")
	}
	if err := g.restoreHeader(s); err != nil {
		return err
	}
	g.skipping = s.Skipping
	g.seenRows, g.firstCells, g.isPadded = s.SeenRows, s.FirstCells, s.IsPadded
	g.search.rows, g.search.isBinary = s.PassedOver, s.IsBinary
	if g.converter.mayHaveCommas {
		g.converter.mark = s.Mark
	}
	return nil
}

// restoreHeader matches it with the fields that the struct has now.
func (g *csvGrammar) restoreHeader(s *savedReader) error {
	if len(s.Header) == 0 {
		return nil
	}
	scanner := rowScanner{dialect: dialect{s.Separator, s.DropsSpace}}
	var cells []cell
	if n, outcome := scanner.scan(s.Header, len(s.Header)); s.Separator != 0 && (outcome == whole || outcome == unended) {
		cells = scanner.split(s.Header[:n])
	}
	c := g.candidate(scanner.dialect, cells, s.Header, s.NearestLine)
	switch {
	case !s.HasHeader:
		g.search.nearest = c
	case c.twice != nil:
		return fmt.Errorf("its header names the field %s twice", c.twice.goName)
	case !c.isHeader():
		return fmt.Errorf("its header, %s, lacks %s", excerpt(string(s.Header)), strings.Join(namesOf(c.lacks), ", "))
	default:
		g.header = s.Header
		g.begin(c.dialect, c.columns)
	}
	return nil
}
