package agg

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/store"
)

// contents are a table's keys and values, without the means to find them.
type contents struct {
	words, text []uint64
	pairs       []pair

	isRestored bool
	textWords  int // that its strings take, if it is restored. Two layouts may differ in which of them share a text
}

// A layout says where the columns' totals lie. Which of them are shared depends on the device's types.
type layout struct {
	EntryWords int
	Uses       []place  // as in design
	Sketches   []uint32 // by question
}

func (d *design) layout() layout {
	l := layout{EntryWords: d.entryWords(), Uses: d.uses}
	for _, asked := range d.questions {
		l.Sketches = append(l.Sketches, asked.sketch)
	}
	return l
}

// download adds the commands that read the whole table, if it is wanted.
func (t *table) download(w *stage.Work, wanted bool) *contents {
	if !wanted {
		return new(contents)
	}
	c := &contents{words: make([]uint64, t.used.entries*t.entryWords()), text: make([]uint64, t.used.text)}
	w.Do(flow.Read(c.words, t.entries.Slice(0, len(c.words))))
	w.Do(flow.Read(c.text, t.text.Slice(0, len(c.text))))
	if t.used.pairs > 0 {
		c.pairs = make([]pair, t.pairs.Len())
		w.Do(flow.Read(c.pairs, t.pairs))
	}
	return c
}

// eachString calls fn with the bytes of each string in an entry, which begin with its place and its length.
func (d *design) eachString(entry []uint64, fn func(s []byte)) {
	for i := range d.tails {
		fn(store.Bytes(entry[d.tailsAt()+2*i:]))
	}
	for _, at := range d.stringsAt {
		fn(store.Bytes(entry[d.totalsAt():])[at:])
	}
}

// wordsOf returns the part of the table's text that a string has.
func wordsOf(s []byte) (from, to int) {
	at, length := int(binary.LittleEndian.Uint32(s)), int(binary.LittleEndian.Uint32(s[4:]))
	if length == 0 {
		return 0, 0
	}
	return at, at + divideUp(length, 8)
}

// from returns the contents without the panes before the given one, and without what no entry needs. It uses up those that are downloaded.
func (c *contents) from(d *design, firstPane uint64) *contents {
	if c.isRestored {
		return c
	}
	kept := &contents{words: c.words[:0], text: make([]uint64, 0, len(c.text)), pairs: c.pairs[:0]}
	moved := make([]uint32, 1, len(c.words)/d.entryWords()+1) // as in kernels/table.cl, after a 0 for no entry
	keepString := func(s []byte) {
		from, to := wordsOf(s)
		binary.LittleEndian.PutUint32(s, uint32(len(kept.text)))
		binary.LittleEndian.PutUint32(s[8:], 0)
		kept.text = append(kept.text, c.text[from:to]...)
	}
	var count uint32
	for entry := range slices.Chunk(c.words, d.entryWords()) {
		if entry[d.keysAt()] < firstPane {
			moved = append(moved, 0)
			continue
		}
		count++
		moved = append(moved, count)
		entry[0] = 0 // the hash would give its secrets away
		d.eachString(entry, keepString)
		kept.words = append(kept.words, entry...)
	}
	for _, p := range c.pairs {
		p.entry = moved[p.entry]
		if p.entry != 0 {
			kept.pairs = append(kept.pairs, p)
		}
	}
	return kept
}

func (c *contents) fields() [][]byte {
	return [][]byte{store.Bytes(c.words), store.Bytes(c.text), store.Bytes(c.pairs)}
}

var errMisfit = fmt.Errorf("%w: its groups do not fit their description", checkpoint.ErrDamaged)

// contentsOf undoes fields, for a design that may have another layout. Kernels can trust what it returns.
func contentsOf(fields [][]byte, saved layout, d *design) (*contents, error) {
	if len(fields) != 3 || !saved.fits(d) ||
		len(fields[0])%(8*saved.EntryWords) != 0 || len(fields[1])%8 != 0 || len(fields[2])%pairSize != 0 {
		return nil, errMisfit
	}
	c := &contents{
		isRestored: true,
		words:      store.Elements[uint64](fields[0]),
		text:       store.Elements[uint64](fields[1]),
		pairs:      store.Elements[pair](fields[2]),
	}
	own := d.layout()
	if saved.EntryWords != own.EntryWords || !slices.Equal(saved.Uses, own.Uses) {
		c.words = saved.rearrange(c.words, d)
	}
	if !slices.Equal(saved.Sketches, own.Sketches) {
		c.pairs = saved.renumber(c.pairs, own)
	}
	if !c.areSound(d) {
		return nil, errMisfit
	}
	return c, nil
}

