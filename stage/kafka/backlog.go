package kafka

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage/internal/broker"
)

type batch = broker.Batch[*kgo.Record]

// A backlog has the partitions that are being read, and in order of arrival the batches that wait for Next.
type backlog struct {
	mu         sync.Mutex
	partitions map[int32]*partition
	entries    []entry
	popped     int64         // so the first entry has this number
	isComplete bool          // no more partitions will have input
	changed    chan struct{} // is closed and replaced at each change
}

type entry struct {
	of           *partition
	messages     []*kgo.Record
	next         int64
	begins, ends bool
}

func newBacklog() *backlog {
	return &backlog{partitions: map[int32]*partition{}, changed: make(chan struct{})}
}

// changes returns a channel that the next change closes.
func (b *backlog) changes() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changed
}

// edit takes the lock, and returns what ends the change.
func (b *backlog) edit() (done func()) {
	b.mu.Lock()
	return func() {
		close(b.changed)
		b.changed = make(chan struct{})
		b.mu.Unlock()
	}
}

// push needs the lock.
func (b *backlog) push(e entry) {
	p := e.of
	p.next, p.hasEnded = e.next, e.ends
	p.served = b.popped + int64(len(b.entries))
	p.queued++
	b.entries = append(b.entries, e)
}

// begin adds partitions, all before any of them gives a message.
func (b *backlog) begin(added []*partition) {
	defer b.edit()()
	for _, p := range added {
		b.partitions[p.number] = p
		b.push(entry{of: p, next: p.given.Next, begins: true})
	}
	for _, p := range added {
		if p.next >= p.end {
			b.push(entry{of: p, next: p.next, ends: true})
		}
	}
}

// revoke ends partitions where Next has left them.
func (b *backlog) revoke(numbers []int32) {
	defer b.edit()()
	for _, number := range numbers {
		p := b.partitions[number]
		if p == nil {
			continue
		}
		delete(b.partitions, number)
		p.isRevoked = true
		if !p.hasEnded {
			b.push(entry{of: p, ends: true})
		}
	}
}

// complete has the input end once every partition has.
func (b *backlog) complete() {
	defer b.edit()()
	b.isComplete = true
}

// lead notes the partitions' leaders, and returns their nodes.
func (b *backlog) lead(leaders map[int32]leader) (nodes []int32) {
	defer b.edit()()
	for number, p := range b.partitions {
		l, ok := leaders[number]
		if !ok {
			l.node = -1
		}
		p.leader = l
		if !p.hasEnded {
			nodes = append(nodes, l.node)
		}
	}
	return nodes
}

func (b *backlog) numbers() []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.partitions))
}

// lacking returns those of the partitions that it does not have.
func (b *backlog) lacking(numbers []int32) []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(numbers), func(number int32) bool { return b.partitions[number] != nil })
}

// haveEnded reports whether all of its partitions have.
func (b *backlog) haveEnded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.all(func(p *partition) bool { return p.hasEnded })
}

// all needs the lock.
func (b *backlog) all(holds func(*partition) bool) bool {
	for _, p := range b.partitions {
		if !holds(p) {
			return false
		}
	}
	return true
}

func (b *backlog) isQuiet(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name == "" {
		return len(b.partitions) > 0 && b.all((*partition).isQuiet)
	}
	p := b.partitions[numberOf(name)]
	return p != nil && p.isQuiet()
}

var errEmpty = errors.New("no batch is waiting")

// pop returns the next batch, or errEmpty, or io.EOF.
func (b *backlog) pop() (batch, error) {
	b.mu.Lock()
	isEmpty := len(b.entries) == 0
	isOver := b.isComplete && isEmpty && b.all(func(p *partition) bool { return p.hasEnded })
	b.mu.Unlock()
	switch {
	case isOver:
		return batch{}, io.EOF
	case isEmpty:
		return batch{}, errEmpty
	}
	defer b.edit()()
	e, p := b.entries[0], b.entries[0].of
	b.entries[0] = entry{}
	b.entries = b.entries[1:]
	b.popped++
	p.queued--
	if p.isRevoked { // the next owner reads them
		e.messages, e.next = nil, p.given.Next
	}
	p.given.Next = e.next
	return batch{Messages: e.messages, After: p.given, Begins: e.begins, Ends: e.ends, CaughtUp: p.isQuiet()}, nil
}

// hasPopped reports whether the entry with that number has left.
func (b *backlog) hasPopped(number int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.popped > number
}

// A cursor is where to fetch a partition.
type cursor struct {
	of     *partition
	offset int64
	epoch  int32
}

// cursors returns those of a leader's partitions, or with onlyQuiet of those that had no more. The first has gone the longest
// without a batch, since an answer may have no room for the last.
func (b *backlog) cursors(node int32, onlyQuiet bool) (all []cursor) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.partitions {
		wasQuiet := p.queued == 0 && !p.quietTill.IsZero()
		if p.leader.node == node && !p.hasEnded && (wasQuiet || !onlyQuiet) {
			all = append(all, cursor{p, p.next, p.leader.epoch})
		}
	}
	slices.SortFunc(all, func(x, y cursor) int { return cmp.Compare(x.of.served, y.of.served) })
	return all
}

// A haul is what a fetch has brought from a cursor.
type haul struct {
	cursor
	messages  []*kgo.Record
	next      int64
	quietTill time.Time
}

// add returns the number of the first entry that it has made, or -1.
func (b *backlog) add(hauls []haul) (first int64) {
	defer b.edit()()
	first = -1
	for _, h := range hauls {
		p := h.of
		if p.hasEnded || p.next != h.offset { // it is revoked, or its new leader was quicker
			continue
		}
		p.quietTill = h.quietTill
		if h.next == h.offset {
			continue
		}
		n, _ := slices.BinarySearchFunc(h.messages, p.end, func(m *kgo.Record, end int64) int { return cmp.Compare(m.Offset, end) })
		b.push(entry{of: p, messages: h.messages[:n], next: min(h.next, p.end), ends: h.next >= p.end})
		if first < 0 {
			first = p.served
		}
	}
	return first
}
