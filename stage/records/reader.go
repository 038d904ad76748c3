package records

import (
	"bytes"
	"fmt"
	"io"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// A grammar is a format's parser in Go, for one partition.
type grammar interface {
	// next reads a record, or something between records, from the start of text, which is not empty. It returns how many
	// bytes that took, or 0 if it needs more. It is then called again with the same start, and should not read it all anew.
	next(text []byte, end stage.End, out *batch) int
	// finish is for the end of the partition, once all its text is read.
	finish(end stage.End, out *batch)
	// endMessage is for the end of a broker's message, once all its text is read.
	endMessage(out *batch)
	// isSettled reports whether a crash would lose nothing that is not pending.
	isSettled() bool
	// save and restore are for a Checkpoint. A scan of the pending text starts afresh.
	save(*savedReader)
	restore(*savedReader) error
	// steady reports whether the kernels may read the next line.
	steady() bool
	// plan says how they must.
	plan() plan
}

// A batch is what the parser in Go makes of one chunk.
type batch struct {
	chunk   rejecter
	rows    []byte
	strings record.Text
	line    *int64 // on which the text that is being read starts
	stopped bool   // no more is wanted of the partition

	messages *bridge.Messages // if the text is a broker's
	message  int              // the index of the one that is being read
	read     int              // the bytes of the text so far
}

// A rejecter is a *stage.Chunk.
type rejecter interface {
	Reject(*stage.RecordError) bool
	Abandon(*stage.RecordError)
}

// add appends a row, which is valid until the next is.
func (b *batch) add(zeroRow []byte) unsafe.Pointer {
	b.rows = append(b.rows, zeroRow...)
	return unsafe.Pointer(&b.rows[len(b.rows)-len(zeroRow)])
}

func (b *batch) takeBack(zeroRow []byte) { b.rows = b.rows[:len(b.rows)-len(zeroRow)] }

// reject takes the field to blame, or nil.
func (b *batch) reject(text []byte, f *field, err error) {
	e := &stage.RecordError{Line: *b.line, Record: string(text), Err: err}
	if f != nil {
		e.Field = f.goName
	}
	b.stopped = !b.chunk.Reject(e)
}

// abandon is for a fault after which nothing of the partition can be read.
func (b *batch) abandon(line int64, text []byte, err error) {
	b.chunk.Abandon(&stage.RecordError{Line: line, Record: string(text), Err: err})
	b.stopped = true
}

var errCutShort = fmt.Errorf("%w: the input was cut off within the record", io.ErrUnexpectedEOF)

func errTooLong(limit int) error {
	return fmt.Errorf("the record is longer than %d bytes; if it may be, raise records.MaxRecord", limit)
}

// A reader gives a partition's text to its grammar, however that is cut.
type reader struct {
	grammar
	format  string // its name
	pending []byte // which the grammar has not taken yet
	line    int64  // on which that starts
	begun   bool   // any byte-order mark is behind
	stopped bool
	crEnds  bool // a CR alone ends a line
	afterCR bool

	endedWithin bool         // a record, so no later run can read on
	restored    *savedReader // until it has a grammar
}

const (
	byteOrderMark = "\uFEFF"
	keptRoom      = 4 << 10 // for pending text; an idle connection must not keep that of a long record
)

// ready reports whether the kernels may take over.
func (r *reader) ready() bool { return r.begun && len(r.pending) == 0 && !r.afterCR && r.steady() }

// feedLine reads text up to its first LF, and returns the rest.
func (r *reader) feedLine(text []byte, out *batch) (rest []byte) {
	n := bytes.IndexByte(text, '\n') + 1
	if n == 0 {
		n = len(text)
	}
	r.feed(text[:n], 0, out)
	return text[n:]
}

// feed reads more text, after which the partition may end.
func (r *reader) feed(more []byte, end stage.End, out *batch) {
	if out.messages != nil && end == 0 {
		r.feedMessages(more, out)
		return
	}
	out.line = &r.line
	r.endedWithin = r.endedWithin || end == stage.Complete && len(r.pending) > 0
	r.feedText(more, end, out)
	if end != 0 && !out.stopped {
		r.finish(end, out)
	}
	r.stopped = out.stopped
}

// feedMessages is feed for a text in which each message ends a record, and gives it its number.
func (r *reader) feedMessages(more []byte, out *batch) {
	for m := out.messages; len(more) > 0 && !out.stopped; {
		for m.Ends[out.message] <= out.read {
			out.message++
		}
		out.line = &m.Numbers[out.message]
		n := min(len(more), m.Ends[out.message]-out.read)
		out.read += n
		if out.read < m.Ends[out.message] {
			r.feedText(more[:n], 0, out)
		} else {
			r.feedText(more[:n], stage.Complete, out)
			r.endMessage(out)
		}
		more = more[n:]
		r.line = *out.line
	}
	r.stopped = out.stopped
}

// passOver is told of lines that the kernels have read.
func (r *reader) passOver(lines, bytes int, out *batch) {
	r.line += int64(lines)
	out.read += bytes
}

func (r *reader) feedText(more []byte, end stage.End, out *batch) {
	if r.stopped {
		return
	}
	text, waited := more, len(r.pending) > 0
	if waited {
		r.pending = append(r.pending, more...)
		text = r.pending
	}
	length := len(text)
	if !r.begun && (end != 0 || len(text) >= len(byteOrderMark) || string(text) != byteOrderMark[:len(text)]) {
		r.begun = true
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	}
	for r.begun && len(text) > 0 && !out.stopped {
		n := r.next(text, end, out)
		if n == 0 {
			break
		}
		r.countLines(text[:n])
		text = text[n:]
	}
	switch {
	case out.stopped || len(text) == 0 && length > keptRoom:
		r.pending = nil
	case waited && len(text) > 0:
		r.pending = r.pending[length-len(text):]
	default:
		r.pending = append(r.pending[:0], text...)
	}
}

// skip is told of lines that are missing from the text. A record that they were a part of is rejected.
func (r *reader) skip(lines int, out *batch) {
	if len(r.pending) > 0 {
		r.feed(nil, stage.CutShort, out)
	}
	r.line += int64(lines)
}

func (r *reader) countLines(text []byte) {
	r.line += int64(bytes.Count(text, []byte{'\n'}))
	if !r.crEnds {
		return
	}
	if r.afterCR && text[0] == '\n' {
		r.line--
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		r.line += int64(bytes.Count(text, []byte{'\r'}) - bytes.Count(text, []byte("\r\n")))
	}
	r.afterCR = text[len(text)-1] == '\r'
}

// A lineEnd finds the end of a text's first line, without searching the same bytes twice.
type lineEnd struct{ searched int }

// find returns the length of the line, or -1 if that is not known yet. It looks no further than limit, and then gives that.
func (e *lineEnd) find(text []byte, ends string, limit int, end stage.End) int {
	text = text[:min(len(text), limit)]
	i := bytes.IndexAny(text[e.searched:], ends)
	if i < 0 && len(text) < limit && end == 0 {
		e.searched = len(text)
		return -1
	}
	length := e.searched + i
	e.searched = 0
	if i < 0 {
		return len(text)
	}
	return length
}
