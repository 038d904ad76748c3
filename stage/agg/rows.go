package agg

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
)

// A page is the rows for one chunk.
type page struct {
	rows []byte
	text record.Text
}

// addRows makes those of the sweep's next lines.
func (g *grouper) addRows(w *stage.Work, out *page) (err error) {
	d, s := g.device, g.sweep
	lines, answers := s.next()
	var joined, entries []uint64
	if g.timing.panes > 1 {
		joined, err = s.join(w, d, lines)
	}
	if err != nil {
		return err
	}
	out.rows = slices.Grow(out.rows, len(lines)*len(g.zeroRow))
	r, totalWords := &result{from: s.text, to: &out.text}, d.totalWords()
	for i, l := range lines {
		if i%gathered == 0 {
			entries = s.gather(entries[:0], lines[i:min(i+gathered, len(lines))])
		}
		entry := entries[i%gathered*s.entryWords:]
		r.start, r.answers = g.timing.start(l.window), answers[i*len(d.questions):]
		r.keys, r.tails, r.totals = entry[d.keysAt():], entry[d.tailsAt():], entry[d.totalsAt():]
		if joined != nil {
			r.totals = joined[i*totalWords:]
		}
		if err := g.addRow(out, r); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouper) addRow(out *page, r *result) error {
	out.rows = append(out.rows, g.zeroRow...)
	row := unsafe.Pointer(&out.rows[len(out.rows)-len(g.zeroRow)])
	var misfit error
	for _, c := range g.columns {
		valid, err := c.write(row, r)
		if err != nil && misfit == nil {
			misfit = err
		}
		if c.isNull {
			*record.At[bool](row, c.valid) = valid
		}
	}
	if misfit != nil {
		return fmt.Errorf("%w, in the row %s", misfit, g.describe(row, out))
	}
	return nil
}

func (g *grouper) describe(row unsafe.Pointer, out *page) string {
	text, err := out.text.Bytes()
	if err != nil {
		return err.Error()
	}
	value, decoder := reflect.New(g.layout.Go), record.Decoder{Layout: g.layout, Texts: record.Texts{{ID: g.textID, Bytes: text}}}
	decoder.Decode(value.UnsafePointer(), row)
	return fmt.Sprintf("%.300s", fmt.Sprintf("%+v", value.Elem()))
}

func (g *grouper) upload(w *stage.Work, out *page) error {
	text, err := out.text.Bytes()
	if out.rows != nil {
		w.Do(flow.Write(g.out.ResizeRows(w.Chunk(), len(out.rows)/len(g.zeroRow)), out.rows))
	}
	if text != nil {
		w.Do(flow.Write(g.text.Resize(w.Chunk(), len(text)), text))
	}
	return err
}
