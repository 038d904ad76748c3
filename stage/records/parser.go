package records

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// A chunk of text is parsed in three parts:
//
//	head    in Go, until a record and a line begin together: the header, or the rest of what the last chunk left unfinished
//	lines   by the kernels, each on its own. From one that they find odd, Go reads on until a record and a line begin together again
//	tail    in Go: the last few lines, which the kernels need as their margin, and the start of a record for the next chunk
//
// So the kernels need no state, and know only the common forms. Everything else, and every error, is decided once, in Go.

// A format is what differs between the parsers.
type format struct {
	name       string
	kernel     string // its file
	rowSize    int
	crEnds     bool // as in reader
	newGrammar func() grammar
}

// A parser is the operator.
type parser struct {
	format
	in         *stage.Stream[byte]
	out        bridge.Stream
	partitions *stage.PartitionState[reader]
	readers    map[*clmem.Device]lineReader
	verdicts   []byte

	// Strings lie in the input, unless the kernels have taken out their escapes, or Go has read them.
	spare, fromGo             *stage.Stream[byte]
	textID, spareID, fromGoID uint32
}

func parse[T any](text *stage.Stream[byte], f format) *stage.Stream[T] {
	p := text.Pipeline()
	out := stage.NewStream[T](p, stage.AnyLength)
	s := &parser{
		format: f, in: text, out: bridge.Of(out),
		partitions: stage.NewPartitionState[reader](text), readers: map[*clmem.Device]lineReader{},
		spare: stage.NewStream[byte](p, stage.AnyLength), fromGo: stage.NewStream[byte](p, stage.AnyLength),
	}
	p.Add(stage.Operator{Name: f.name, Sees: []stage.Port{text}, Writes: []stage.Port{out, s.spare, s.fromGo},
		Prepare: s.prepare, Step: s.step})
	s.textID, s.spareID, s.fromGoID = s.out.PointInto(text), s.out.PointInto(s.spare), s.out.PointInto(s.fromGo)
	return out
}

func refuse[T any](text *stage.Stream[byte], name string, err error) *stage.Stream[T] {
	text.Pipeline().Refuse("%s: %v", name, err)
	return stage.NewStream[T](text.Pipeline(), stage.AnyLength)
}

func (s *parser) prepare(dev *clmem.Device) (err error) {
	s.readers[dev], err = newLineReader(dev, s.kernel)
	return err
}

func (s *parser) step(w *stage.Work) error {
	c := w.Chunk()
	r, end := s.partitions.At(w)
	if r.grammar == nil {
		if err := r.begin(s.format); err != nil {
			return s.out.Lasting(fmt.Errorf("resuming %s: %w", cmp.Or(c.Partition(), "its text"), err))
		}
	}
	text := s.in.Data(c)
	if r.endedWithin && len(text) > 0 {
		return s.out.Lasting(fmt.Errorf("%s had ended within a line or a record, and has since grown", cmp.Or(c.Partition(), "its text")))
	}
	if len(text) > record.MaxText {
		return fmt.Errorf("%w: %w", clmem.ErrInvalid, record.ErrTooMuchText)
	}
	out := &batch{chunk: c, strings: record.Text{ID: s.fromGoID}, stopped: r.stopped, messages: bridge.Of(s.in).Messages(c)}
	if lines := bridge.Of(s.in).Dropped(c); lines > 0 { // as too long for the source's Delimiter
		r.skip(lines, out)
	}
	rest := text
	for len(rest) > 0 && !out.stopped && (len(text)-len(rest) < lead || !r.ready()) {
		rest = r.feedLine(rest, out)
	}
	var inPlace span
	from, to := len(text)-len(rest), bytes.LastIndexByte(text[:max(len(text)-margin, 0)], '\n')+1
	if from < to && !out.stopped {
		rest = bytes.Clone(text[to:]) // the device is about to take the text
		var err error
		inPlace, err = s.readLines(w, r, span{from, to}, out)
		if err != nil {
			return err
		}
	}
	r.feed(rest, end, out)
	// A broker's source acknowledges whole messages only.
	if out.messages == nil && len(r.pending) > 0 || out.messages != nil && !r.isSettled() {
		w.Hold()
	}
	return s.write(w, out, inPlace)
}

