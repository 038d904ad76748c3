package proof

import (
	"cmp"
	"fmt"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
)

// A random program deals in cells. A cell is one element, all of whose words are equal,
// so that the model stays small when the elements are large.

type memoryKind int

const (
	plain memoryKind = iota
	copied
	wrapped
	hostMemory
	adopted
	sub
	temp // each job has its own
	image
	// The rest are the host's.
	goSlice
	pinned
	mappedSlice
)

type memory struct {
	name   string
	kind   memoryKind
	device int
	dims   [3]int
	parent *memory // of a sub-buffer
	hidden bool    // a sub-buffer with NoHostAccess, which its parent may not have
	offset int     // from the start of the root
	first  uint32  // cell i starts as first+i, or as zero if this is
}

func (m *memory) len() int     { return m.dims[0] * m.dims[1] * m.dims[2] }
func (m *memory) onHost() bool { return m.kind >= goSlice }

func (m *memory) root() *memory {
	if m.parent != nil {
		return m.parent.root()
	}
	return m
}

func (m *memory) initial(i int) uint32 {
	if m.first == 0 {
		return 0
	}
	return m.first + uint32(i)
}

func linear(n int) [3]int { return [3]int{n, 1, 1} }

func freshSlice(n int) *memory {
	return &memory{name: "fresh", kind: goSlice, dims: linear(n), first: 900}
}

// region is a box in a memory. Unless it is a rect, it is one row that may be longer than the memory's.
type region struct {
	*memory
	rect         bool
	origin, size [3]int

	// Unless reshape is zero, a rect lies in a box of those sides that begins at cell start.
	reshape [3]int
	start   int
	cast    bool // it is cut from the memory's bytes
}

func slice(m *memory, lo, n int) *region {
	return &region{memory: m, origin: [3]int{lo}, size: linear(n)}
}

func whole(m *memory) *region { return &region{memory: m, rect: true, size: m.dims} }

func (r *region) len() int { return r.size[0] * r.size[1] * r.size[2] }

// cells returns indices into the root, x fastest.
func (r *region) cells() []int {
	cells, dims := make([]int, r.len()), cmp.Or(r.reshape, r.dims)
	for i := range cells {
		x, y, z := i%r.size[0], i/r.size[0]%r.size[1], i/(r.size[0]*r.size[1])
		cells[i] = r.offset + r.start + r.origin[0] + x + dims[0]*(r.origin[1]+y+dims[1]*(r.origin[2]+z))
	}
	return cells
}

func (r *region) String() string {
	name := r.name
	if r.cast {
		name = "cast " + name
	}
	if r.reshape != [3]int{} {
		name += fmt.Sprintf("[%d: as %v]", r.start, r.reshape)
	}
	if r.rect {
		return fmt.Sprintf("%s[%v+%v]", name, r.origin, r.size)
	}
	return fmt.Sprintf("%s[%d:%d]", name, r.origin[0], r.origin[0]+r.len())
}

type commandKind string

const (
	move     commandKind = "move" // whichever transfer or copy fits the two sides
	fill     commandKind = "fill"
	mix      commandKind = "mixin"
	derive   commandKind = "derive" // with Out and In
	refused  commandKind = "refused"
	recovers commandKind = "recover"
	native   commandKind = "native"
	mapFunc  commandKind = "mapFunc"
	mapHeld  commandKind = "mapHeld"
	hostFunc commandKind = "func"    // a mix or, with ForOverwrite, a derive on the host
	mistake  commandKind = "mistake" // Start refuses it
)

type command struct {
	kind     commandKind
	dst, src *region // a map has only dst
	pattern  []uint32
	salt     uint32
	byRef    bool // the salt is its job's, through Ref
	each     bool // a kernel has Each in place of Over

	mode      flow.MapMode
	unclaimed bool
	fails     error // what its function returns, or panics with
	panics    bool
}

func (c *command) String() string {
	text := fmt.Sprint(c.kind, " ", c.dst)
	if c.src != nil {
		text += fmt.Sprint(" from ", c.src)
	}
	if c.hasMode() {
		text += []string{" ForRead", " ForUpdate", " ForOverwrite"}[c.mode]
	}
	if c.each {
		text += " with Each"
	}
	if c.unclaimed {
		text += " unclaimed"
	}
	if c.fails != nil {
		text += " failing"
	}
	return text
}

func (c *command) isMap() bool { return c.kind == mapFunc || c.kind == mapHeld }

// forbidden reports whether the host would touch memory that is hidden from it.
func (c *command) forbidden() bool {
	return c.isMap() && c.dst.hidden || c.kind == move && (c.dst.hidden && c.src.onHost() || c.src.hidden && c.dst.onHost())
}

func (c *command) hasMode() bool { return c.isMap() || c.kind == hostFunc }

func (c *command) readsDst() bool {
	return c.kind == mix || c.kind == refused || c.hasMode() && c.mode != flow.ForOverwrite
}

func (c *command) writesDst() bool { return !c.isMap() || c.mode != flow.ForRead }

// result is what the command makes of cell i. For a map, that is what its holder writes.
func (c *command) result(i int, old, src, salt uint32) uint32 {
	switch {
	case c.kind == move || c.kind == native:
		return src
	case c.kind == fill:
		return c.pattern[i%len(c.pattern)]
	case c.kind == derive || c.kind == hostFunc && !c.readsDst():
		return simtest.Derived(src, salt)
	case c.kind == mix || c.readsDst():
		return simtest.Mixed(old, src, salt)
	}
	return salt + uint32(i)
}

type actionKind int

const (
	doStart  actionKind = iota
	doAgain             // start an earlier job's commands once more
	doReplay            // the same, for a graph, which is raced or traced as this action says
	doBorrow            // start, with transfers whose host side is a claimed mapping
	doUnmap
	doCancel
	doSettle
	doPause
	doStep
	doCloseBuffer
	doCloseDevice
)

type packing int

const (
	loose packing = iota
	asGroup
	asGraph
)

type action struct {
	kind       actionKind
	pick       int // chooses among whatever there is when the action's time comes
	commands   []*command
	packing    packing
	racing     bool // cancel as soon as Start has returned
	traced     bool
	throughMap bool // flow.Map starts its one command
}

// script is what one goroutine does, with memory that no other uses.
type script struct {
	memories []*memory
	actions  []action
}

type program struct {
	seed    uint64
	models  [2]clsim.Model
	words   int // in a cell
	maxJobs int
	serial  bool
	scripts []script

	// If not zero, the driver call or command of this number fails, counted from the first action.
	failCall, failCommand int
}

const manyJobs = 1024

// GoString keeps rapid's log short. A failure prints what was done.
func (p program) GoString() string {
	return fmt.Sprintf("%d goroutines on %v, with cells of %d words, MaxJobs %d, Serial %t, failing call %d and command %d",
		len(p.scripts), p.models, p.words, p.maxJobs, p.serial, p.failCall, p.failCommand)
}
