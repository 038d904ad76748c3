package agg

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// Records reach the table in two steps. The first makes partial entries and changes nothing that lasts,
// so it can be done again, or fail, at no cost to the others. It also tells how much room the second needs.

// The kernels' verdict on a record.
const (
	accepted = iota
	isLate
	noTime
)

// batchLen bounds the records that are folded at once, and with that the memory for their partials.
const batchLen = 1 << 20

// A block is the kernels' Block.
type block struct {
	open                     uint64
	first, last, clock       instant
	least                    uint64
	rejected, partials, text uint64
	_                        uint64
}

// scratch is what passes from the first step to the second.
type scratch struct {
	memory
	room     int // in records
	blocks   *clmem.Buffer[block]
	partials *clmem.Buffer[uint64]
	verdicts *clmem.Buffer[byte]
}

// A batch is some records of a chunk.
type batch struct {
	plan     *expr.Plan
	from, n  int // among the chunk's
	blockLen int
	blocks   []block
	clock    clock // of their partition, after them
}

// fold adds the chunk's records to the table. It reports whether it got past all that it had to reject.
func (g *grouper) fold(w *stage.Work, c *clock, now time.Time) (goOn bool, err error) {
	n := g.in.Len(w.Chunk())
	for _, variable := range g.operands.Streams {
		if length := bridge.Of(variable).Len(w.Chunk()); length != n {
			return false, fmt.Errorf("%w: a variable stream has %d elements in this chunk, and the input %d", clmem.ErrInvalid, length, n)
		}
	}
	for from := 0; from < n; from += batchLen {
		b, err := g.makePartials(w, from, min(n-from, batchLen), *c, now)
		if err != nil && from == 0 {
			return false, err
		}
		if err != nil {
			return false, g.out.Lasting(err)
		}
		good, err := g.reject(w, b)
		isCut := good < b.n
		if err == nil && isCut && good > 0 {
			b, err = g.makePartials(w, from, good, *c, now)
		}
		if err == nil && good > 0 {
			*c = b.clock
			lastPane := g.timing.instantOf(now.Add(furthestAhead).UnixNano()) / g.timing.hop
			g.clocks.note(c, now, slices.ContainsFunc(b.blocks, func(b block) bool { return b.least <= lastPane }))
			err = g.admit(w, b)
		}
		if err != nil {
			return false, g.out.Lasting(err)
		}
		if isCut {
			return false, nil
		}
	}
	return true, nil
}

// makePartials is the first step, for n records that follow the given clock.
func (g *grouper) makePartials(w *stage.Work, from, n int, c clock, now time.Time) (*batch, error) {
	b := &batch{from: from, n: n, blockLen: g.device.blockLen()}
	var err error
	b.plan, err = g.device.plan(g.operands.At(w.Chunk(), from, from+n))
	if err != nil {
		return nil, err
	}
	if err := g.reserveScratch(n); err != nil {
		return nil, g.out.Lasting(err)
	}
	b.blocks = slices.Repeat([]block{{open: g.firstOpenTo(c)}}, divideUp(n, b.blockLen))
	for isRight := false; !isRight; {
		blocks := g.scratch.blocks.Slice(0, len(b.blocks))
		w.Do(flow.Write(blocks, b.blocks))
		w.Do(g.launchPartials(b, now))
		w.Do(flow.Read(b.blocks, blocks))
		if err := w.Wait(); err != nil {
			g.scratch.free() // which is spoiled
			g.scratch.room = 0
			return nil, err
		}
		b.clock, isRight = g.followClock(b.blocks, c)
	}
	return b, nil
}

func (d *device) blockLen() int {
	if d.tuning.GPU {
		return max(d.tuning.Group, 2)
	}
	return max(d.tuning.MinBlock/2, 1)
}

func (g *grouper) reserveScratch(n int) error {
	s, d := &g.scratch, g.device
	if n <= s.room {
		return nil
	}
	s.free()
	s.room = min(n+n/4, batchLen)
	s.blocks = allocate[block](&s.memory, d, divideUp(s.room, d.blockLen()), false)
	s.partials = allocate[uint64](&s.memory, d, s.room*d.entryWords(), false)
	s.verdicts = allocate[byte](&s.memory, d, s.room, false)
	if s.err != nil {
		return fmt.Errorf("room to fold %d records; lower the chunk length: %w", n, s.err)
	}
	return nil
}