// A span is the bytes from one position up to another.
type span struct{ from, to int }

// readLines has the kernels read some lines. If all are good their rows stay in place, and it returns where. Otherwise they join the batch.
func (s *parser) readLines(w *stage.Work, r *reader, lines span, out *batch) (inPlace span, _ error) {
	c := w.Chunk()
	kernels, text, p := s.readers[c.Device()], s.in.Data(c), r.plan()
	blocks := kernels.cut(text, lines.from, lines.to)
	count, firstRow := int(blocks[len(blocks)-1][1]), len(out.rows)/s.rowSize
	if count*p.shortest() > lines.to-lines.from { // many are blank, and each would take the room of a row
		r.feed(text[lines.from:lines.to], 0, out)
		return span{}, nil
	}
	s.verdicts = slices.Grow(s.verdicts[:0], count)[:count]
	rows := s.out.ResizeRows(c, firstRow+count+margin) // with room for the tail's
	w.Do(kernels.command(c.Device(), launch{
		plan: p.encode(planHeader{longest: kernels.longest, textID: s.textID, spareID: s.spareID}), blocks: blocks,
		text: s.in.At(c), rows: rows, spare: s.spare.Resize(c, len(text)), firstRow: firstRow, verdicts: s.verdicts,
	}))
	if err := w.Wait(); err != nil {
		return span{}, err
	}
	if p.judged != nil {
		p.judged(s.verdicts)
	}
	if bytes.IndexByte(s.verdicts, escapedLine) < 0 {
		s.spare.Resize(c, 0) // so that it is never downloaded
	}
	inPlace = span{len(out.rows), len(out.rows) + count*s.rowSize}
	if bytes.IndexByte(s.verdicts, oddLine) < 0 {
		r.passOver(count, lines.to-lines.from, out)
		return inPlace, nil
	}
	var fetched []byte
	if odd := bytes.Count(s.verdicts, []byte{oddLine}); odd <= count/2 { // else the others are not worth fetching
		fetched = make([]byte, count*s.rowSize)
		w.Do(flow.Read(fetched, rows.Slice(inPlace.from, inPlace.to)))
	}
	text = s.in.Data(c)
	if err := w.Wait(); err != nil {
		return span{}, err
	}
	s.merge(r, text[lines.from:lines.to], fetched, out)
	return span{}, nil
}

// merge adds the kernels' rows to the batch, and has Go read the lines for which those are not right. With no rows, it reads all.
func (s *parser) merge(r *reader, text, rows []byte, out *batch) {
	out.rows = slices.Grow(out.rows, (len(s.verdicts)+margin)*s.rowSize)
	if rows == nil {
		out.strings.Grow(len(text))
		r.feed(text, 0, out)
		return
	}
	for line, verdict := range s.verdicts {
		switch {
		case out.stopped:
			return
		case verdict == oddLine || !r.ready():
			text = r.feedLine(text, out)
		default:
			out.rows = append(out.rows, rows[line*s.rowSize:][:s.rowSize]...)
			length := bytes.IndexByte(text, '\n') + 1
			text = text[length:]
			r.passOver(1, length, out)
		}
	}
}

// write puts the batch's rows around those that are in place.
func (s *parser) write(w *stage.Work, out *batch, inPlace span) error {
	c := w.Chunk()
	strings, err := out.strings.Bytes()
	if err != nil {
		return fmt.Errorf("%w: %w", clmem.ErrInvalid, err)
	}
	size := len(out.rows) + inPlace.to - inPlace.from
	if size == 0 && s.out.Len(c) == 0 {
		return nil
	}
	rows := s.out.ResizeRows(c, size/s.rowSize)
	if inPlace.from > 0 {
		w.Do(flow.Write(rows.Slice(0, inPlace.from), out.rows[:inPlace.from]))
	}
	if inPlace.to < size {
		w.Do(flow.Write(rows.Slice(inPlace.to, size), out.rows[inPlace.from:]))
	}
	if strings != nil {
		w.Do(flow.Write(s.fromGo.Resize(c, len(strings)), strings))
	}
	return nil
}