const pairSize = 16

func (l layout) fits(d *design) bool {
	const mostWords = 1 << 24
	fits := func(saved, own place) bool {
		return saved.Words == own.Words && saved.At >= 0 && saved.At <= l.EntryWords-d.totalsAt()-saved.Words
	}
	return l.EntryWords > 0 && l.EntryWords < mostWords && slices.EqualFunc(l.Uses, d.uses, fits) && len(l.Sketches) == len(d.questions)
}

func (l layout) rearrange(words []uint64, d *design) []uint64 {
	arranged := make([]uint64, len(words)/l.EntryWords*d.entryWords())
	for i := range len(words) / l.EntryWords {
		from, to := words[i*l.EntryWords:], arranged[i*d.entryWords():]
		copy(to, from[:d.totalsAt()])
		for k, saved := range l.Uses {
			copy(to[d.totalsAt()+d.uses[k].At:], from[d.totalsAt()+saved.At:][:saved.Words])
		}
	}
	return arranged
}

// renumber gives each of the other layout's sketches the pairs that its first question had.
func (l layout) renumber(pairs []pair, other layout) (numbered []pair) {
	for question, sketch := range other.Sketches {
		if slices.Index(other.Sketches, sketch) < question {
			continue
		}
		for _, p := range pairs {
			if p.bucket>>sketchShift == l.Sketches[question] {
				p.bucket = sketch<<sketchShift | p.bucket&(1<<sketchShift-1)
				numbered = append(numbered, p)
			}
		}
	}
	return numbered
}

// areSound reports whether the strings lie in the text, and every pair has an entry. It sets textWords.
func (c *contents) areSound(d *design) bool {
	isSound, next := true, 0
	checkString := func(s []byte) {
		from, to := wordsOf(s)
		isSound = isSound && to <= len(c.text) && binary.LittleEndian.Uint32(s[8:]) == 0
		next += to - from
	}
	for entry := range slices.Chunk(c.words, d.entryWords()) {
		d.eachString(entry, checkString)
	}
	c.textWords = next
	entries := len(c.words) / d.entryWords()
	return isSound && !slices.ContainsFunc(c.pairs, func(p pair) bool { return p.entry == 0 || int(p.entry) > entries || p.bucket == 0 })
}

// upload fills a table that has never been used.
func (t *table) upload(w *stage.Work, c *contents) error {
	entries := len(c.words) / t.entryWords()
	loaded := &table{device: t.device, used: size{entries, c.textWords, len(c.pairs)}}
	defer loaded.free()
	loaded.entries = allocate[uint64](&loaded.memory, t.device, len(c.words), false)
	loaded.text = allocate[uint64](&loaded.memory, t.device, len(c.text), false)
	loaded.pairs = allocate[pair](&loaded.memory, t.device, len(c.pairs), true)
	if loaded.err != nil {
		return fmt.Errorf("room for the checkpoint's %d groups: %w", entries, loaded.err)
	}
	fresh, err := newTable(t.device, loaded.used.grown(1), true)
	if err != nil {
		return err
	}
	w.Do(flow.Write(loaded.entries.Slice(0, len(c.words)), c.words))
	w.Do(flow.Write(loaded.text.Slice(0, len(c.text)), c.text))
	w.Do(flow.Write(loaded.pairs.Slice(0, len(c.pairs)), c.pairs))
	l := t.begin("adopt groups", loaded.entries, t.idle)
	stretch, n := t.stretches(entries)
	l.Params().Numbers(entries, stretch).Words(t.secrets...).Uses(expr.Reads, loaded.text).
		Uses(expr.Updates, loaded.entries).Launch("adopt", n)
	w.Do(l.Command())
	loaded.copyTo(w, fresh, period{0, forever}, loaded.used, true)
	*t = *fresh
	return w.Wait()
}
