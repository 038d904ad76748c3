package agg

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/clflow/clflow/stage/internal/store"
)

// A sheet is entries that the host has read. Their positions are in the order of their keys, and then of their panes.
type sheet struct {
	design     *design
	words      []uint64
	entryWords int
	text       []byte

	order  []uint32 // the entry at each position
	series []uint32 // the first position that has the same keys
	panes  []uint64

	tallies histogram // by entry
	ends    []uint32  // of each entry's, after a 0
}

func newSheet(d *design, words, text []uint64, pairs []pair) *sheet {
	n := len(words) / d.entryWords()
	s := &sheet{design: d, words: words, entryWords: d.entryWords(), text: store.Bytes(text)}
	s.order, s.series, s.panes = make([]uint32, n), make([]uint32, n), make([]uint64, n)
	items := make([]item, n)
	for i := range items {
		items[i].index = uint32(i)
	}
	s.sort(items, make([]item, n), 0, digit{word: 1, inTail: -1})
	for position, entry := range s.order {
		s.panes[position] = s.entry(entry)[d.keysAt()]
	}
	s.sortPairs(pairs)
	return s
}

func (s *sheet) entry(i uint32) []uint64 { return s.words[int(i)*s.entryWords:][:s.entryWords] }

// A digit is 64 bits that order entries whose earlier digits are equal: a word of the keys, or a part of the tail that follows one.
type digit struct{ word, inTail int }

// tailDigit is the bytes of a tail that one digit has. The rest of it says how many were left, or that there are more.
const tailDigit = 7

func (s *sheet) digit(entry []uint64, at digit) uint64 {
	word, key := entry[s.design.keysAt()+at.word], s.design.keys[at.word]
	switch {
	case !key.isBytes:
		return word
	case at.inTail < 0:
		return bits.ReverseBytes64(word)
	}
	tail := stringAt(store.Bytes(entry[s.design.tailsAt()+2*(key.tail-1):]), s.text)[at.inTail:]
	var digit [8]byte
	copy(digit[:tailDigit], tail)
	digit[tailDigit] = byte(min(len(tail), tailDigit+1))
	return binary.BigEndian.Uint64(digit[:])
}

// after returns the digit that follows one with the given value.
func (s *sheet) after(at digit, value uint64) digit {
	switch lastByte := byte(value); {
	case at.inTail >= 0 && lastByte > tailDigit:
		return digit{at.word, at.inTail + tailDigit}
	case at.inTail < 0 && s.design.keys[at.word].tail > 0 && lastByte > headBytes+1:
		return digit{at.word, 0}
	}
	return digit{at.word + 1, -1}
}

// sort gives positions, from first on, to entries that are equal before the digit.
func (s *sheet) sort(items, spare []item, first int, at digit) {
	if len(items) == 1 {
		s.order[first], s.series[first] = items[0].index, uint32(first)
		return
	}
	if at.word == len(s.design.keys) {
		s.sortBy(items, spare, digit{0, -1}) // the pane
		for i, sorted := range items {
			s.order[first+i], s.series[first+i] = sorted.index, uint32(first)
		}
		return
	}
	s.sortBy(items, spare, at)
	for from, to := 0, 0; from < len(items); from = to {
		value := items[from].key
		for to < len(items) && items[to].key == value {
			to++
		}
		s.sort(items[from:to], spare, first+from, s.after(at, value))
	}
}

func (s *sheet) sortBy(items, spare []item, at digit) {
	for i := range items {
		items[i].key = s.digit(s.entry(items[i].index), at)
	}
	sortItems(items, spare)
}

func (s *sheet) sortPairs(pairs []pair) {
	var items []item
	for i, p := range pairs {
		if p.entry != 0 {
			items = append(items, item{uint64(p.entry)<<32 | uint64(p.bucket), uint32(i)})
		}
	}
	if items == nil {
		return
	}
	sortItems(items, make([]item, len(items)))
	s.tallies, s.ends = make(histogram, len(items)), make([]uint32, len(s.order)+1)
	for i, sorted := range items {
		p := pairs[sorted.index]
		s.tallies[i] = tally{p.bucket, uint64(p.high)<<32 | uint64(p.low)}
		s.ends[p.entry]++
	}
	for i := range s.order {
		s.ends[i+1] += s.ends[i]
	}
}

func (s *sheet) histogramAt(position uint32) histogram {
	if s.tallies == nil {
		return nil
	}
	entry := s.order[position]
	return s.tallies[s.ends[entry]:s.ends[entry+1]]
}

// An item is something to sort.
type item struct {
	key   uint64
	index uint32
}

// sortItems is a stable sort by key. For many it is a radix sort of the bytes that differ, which takes a fifth of the
// time of slices.SortFunc.
func sortItems(items, spare []item) {
	if len(items) < 64 {
		slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.key, b.key) })
		return
	}
	var differing uint64
	for _, it := range items {
		differing |= it.key ^ items[0].key
	}
	from, to := items, spare[:len(items)]
	for differing != 0 {
		shift := bits.TrailingZeros64(differing)
		differing &^= 0xFF << shift
		var places [256]int
		for _, it := range from {
			places[byte(it.key>>shift)]++
		}
		start := 0
		for i, n := range places {
			places[i] = start
			start += n
		}
		for _, it := range from {
			place := &places[byte(it.key>>shift)]
			to[*place] = it
			*place++
		}
		from, to = to, from
	}
	copy(items, from)
}
