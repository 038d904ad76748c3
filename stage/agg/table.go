package agg

import (
	"errors"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage"
)

// A size is how much a table has, or has room for.
type size struct{ entries, text, pairs int }

func (s size) plus(more size) size {
	return size{s.entries + more.entries, s.text + more.text, s.pairs + more.pairs}
}

// grown adds the given eighths.
func (s size) grown(eighths int) size {
	return s.plus(size{s.entries * eighths / 8, s.text * eighths / 8, s.pairs * eighths / 8})
}

func (s size) fitsIn(room size) bool {
	return s.entries <= room.entries && s.text <= room.text && s.pairs <= room.pairs
}

// counts are the kernels' Counts.
type counts [3]uint32

func (c counts) size() size { return size{int(c[0]), int(c[1]), int(c[2])} }

// A pair is the kernels' Pair.
type pair struct{ entry, bucket, low, high uint32 }

// A table has a Group's entries, as kernels/table.cl describes. Those of closed panes stay until it is next copied: no
// record can match them.
type table struct {
	*device
	memory
	room, used size

	entries, text *clmem.Buffer[uint64]
	slots         *clmem.Buffer[[2]uint32]
	pairs         *clmem.Buffer[pair]
	counts        *clmem.Buffer[counts]
}

// newTable returns an empty one. Only if it is searchable can records be added.
func newTable(d *device, room size, searchable bool) (*table, error) {
	t, slots := &table{device: d, room: room}, 0
	if searchable {
		slots = 2*room.entries + 1
	}
	t.entries = allocate[uint64](&t.memory, d, room.entries*d.entryWords(), false)
	t.text = allocate[uint64](&t.memory, d, room.text, false)
	t.slots = allocate[[2]uint32](&t.memory, d, slots, true)
	t.pairs = allocate[pair](&t.memory, d, room.pairs+room.pairs/2+1, true)
	t.counts = allocate[counts](&t.memory, d, 1, true)
	if err := t.err; err != nil {
		t.free()
		return nil, fmt.Errorf("room for %d groups: %w", room.entries, err)
	}
	return t, nil
}

// readCounts runs the commands so far, and returns what they have counted.
func readCounts(w *stage.Work, from clmem.Region[counts]) (size, error) {
	read := make([]counts, from.Len())
	w.Do(flow.Read(read, from))
	err := w.Wait()
	return read[0].size(), err
}

// A period is the panes from one up to another.
type period struct{ From, To uint64 }

// measure returns how much of the table is of the period.
func (t *table) measure(w *stage.Work, p period) (size, error) {
	if t.used.entries == 0 {
		return size{}, nil
	}
	found := clmem.Temp[counts](t.Device, 1)
	l := t.begin("measure groups", found, t.idle)
	stretch, n := t.stretches(t.used.entries)
	l.Numbers(t.used.entries, stretch).Words(p.From, p.To).Uses(expr.Reads, t.entries).Uses(expr.Updates, found).Launch("measure", n)
	if t.used.pairs > 0 {
		stretch, n = t.stretches(t.pairs.Len())
		l.Numbers(t.pairs.Len(), stretch).Words(p.From, p.To).Uses(expr.Reads, t.entries, t.pairs).
			Uses(expr.Updates, found).Launch("measure_pairs", n)
	}
	w.Do(l.Command())
	return readCounts(w, found)
}

// copyTo adds the commands that copy the period, which has the given size, to an empty table.
func (t *table) copyTo(w *stage.Work, dst *table, p period, wanted size, searchable bool) {
	dst.used = wanted
	if wanted.entries == 0 {
		return
	}
	moved, slots := temp[uint32](t.device, t.used.entries), 0
	if searchable {
		slots = dst.slots.Len()
	}
	l := t.begin("move groups", dst.counts, t.idle)
	stretch, n := t.stretches(t.used.entries)
	l.Params().Numbers(t.used.entries, stretch, slots).Words(p.From, p.To).Uses(expr.Reads, t.entries, t.text).Uses(expr.Writes, moved).
		Uses(expr.Updates, dst.entries, dst.text, dst.slots, dst.counts).Launch("move", n)
	if wanted.pairs > 0 {
		stretch, n = t.stretches(t.pairs.Len())
		l.Numbers(t.pairs.Len(), stretch, dst.pairs.Len()).Words(t.secrets...).Uses(expr.Reads, moved, t.pairs).
			Uses(expr.Updates, dst.pairs, dst.counts).Launch("move_pairs", n)
	}
	w.Do(l.Command())
}

// renew replaces the table by one that has only the panes from the given one on, and room for more. That
// is twice what it needs, so that each entry is copied only a few times, but less as the budget comes near.
func (t *table) renew(w *stage.Work, firstPane uint64, more size) error {
	open := period{firstPane, forever}
	kept, err := t.measure(w, open)
	if err != nil {
		return err
	}
	if kept.entries == 0 {
		t.free()
	}
	fresh, err := newTable(t.device, kept.plus(more).grown(8), true)
	if errors.Is(err, clmem.ErrBudget) {
		fresh, err = newTable(t.device, kept.plus(more).grown(1), true)
	}
	if err != nil {
		return err
	}
	t.copyTo(w, fresh, open, kept, true)
	err = w.Wait()
	t.free()
	*t = *fresh
	return err
}

// read returns the entries of the period, or nil if it has none.
func (t *table) read(w *stage.Work, p period) (*sheet, error) {
	wanted, err := t.measure(w, p)
	if err != nil || wanted.entries == 0 {
		return nil, err
	}
	from := t
	if wanted.entries < t.used.entries {
		from, err = newTable(t.device, wanted, false)
		if err != nil {
			return nil, err
		}
		defer from.free()
		t.copyTo(w, from, p, wanted, false)
	}
	words, text := make([]uint64, wanted.entries*t.entryWords()), make([]uint64, from.used.text)
	w.Do(flow.Read(words, from.entries.Slice(0, len(words))))
	w.Do(flow.Read(text, from.text.Slice(0, len(text))))
	var pairs []pair
	if wanted.pairs > 0 {
		pairs = make([]pair, from.pairs.Len())
		w.Do(flow.Read(pairs, from.pairs))
	}
	if err := w.Wait(); err != nil {
		return nil, err
	}
	return newSheet(t.design, words, text, pairs), nil
}
