package proof

import (
	"errors"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
)

// heavyWords makes a few cells enough for the copy queues, and for NVIDIA's blocking uploads.
const heavyWords = 4096

func programs(minScripts, maxScripts int) *rapid.Generator[program] {
	return rapid.Custom(func(t *rapid.T) program {
		p := program{
			seed:    rapid.Uint64().Draw(t, "seed"),
			models:  [2]clsim.Model{oneOf(t, clsim.Models...), oneOf(t, clsim.Models...)},
			words:   oneOf(t, 1, 1, 1, 1, 1, 3, 3, heavyWords),
			maxJobs: oneOf(t, manyJobs, manyJobs, manyJobs, manyJobs, 1, 2, 3),
			serial:  rarely(t, 10),
		}
		for range between(t, minScripts, maxScripts) {
			g := generator{program: &p, alone: maxScripts == 1}
			g.layOut(t)
			rounds := rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(g.action), 1, 16), 1, 8/maxScripts).Draw(t, "actions")
			p.scripts = append(p.scripts, script{g.memories, slices.Concat(rounds...)})
		}
		return p
	})
}

// faultyPrograms have one fault, and few other errors, which would pass for the report of it or hide that.
func faultyPrograms() *rapid.Generator[program] {
	return rapid.Custom(func(t *rapid.T) program {
		p := programs(1, 1).Draw(t, "program")
		actions := p.scripts[0].actions
		for i, a := range actions {
			for _, c := range a.commands {
				if c.fails, c.panics = nil, false; c.kind == refused {
					c.kind = mix
				}
				actions[i].throughMap = a.throughMap && !c.unclaimed // or its error would go nowhere
			}
		}
		if rarely(t, 3) {
			p.failCommand = between(t, 1, 1+len(actions))
		} else {
			p.failCall = between(t, 1, 5*len(actions))
		}
		return p
	})
}

