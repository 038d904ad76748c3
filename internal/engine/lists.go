package engine

import "slices"

// fifo is a queue whose elements can be seen as one slice. It allocates only to grow.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int { return len(f.items) - f.head }

// all is valid until the next push.
func (f *fifo[T]) all() []T { return f.items[f.head:] }

func (f *fifo[T]) push(item T) {
	if len(f.items) == cap(f.items) && f.head > len(f.items)/2 {
		n := copy(f.items, f.all())
		clear(f.items[n:])
		f.items, f.head = f.items[:n], 0
	}
	f.items = append(f.items, item)
}

func (f *fifo[T]) pop() T {
	var item T
	item, f.items[f.head] = f.items[f.head], item
	f.head++
	if f.head == len(f.items) {
		f.items, f.head = f.items[:0], 0
	}
	return item
}

// empty keeps a slice's room, but not its elements.
func empty[T any](s *[]T) {
	if len(*s) > 0 {
		clear(*s)
		*s = (*s)[:0]
	}
}

// deleteAt removes an element, and takes constant time for the first.
func deleteAt[T any](s []T, i int) []T {
	if i > 0 || len(s) == 1 {
		return slices.Delete(s, i, i+1)
	}
	clear(s[:1])
	return s[1:]
}
