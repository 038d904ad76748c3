// Package pool decides which block of memory serves a request for temporary memory. It makes no
// driver call, and is not safe for concurrent use. A block is in one of three states:
//
//	owned     somebody is still giving it work
//	returned  all its work is queued, and some is unfinished; the next owner's work can wait for that
//	idle      all its work has ended
package pool

import (
	"math/bits"
	"slices"
)

// Few is how many blocks of one key are worth having so that independent work need not wait for one.
const Few = 4

const (
	maxIdle      = 64
	minIdleBytes = 16 << 20
	smallest     = 256
)

// Key says which requests may share a block.
type Key[Kind comparable] struct {
	Kind Kind
	Size int
}

// Block is a piece of memory, with whatever the pool's user keeps about it.
type Block[Kind comparable, V any] struct {
	Key[Kind]
	Value V

	shelf *shelf[Kind, V]
	users int // owners whose work is unfinished
}

// shelf has the blocks of one key.
type shelf[Kind comparable, V any] struct {
	blocks, owned int
	returned      []*Block[Kind, V] // oldest first
}

// Pool is a set of blocks. Its zero value is ready once Free is set.
type Pool[Kind comparable, V any] struct {
	// Free is called for each idle block that the pool gives up.
	Free func(*Block[Kind, V])

	shelves                map[Key[Kind]]*shelf[Kind, V]
	idle                   []*Block[Kind, V] // oldest first
	idleBytes, inUse, peak int64
}

// Round returns the size of the class that holds size. There are eight classes to each power of two.
func Round(size int) int {
	step := max(1<<max(bits.Len(uint(size))-4, 0), smallest)
	return max((size+step-1)&^(step-1), size)
}

// InUse returns the bytes of the blocks that are owned or returned.
func (p *Pool[Kind, V]) InUse() int64 { return p.inUse }

// Count returns how many of the key's blocks are owned, and how many are returned.
func (p *Pool[Kind, V]) Count(key Key[Kind]) (owned, returned int) {
	if s := p.shelves[key]; s != nil {
		return s.owned, len(s.returned)
	}
	return 0, 0
}

// TakeReturned returns a returned block that suits, or nil. It asks only about the few oldest, oldest first.
func (p *Pool[Kind, V]) TakeReturned(key Key[Kind], suits func(*Block[Kind, V]) bool) *Block[Kind, V] {
	s := p.shelves[key]
	if s == nil {
		return nil
	}
	i := slices.IndexFunc(s.returned[:min(len(s.returned), 2*Few)], suits)
	if i < 0 {
		return nil
	}
	b := s.returned[i]
	s.returned = slices.Delete(s.returned, i, i+1)
	s.owned++
	b.users++
	return b
}

// TakeIdle returns the idle block that was used last, or nil.
func (p *Pool[Kind, V]) TakeIdle(key Key[Kind]) *Block[Kind, V] {
	for i, b := range slices.Backward(p.idle) {
		if b.Key == key {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.idleBytes -= int64(b.Size)
			return p.use(b)
		}
	}
	return nil
}

// Add returns a new, owned block. Idle ones give way to it, so that sizes that keep changing leave no trail.
func (p *Pool[Kind, V]) Add(key Key[Kind]) *Block[Kind, V] {
	p.Trim(max(2*p.peak, minIdleBytes))
	if p.shelves == nil {
		p.shelves = map[Key[Kind]]*shelf[Kind, V]{}
	}
	if p.shelves[key] == nil {
		p.shelves[key] = new(shelf[Kind, V])
	}
	p.shelves[key].blocks++
	return p.use(&Block[Kind, V]{Key: key, shelf: p.shelves[key]})
}

func (p *Pool[Kind, V]) use(b *Block[Kind, V]) *Block[Kind, V] {
	b.shelf.owned++
	b.users++
	p.inUse += int64(b.Size)
	p.peak = max(p.peak, p.inUse)
	return b
}

// Return says that the owner has queued all its work on the block.
func (p *Pool[Kind, V]) Return(b *Block[Kind, V]) {
	b.shelf.owned--
	b.shelf.returned = append(b.shelf.returned, b)
}

// Done says that the work of one who has returned the block has ended. It reports whether the block is now idle.
func (p *Pool[Kind, V]) Done(b *Block[Kind, V]) (idle bool) {
	b.users--
	if b.users > 0 {
		return false
	}
	i := slices.Index(b.shelf.returned, b)
	b.shelf.returned = slices.Delete(b.shelf.returned, i, i+1)
	p.inUse -= int64(b.Size)
	p.idleBytes += int64(b.Size)
	p.idle = append(p.idle, b)
	if len(p.idle) > maxIdle {
		p.freeOldest()
	}
	return true
}

// Trim frees idle blocks, oldest first, until they have at most so many bytes. It reports whether it freed any.
func (p *Pool[Kind, V]) Trim(bytes int64) (freed bool) {
	for ; p.idleBytes > max(bytes, 0); freed = true {
		p.freeOldest()
	}
	return freed
}

func (p *Pool[Kind, V]) freeOldest() {
	b := p.idle[0]
	p.idle = slices.Delete(p.idle, 0, 1)
	p.idleBytes -= int64(b.Size)
	b.shelf.blocks--
	if b.shelf.blocks == 0 {
		delete(p.shelves, b.Key)
	}
	p.Free(b)
}