// between is nearly uniform, unlike rapid's ranges, which would leave late choices rare. It still shrinks to lo.
func between(t *rapid.T, lo, hi int) int {
	n := 0
	for span := 4 * (hi - lo); span > 0; span /= 2 {
		if n *= 2; rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return lo + n%(hi-lo+1)
}

func oneOf[T any](t *rapid.T, choices ...T) T { return choices[between(t, 0, len(choices)-1)] }

func rarely(t *rapid.T, oneIn int) bool { return between(t, 1, oneIn) == oneIn }

type generator struct {
	*program
	alone    bool
	memories []*memory
}

func (g *generator) add(m *memory) {
	kinds := []string{"plain", "copied", "wrapped", "hostMemory", "adopted", "sub", "temp", "image", "slice", "pinned"}
	m.name = fmt.Sprint(kinds[m.kind], len(g.memories))
	if m.kind == copied || m.kind == wrapped || m.kind == adopted || m.onHost() {
		m.first = uint32(100 * (len(g.memories) + 1))
	}
	g.memories = append(g.memories, m)
}

// layOut puts the first buffer, the images and the pinned memory on device 0, which stays open.
func (g *generator) layOut(t *rapid.T) {
	box := [3]int{4, 4, 2}
	for i := range between(t, 2, 4) {
		g.add(&memory{kind: oneOf(t, plain, plain, plain, copied, wrapped, hostMemory, adopted), dims: box})
		if m := g.memories[i]; m.first != 0 {
			m.dims = linear(m.len())
		}
		if i > 0 && rarely(t, 3) {
			g.memories[i].device = 1
		}
	}
	for range between(t, 0, 4) {
		parent := oneOf(t, g.memories...)
		lo := between(t, 0, parent.len()-1)
		n := between(t, 1, min(parent.len()-lo, 16))
		hidden := parent.hidden || rarely(t, 12)
		g.add(&memory{kind: sub, device: parent.device, dims: linear(n), parent: parent, offset: parent.offset + lo, hidden: hidden})
	}
	for range 2 {
		g.add(&memory{kind: temp, device: g.memory(t, isBuffer).device, dims: linear(between(t, 1, 32))})
	}
	if g.words == 1 && rarely(t, 2) {
		g.add(&memory{kind: image, dims: box})
		g.add(&memory{kind: image, dims: box})
	}
	g.add(&memory{kind: goSlice, dims: [3]int{5, 5, 2}})
	g.add(&memory{kind: oneOf(t, goSlice, pinned), dims: [3]int{5, 5, 2}})
}

func (g *generator) action(t *rapid.T) action {
	a := action{pick: between(t, 0, 59), kind: oneOf(t,
		doStart, doStart, doStart, doStart, doStart, doStart, doStart, doStart, doStart, doStart, doStart, doStart,
		doAgain, doReplay, doReplay, doReplay, doReplay, doBorrow, doBorrow, doBorrow, doUnmap, doUnmap,
		doUnmap, doCancel, doSettle, doPause, doPause, doPause, doStep,
	)}
	if rarely(t, 60) {
		a.kind = doCloseBuffer
	} else if g.alone && rarely(t, 100) {
		a.kind = doCloseDevice
	}
	usesTemps := rarely(t, 3)
	g = g.only(func(m *memory) bool { return m.kind != temp || usesTemps })
	switch {
	case a.kind == doReplay:
		a.traced, a.racing = rarely(t, 10), rarely(t, 6)
	case a.kind == doStart && rarely(t, 4):
		a.commands, a.packing = g.graph(t), asGraph
	case a.kind == doStart || a.kind == doBorrow:
		a.commands = rapid.SliceOfN(rapid.Custom(g.command), 1, 4).Draw(t, "commands")
		a.packing, a.traced = oneOf(t, loose, loose, asGroup, asGraph), rarely(t, 10)
		a.racing = rarely(t, 15) && !slices.ContainsFunc(a.commands, func(c *command) bool { return c.kind == mapHeld })
	}
	a.commands = slices.Concat(tempFills(t, a.commands), a.commands)
	a.throughMap = len(a.commands) == 1 && a.commands[0].kind == mapHeld && rarely(t, 2)
	return a
}

// tempFills gives most of the commands' Temps contents. The others hold zeros.
func tempFills(t *rapid.T, commands []*command) (fills []*command) {
	for _, c := range commands {
		for _, r := range []*region{c.dst, c.src} {
			if r != nil && r.kind == temp && !slices.ContainsFunc(fills, func(f *command) bool { return f.dst.memory == r.memory }) &&
				!rarely(t, 8) {
				fills = append(fills, &command{kind: fill, dst: slice(r.memory, 0, r.memory.len()),
					salt: c.salt, pattern: []uint32{c.salt}})
			}
		}
	}
	return fills
}

// graph returns commands that are mostly the driver's, and on one device, so that the engine can issue runs of them as one.
func (g *generator) graph(t *rapid.T) []*command {
	device := g.memory(t, isBuffer).device
	near := g.only(func(m *memory) bool { return m.onHost() || m.device == device })
	commands := rapid.SliceOfN(rapid.Custom(near.command), 2, 10).Draw(t, "graph")
	for _, c := range commands {
		if c.kind == mapHeld {
			c.kind, c.unclaimed = mapFunc, false
		}
		switch {
		case c.kind == mix && rarely(t, 8):
			c.kind = refused
		case (c.kind == mapFunc || c.kind == recovers || c.kind == native) && isBuffer(c.dst.memory) && !rarely(t, 4):
			*c = command{kind: fill, dst: c.dst, salt: c.salt, pattern: []uint32{c.salt}}
		}
	}
	return commands
}

// only returns a generator that knows just some of the memories.
func (g *generator) only(fits func(*memory) bool) *generator {
	return &generator{g.program, g.alone, slices.DeleteFunc(slices.Clone(g.memories), func(m *memory) bool { return !fits(m) })}
}

func (g *generator) memory(t *rapid.T, fits func(*memory) bool) *memory {
	candidates := g.only(fits).memories
	if len(candidates) == 0 {
		return nil
	}
	return oneOf(t, candidates...)
}

func isBuffer(m *memory) bool { return m.kind <= temp }

func isImage(m *memory) bool { return m.kind == image }

// imageCommand returns a command that only images have. Those with a buffer on one side are among the moves.
func (g *generator) imageCommand(t *rapid.T) *command {
	dst := g.memory(t, isImage)
	switch oneOf(t, move, move, recovers, native) {
	case move:
		c := &command{kind: move, dst: placed(t, dst, true, [3]int{between(t, 1, 4), between(t, 1, 4), between(t, 1, 2)})}
		if c.src = placed(t, g.memory(t, isImage), true, c.dst.size); !shareCells(c.dst, c.src) {
			return c
		}
	case native: // with OutImage
		src := g.memory(t, func(m *memory) bool { return isBuffer(m) && m.device == 0 && m.len() == dst.len() })
		c := &command{kind: native, dst: whole(dst), src: slice(src, 0, src.len())}
		if rarely(t, 3) {
			c.fails = errors.New("the function gave up")
		}
		return c
	default:
	}
	return &command{kind: recovers, dst: whole(dst)}
}

func (g *generator) command(t *rapid.T) *command {
	if slices.ContainsFunc(g.memories, isImage) && rarely(t, 6) {
		return g.imageCommand(t)
	}
	c := &command{salt: uint32(between(t, 1, 99)), kind: oneOf(t,
		move, move, move, move, move, move, move, move, fill, fill, mix, mix, mix, derive, derive,
		recovers, native, mapFunc, mapFunc, mapHeld, mapHeld, hostFunc,
	)}
	if rarely(t, 40) {
		c.kind = oneOf(t, refused, refused, refused, mistake)
	}
	c.dst = part(t, g.memory(t, isBuffer), c.kind == move || c.kind == fill || c.kind == recovers)
	switch c.kind {
	case move:
		g.completeMove(t, c)
	case mix, derive, refused, native:
		other := g.memory(t, func(m *memory) bool { return isBuffer(m) && m.device == c.dst.device && m.len() >= c.dst.len() })
		c.src, c.byRef, c.each = partner(t, other, c.dst, false), rarely(t, 3), c.kind != native && rarely(t, 2)
		if c.kind != native && shareCells(c.dst, c.src) {
			c.src = c.dst
		}
	case hostFunc:
		c.dst, c.mode = part(t, g.memory(t, (*memory).onHost), false), oneOf(t, flow.ForUpdate, flow.ForOverwrite)
		if c.src = partner(t, g.memory(t, (*memory).onHost), c.dst, false); shareCells(c.dst, c.src) {
			c.src = c.dst
		}
	case mapFunc, mapHeld:
		c.mode = oneOf(t, flow.ForRead, flow.ForUpdate, flow.ForOverwrite)
		// An unclaimed mapping counts against MaxJobs, so a few of them would rightly block Start for good.
		c.unclaimed = c.kind == mapHeld && g.maxJobs == manyJobs && rarely(t, 4)
	}
	if (c.kind == move || c.kind == native) && shareCells(c.dst, c.src) || c.kind == native && c.dst.len() == 0 {
		c.kind, c.src = fill, nil
	}
	if c.kind == fill {
		period := between(t, 1, 6)
		for c.dst.len()%period != 0 {
			period--
		}
		for i := range period {
			c.pattern = append(c.pattern, c.salt+uint32(i))
		}
	}
	if (c.kind == mapFunc || c.kind == native || c.kind == hostFunc) && rarely(t, 6) {
		c.fails, c.panics = errors.New("the function gave up"), rarely(t, 2)
	}
	return c
}

func (g *generator) completeMove(t *rapid.T, c *command) {
	other := g.memory(t, func(m *memory) bool {
		if m.kind == image {
			return c.dst.device == 0 && holdsBox(m, c.dst.size)
		}
		return m.len() >= c.dst.len()
	})
	switch {
	case rarely(t, 6):
		c.dst, c.src = slice(freshSlice(c.dst.len()), 0, c.dst.len()), c.dst
		return
	case rarely(t, 3):
		other = g.memory(t, (*memory).onHost)
	}
	if c.src = partner(t, other, c.dst, true); other.kind == image {
		c.src = placed(t, other, true, c.dst.size)
	}
	if rarely(t, 2) {
		c.dst, c.src = c.src, c.dst
	}
}
