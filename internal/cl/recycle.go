package cl

import (
	"errors"
	"slices"
	"sync"
)

// recycled returns a Driver for RacyAllocation, for one context. It keeps a few released
// temporary buffers for the next request of their size, until the context is released.
// A buffer must not be released while a command uses it.
func recycled(d Driver) Driver { return &recycling{Driver: d, sizes: map[Mem]int{}} }

const (
	maxKept     = 32
	maxKeptSize = 4 << 20
)

type recycling struct {
	Driver
	mu    sync.Mutex
	sizes map[Mem]int // of the buffers that are worth keeping
	kept  []Mem       // oldest first
}

func (r *recycling) CreateBuffer(c Context, spec BufferSpec) (Mem, error) {
	if !spec.Temporary || spec.Flags != 0 || spec.Size > maxKeptSize {
		return r.Driver.CreateBuffer(c, spec)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.kept, func(m Mem) bool { return r.sizes[m] == spec.Size }); i >= 0 {
		m := r.kept[i]
		r.kept = slices.Delete(r.kept, i, i+1)
		return m, nil
	}
	m, err := r.Driver.CreateBuffer(c, spec)
	if err == nil {
		r.sizes[m] = spec.Size
	}
	return m, err
}

func (r *recycling) Release(k Kind, h Handle) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case k == KindMem && r.sizes[Mem(h)] != 0:
		r.kept = append(r.kept, Mem(h))
		return r.keepAtMost(maxKept)
	case k == KindContext:
		return errors.Join(r.keepAtMost(0), r.Driver.Release(k, h))
	}
	return r.Driver.Release(k, h)
}

func (r *recycling) keepAtMost(n int) (err error) {
	for ; len(r.kept) > n; r.kept = r.kept[1:] {
		delete(r.sizes, r.kept[0])
		err = errors.Join(err, r.Driver.Release(KindMem, Handle(r.kept[0])))
	}
	return err
}
