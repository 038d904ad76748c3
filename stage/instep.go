package stage

import "slices"

// A lockstep is Divisible sources of one chunk length, which give each chunk equally many elements however their
// data arrives. What one has beyond the others waits in its inlet, and it is not asked for more until that has gone.
type lockstep struct {
	inlets   []*inlet
	length   int // of a chunk
	position int64
	over     bool // the last chunk has been given
}

// locksteps returns those among a crew's inlets.
func (p *plan) locksteps(inlets []*inlet) (all []*lockstep) {
	for _, in := range inlets {
		if in.pieces != Divisible && (in.pieces != slicePieces || !p.formulaPairs(in.source)) {
			continue
		}
		length := in.streams[0].capacity - in.streams[0].overlap
		i := slices.IndexFunc(all, func(l *lockstep) bool { return l.length == length })
		if i < 0 {
			i = len(all)
			all = append(all, &lockstep{length: length})
		}
		all[i].inlets = append(all[i].inlets, in)
	}
	return slices.DeleteFunc(all, func(l *lockstep) bool { return len(l.inlets) < 2 })
}

// formulaPairs reports whether a Map or a Filter pairs elements of s with those of another source.
func (p *plan) formulaPairs(s *source) bool {
	return slices.ContainsFunc(p.steps, func(step *step) bool {
		origins, merged := originsOf(step.inputs)
		return step.formula != nil && !merged && len(step.inputs) > 1 && len(origins) > 1 && slices.Contains(origins, s)
	})
}

func (l *lockstep) any(holds func(*inlet) bool) bool { return slices.ContainsFunc(l.inlets, holds) }

// align cuts the pieces that the inlets have for c.
func (l *lockstep) align(c *Chunk, interrupted bool) {
	least := slices.MinFunc(l.inlets, func(a, b *inlet) int { return a.available() - b.available() }).available()
	exhausted := l.any(func(in *inlet) bool { return in.piece == nil && len(in.ahead) == 0 })
	allEnded := !l.any(func(in *inlet) bool { return !in.ended || in.failure != nil })
	switch {
	case exhausted && interrupted:
		l.giveSurplus(c)
	case exhausted:
		l.finish(c)
	case allEnded && !interrupted && l.position%int64(l.length) == 0:
		l.give(c, l.length)
	default:
		l.give(c, least)
		l.position += int64(least)
	}
}

// finish is for when a source has ended. The others may fill up its last chunk, wherever that was cut, but not begin another.
func (l *lockstep) finish(c *Chunk) {
	room := int(-l.position%int64(l.length)+int64(l.length)) % l.length
	if l.over {
		room = 0
	}
	l.over = true
	for _, in := range l.inlets {
		for in.available() <= room && !in.ended && in.run.intake.Err() == nil {
			in.holdBack(0)
			in.fill(c)
		}
	}
	if room > 0 && l.any(func(in *inlet) bool { return in.available() > 0 }) {
		l.give(c, room)
	} else {
		l.giveSurplus(c)
	}
}

// give has each inlet give up to n elements.
func (l *lockstep) give(c *Chunk, n int) {
	for _, in := range l.inlets {
		in.give(c, min(n, in.available()))
	}
}

// giveSurplus leaves the inlets that have nothing without a piece, for the feeder to deliver or report the others'.
func (l *lockstep) giveSurplus(c *Chunk) {
	for _, in := range l.inlets {
		if in.available() > 0 {
			in.give(c, min(l.length, in.available()))
		} else {
			in.piece = nil
		}
	}
}

// available returns the elements that a Divisible source has given and no chunk has taken.
func (in *inlet) available() int {
	s := in.streams[0]
	if in.piece == nil {
		return len(in.ahead) / s.elemSize
	}
	return len(in.ahead)/s.elemSize + in.piece.lengths[s]
}

// holdBack cuts any piece to n elements, and keeps the rest for later chunks.
func (in *inlet) holdBack(n int) {
	if s, f := in.streams[0], in.piece; f != nil {
		in.ahead = append(in.ahead, f.rooms[s][n*s.elemSize:f.lengths[s]*s.elemSize]...)
		f.lengths[s] = n
	}
}

// give makes the next n elements the inlet's piece of c.
func (in *inlet) give(c *Chunk, n int) {
	if in.piece != nil && len(in.ahead) == 0 {
		in.holdBack(n)
		return
	}
	in.holdBack(0)
	s := in.streams[0]
	in.piece = in.newFilling(c)
	in.piece.lengths[s] = n
	in.ahead = in.ahead[copy(in.piece.rooms[s], in.ahead[:n*s.elemSize]):]
}
