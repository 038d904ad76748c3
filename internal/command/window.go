package command

import (
	"fmt"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/engine"
)

// window becomes a backend.Window: the memory behind the pointer arguments that start at one address.
type window struct {
	region        *Region
	writes, exact bool
	whole         bool // the kernel finds its own parts of it
}

func (l *launcher) bindWindow(i int, r *Region, mode engine.Mode, constant, whole bool) {
	a := &l.launch.Args[i]
	a.Size = backend.HandleSize
	if r.shape.Bytes() == 0 {
		a.Value = make([]byte, backend.HandleSize) // NULL
		return
	}
	w := window{region: r, writes: mode&engine.Writes != 0, whole: whole}
	w.exact = !whole && (StartByte(*r) != 0 || constant && int64(r.owner.Bytes) > l.Device.Backend.Info.MaxConstant)
	for j := range l.windows {
		other := &l.windows[j]
		if !whole && !other.whole && other.region.owner.Root == r.owner.Root && other.region.inRoot().Offset == r.inRoot().Offset {
			if r.shape.Bytes() > other.region.shape.Bytes() {
				other.region, other.exact = r, w.exact
			}
			other.writes = other.writes || w.writes
			a.Window = j + 1
			return
		}
	}
	l.windows = append(l.windows, w)
	a.Window = len(l.windows)
}

// separateWindows keeps a kernel from getting two overlapping objects of which it writes one, which OpenCL leaves undefined.
func (l *launcher) separateWindows() error {
	for i := range l.windows {
		for j := range l.windows {
			w, other := &l.windows[i], &l.windows[j]
			if i == j || w.whole || other.whole || w.region.owner.Root != other.region.owner.Root || !w.writes && !other.writes {
				continue
			}
			if Overlap(*w.region, *other.region) {
				return fmt.Errorf("%s and %s overlap, and the kernel writes one; pass the buffer once, with an offset",
					Describe(*w.region), Describe(*other.region))
			}
			w.exact = w.exact || w.region.shape.Bytes() < w.region.owner.Bytes
		}
	}
	return nil
}
