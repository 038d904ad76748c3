package proof

import (
	"slices"

	"pgregory.net/rapid"
)

// part returns a region of m of any size.
func part(t *rapid.T, m *memory, mayBeRect bool) *region {
	switch {
	case mayBeRect && m.dims[1] > 1 && rarely(t, 2):
		return placed(t, m, true, [3]int{between(t, 1, 4), between(t, 1, 4), between(t, 1, 2)})
	case mayBeRect && rarely(t, 4):
		w := between(t, 1, min(m.len(), 3))
		h := between(t, 1, min(m.len()/w, 3))
		return reshaped(t, m, [3]int{w, h, between(t, 1, min(m.len()/(w*h), 2))})
	case rarely(t, 4):
		return slice(m, 0, m.len())
	case rarely(t, 30):
		return slice(m, 0, 0)
	}
	return placed(t, m, false, linear(between(t, 1, min(m.len(), 12))))
}

func placed(t *rapid.T, m *memory, rect bool, size [3]int) *region {
	if n := size[0] * size[1] * size[2]; !rect {
		r := slice(m, between(t, 0, m.len()-n), n)
		r.cast = isBuffer(m) && rarely(t, 5)
		return r
	}
	r := &region{memory: m, rect: true, size: size}
	for axis := range 3 {
		r.origin[axis] = between(t, 0, m.dims[axis]-size[axis])
	}
	return r
}

// reshaped returns a rect in a Reshape of some part of a buffer, which has at least as many cells.
func reshaped(t *rapid.T, m *memory, size [3]int) *region {
	r := &region{memory: m, rect: true, size: size, reshape: size, cast: rarely(t, 5)}
	volume := r.len()
	for axis, side := range size {
		others := volume / side
		r.reshape[axis] = between(t, side, min(side+2, m.len()/others))
		r.origin[axis], volume = between(t, 0, r.reshape[axis]-side), others*r.reshape[axis]
	}
	r.start = between(t, 0, m.len()-volume)
	return r
}

func holdsBox(m *memory, size [3]int) bool {
	return m.dims[1] > 1 && size[0] <= m.dims[0] && size[1] <= m.dims[1] && size[2] <= m.dims[2]
}

// partner returns a region of m that goes with r.
func partner(t *rapid.T, m *memory, r *region, mayBeRect bool) *region {
	if mayBeRect && isBuffer(m) && r.len() > 0 && rarely(t, 4) {
		return reshaped(t, m, r.size)
	}
	// A host box takes the size of the device side, which for a whole buffer is its Dims.
	mayBeRect = mayBeRect && holdsBox(m, r.size) && (r.rect || r.len() < r.memory.len())
	return placed(t, m, mayBeRect && rarely(t, 2), r.size)
}

func shareCells(a, b *region) bool {
	return a.root() == b.root() && slices.ContainsFunc(a.cells(), func(cell int) bool { return slices.Contains(b.cells(), cell) })
}