func (g *grouper) launchPartials(b *batch, now time.Time) flow.Command {
	d, s := g.device, &g.scratch
	wall := []uint64{max(g.timing.instantOf(now.UnixNano()), 1), g.timing.instantOf(now.Add(furthestAhead).UnixNano())}
	l := d.begin("fold records", s.blocks, b.plan)
	if d.tuning.GPU {
		notes := temp[[2]uint64](d, b.n)
		l.Params().Words(d.secrets...).Uses(expr.Reads, s.blocks).Uses(expr.Writes, notes, s.partials).Launch("make_partials", b.n)
		l.Numbers(b.n, b.blockLen).Words(wall...).Uses(expr.Reads, notes).Uses(expr.Updates, s.blocks, s.verdicts, s.partials).
			Launch("judge_blocks", len(b.blocks))
		return l.Command()
	}
	expected := min(cmp.Or(g.table.used.entries-g.closed, b.n)+256, b.n, b.blockLen, 1<<13) // groups that a core meets
	slots, cores := 8<<bits.Len(uint(expected-1)), min(d.Info().ComputeUnits, len(b.blocks))
	l.Params().OpParams().Numbers(b.blockLen, slots).Words(d.secrets...).Words(wall...).
		Uses(expr.Updates, s.blocks, clmem.Temp[uint32](d.Device, 1)).
		Uses(expr.Writes, temp[uint32](d, slots*cores), s.verdicts, s.partials).Launch("fold_blocks", cores)
	return l.Command()
}

// firstOpenTo returns the first window that is not late for a record that follows c.
func (g *grouper) firstOpenTo(c clock) uint64 {
	if g.follows != nil {
		return g.open
	}
	return max(g.open, g.timing.firstOpen(c.time))
}

// followClock takes a clock through the blocks, and gives each the right start. It reports whether their verdicts stand.
func (g *grouper) followClock(blocks []block, c clock) (_ clock, isRight bool) {
	isRight = true
	for i := range blocks {
		b := &blocks[i]
		c.time = max(c.time, min(c.last, b.first)) // which cannot make that first record late
		b.open = g.firstOpenTo(c)
		isRight = isRight && b.least >= b.open
		c.time = max(c.time, b.clock)
		c.last = cmp.Or(b.last, c.last)
	}
	return c, isRight
}

var errNoTime = errors.New("its time is null or zero, or before the first window that a time can start")

// reject returns how many of the batch's records come before one that ends the run.
func (g *grouper) reject(w *stage.Work, b *batch) (good int, _ error) {
	if !slices.ContainsFunc(b.blocks, func(b block) bool { return b.rejected > 0 }) {
		return b.n, nil
	}
	verdicts := make([]byte, b.n)
	w.Do(flow.Read(verdicts, g.scratch.verdicts.Slice(0, b.n)))
	if err := w.Wait(); err != nil {
		return 0, err
	}
	errLate := fmt.Errorf("%w for %s, whose windows wait for %v", ErrLate, g.name, g.window.window.Late)
	for i, verdict := range verdicts {
		if verdict == accepted {
			continue
		}
		reason := errLate
		if verdict == noTime {
			reason = errNoTime
		}
		goOn, err := g.in.Reject(w.Chunk(), b.from+i, reason)
		if !goOn {
			return i, err
		}
	}
	return b.n, nil
}

// admit is the second step.
func (g *grouper) admit(w *stage.Work, b *batch) (err error) {
	d, s, t := g.device, &g.scratch, g.table
	more := size{pairs: b.n * len(d.sketches)}
	for _, block := range b.blocks {
		more = more.plus(size{entries: int(block.partials), text: int(block.text)})
	}
	if more.entries == 0 {
		return nil
	}
	if !t.used.plus(more).fitsIn(t.room) {
		if err := g.renew(w, more); err != nil {
			return err
		}
	}
	l, links, workItems := d.begin("admit groups", t.counts, b.plan), temp[[2]uint32](d, b.n), len(b.blocks)
	link := func(tile, slotCount int, slots *clmem.Buffer[[2]uint32]) {
		l.Params().Numbers(b.blockLen, tile, slotCount).Uses(expr.Reads, s.blocks, s.partials, t.entries, t.text).
			Uses(expr.Updates, slots).Uses(expr.Writes, links).Launch("link", workItems)
	}
	if d.tuning.GPU {
		workItems = b.n
		for tile := b.blockLen; tile < b.n; tile *= b.blockLen {
			slots := clmem.Temp[[2]uint32](d.Device, 2*tile*divideUp(b.n, tile))
			link(tile, 2*tile, slots)
			l.Params().OpParams().Uses(expr.Reads, slots, links).Uses(expr.Updates, s.partials).Launch("fold_tiles", b.n)
		}
	}
	link(b.n, t.slots.Len(), t.slots)
	l.Params().OpParams().Numbers(b.blockLen).Uses(expr.Reads, s.blocks, links).
		Uses(expr.Updates, s.partials, t.entries, t.text, t.slots, t.counts).Launch("admit", workItems)
	if more.pairs > 0 {
		g.countPairs(l, b.n)
	}
	w.Do(l.Command())
	t.used, err = readCounts(w, t.counts)
	return err
}

func (g *grouper) countPairs(l algo.Launcher, n int) {
	t := g.table
	stretch, workItems := t.stretches(n)
	l.Params().Numbers(n, stretch, t.slots.Len(), t.pairs.Len()).Words(t.secrets...).
		Uses(expr.Reads, g.scratch.verdicts, t.entries, t.text, t.slots).Uses(expr.Updates, t.pairs, t.counts).
		Launch("count_pairs", workItems)
}
