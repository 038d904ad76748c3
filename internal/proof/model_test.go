package proof

import (
	"errors"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// model is the promises, as an interpreter. It runs one command at a time, in the order of the
// starts, and puts off only what conflicts with a held mapping or with something else that is put off.
// It replays a history that has already happened, and objects when that differs.
type model struct {
	cells   map[*memory][]cell // by root
	waiting []*entry
	entries map[*job][]*entry
	closed  map[*memory]bool
	gone    [2]bool // devices that are closed

	choices []bool // how each race that the promises leave open went
	chosen  int
	hidden  map[[2]int]bool // whether a job was done before an event, where nobody saw
	objects error
}

type cell struct {
	value    uint32
	unknown  bool
	failures []failure // it is spoiled if there are any
}

type failure struct {
	causes []error // any of these may be named
	job    *job
}

// entry is a started command, or what a dropped one leaves in one memory's order.
type entry struct {
	*command
	job      *job
	index    int
	accesses []access
	ghost    bool

	open, givenUp bool // a held mapping
	unmappedAt    int
	ended         bool
	causes        []error // why it failed
	spoiledInput  bool
}

type access struct {
	*region
	reads, writes bool
	zeroes        bool // it is a job's first use of a Temp
}

var errRefused = errors.New("the driver's refusal")

// extent is what an access conflicts over: a whole memory object, or host bytes from first to last.
func (a access) extent() (lo, hi int) {
	if !a.onHost() {
		return a.offset, a.offset + a.memory.len()
	}
	cells := a.cells()
	return cells[0], cells[len(cells)-1] + 1
}

func (a access) conflicts(b access) bool {
	if a.root() != b.root() || !a.writes && !b.writes || a.len() == 0 || b.len() == 0 {
		return false
	}
	aLo, aHi := a.extent()
	bLo, bHi := b.extent()
	return aLo < bHi && bLo < aHi
}

func (e *entry) conflicts(other *entry) bool {
	return slices.ContainsFunc(e.accesses, func(a access) bool { return slices.ContainsFunc(other.accesses, a.conflicts) })
}

func (e *entry) holding() *holding { return e.job.holdings[e.index] }

func (e *entry) borrows(from *entry) bool {
	return from.open && slices.ContainsFunc(e.accesses, func(a access) bool { return a.memory == from.holding().view })
}

func (e *entry) onDevice(device int) bool {
	return slices.ContainsFunc(e.accesses, func(a access) bool { return !a.onHost() && a.device == device })
}

func (m *model) at(r *region) []*cell {
	root := r.root()
	if m.cells[root] == nil {
		for i := range root.len() {
			m.cells[root] = append(m.cells[root], cell{value: root.initial(i)})
		}
	}
	cells := make([]*cell, r.len())
	for i, index := range r.cells() {
		cells[i] = &m.cells[root][index]
	}
	return cells
}

// withOwnTemps returns the commands with new memory in place of each Temp.
func withOwnTemps(commands []*command) (own []*command) {
	memories := map[*memory]*memory{}
	rebind := func(r *region) *region {
		if r == nil || r.kind != temp {
			return r
		}
		if memories[r.memory] == nil {
			memories[r.memory] = new(*r.memory)
		}
		own := *r
		own.memory = memories[r.memory]
		return &own
	}
	for _, c := range commands {
		c = new(*c)
		c.dst, c.src = rebind(c.dst), rebind(c.src)
		own = append(own, c)
	}
	return own
}

func (m *model) start(j *job) {
	var entries []*entry
	var refusals []error
	used := map[*memory]bool{}
	for i, c := range withOwnTemps(j.commands) {
		e := &entry{command: c, job: j, index: i, accesses: []access{{region: c.dst, reads: c.readsDst(), writes: c.writesDst()}}}
		if c.src != nil {
			e.accesses = append(e.accesses, access{region: c.src, reads: true})
		}
		for k, a := range e.accesses {
			if a.kind == temp && a.len() > 0 && !used[a.memory] {
				e.accesses[k].zeroes, used[a.memory] = true, true
			}
		}
		if slices.ContainsFunc(e.accesses, func(a access) bool { return !a.onHost() && (m.closed[a.memory] || m.gone[a.device]) }) {
			refusals = append(refusals, clmem.ErrClosed)
		}
		if c.kind == mistake || c.forbidden() {
			refusals = append(refusals, clmem.ErrInvalid)
		}
		entries = append(entries, e)
	}
	if deadlocks(slices.Concat(m.waiting, entries)) {
		refusals = append(refusals, clmem.ErrInvalid)
	}
	if !matches(j.refusal, refusals) {
		m.object("Start of %v returned %v, want one of %v", j, j.refusal, refusals)
	}
	if refusals != nil {
		return
	}
	m.entries[j] = entries
	for _, e := range entries {
		m.waiting = append(m.waiting, e)
		if j.racing && (m.blocked(e) || m.choose()) {
			m.drop(e, j.cause)
		}
		m.advance()
	}
}

// deadlocks reports whether some unmap would wait for a transfer that waits for it.
func deadlocks(order []*entry) bool {
	for len(order) > 0 {
		free := slices.IndexFunc(order, func(e *entry) bool {
			return !slices.ContainsFunc(order[:slices.Index(order, e)], e.conflicts) &&
				!slices.ContainsFunc(order, func(other *entry) bool { return other.borrows(e) })
		})
		if free < 0 {
			return true
		}
		order = slices.Delete(order, free, free+1)
	}
	return false
}

func (m *model) blocked(e *entry) bool {
	return slices.ContainsFunc(m.waiting[:slices.Index(m.waiting, e)], func(earlier *entry) bool {
		return e.conflicts(earlier) || m.awaitsZeros(e, earlier)
	})
}

// awaitsZeros reports whether e uses a Temp that is not zeroed yet. That waits for the same buffers of its device as its first use does.
func (m *model) awaitsZeros(e, first *entry) bool {
	for _, zeroed := range first.accesses {
		if !zeroed.zeroes || !slices.ContainsFunc(e.accesses, func(a access) bool { return a.memory == zeroed.memory && a.len() > 0 }) {
			continue
		}
		zeroing := &entry{accesses: slices.DeleteFunc(slices.Clone(first.accesses), func(a access) bool {
			return a.onHost() || a.kind == temp || a.device != zeroed.device
		})}
		if slices.ContainsFunc(m.waiting[:slices.Index(m.waiting, first)], zeroing.conflicts) {
			return true
		}
	}
	return false
}

// advance runs whatever is not put off.
func (m *model) advance() {
	for i := 0; i < len(m.waiting); i++ {
		e := m.waiting[i]
		switch {
		case e.open && (!e.givenUp || slices.ContainsFunc(m.waiting, func(other *entry) bool { return other.borrows(e) })), m.blocked(e):
			continue
		case e.ghost:
			m.spoil(e)
		case e.open:
			m.writeBack(e)
		default:
			if m.execute(e); e.open {
				continue
			}
		}
		m.waiting, i = slices.Delete(m.waiting, i, i+1), -1
		if !e.ghost {
			m.end(e)
		}
	}
}

// stillSpoils reports whether a failure to write host memory counts for what happened at the given event.
func (m *model) stillSpoils(f failure, at int) bool {
	switch {
	case at <= f.job.lastRunning || at == f.job.startedAt:
		return true
	case at >= f.job.firstDone:
		return false
	}
	race := [2]int{f.job.startedAt, at}
	if _, decided := m.hidden[race]; !decided {
		m.hidden[race] = m.choose()
	}
	return m.hidden[race]
}

func (m *model) execute(e *entry) {
	for _, a := range e.accesses {
		for _, c := range m.at(a.region) {
			for _, f := range c.failures {
				if a.reads && (!a.onHost() || m.stillSpoils(f, e.job.startedAt)) {
					e.causes, e.spoiledInput = union(e.causes, f.causes), true
				}
			}
		}
	}
	if e.kind == refused && e.causes == nil && e.dst.len() > 0 {
		e.causes = []error{errRefused}
	}
	if m.checkHolder(e); e.causes != nil {
		m.spoil(e)
		return
	}
	if e.writesDst() {
		for _, c := range m.at(e.dst) {
			c.failures = nil
		}
	}
	switch {
	case e.kind == mapHeld:
		e.open = true
		view := m.at(slice(e.holding().view, 0, e.dst.len()))
		for i, c := range m.at(e.dst) {
			*view[i] = cell{value: c.value, unknown: c.unknown}
		}
		if !e.unclaimed {
			m.compute(e, view)
		}
	case e.kind != recovers:
		m.compute(e, m.at(e.dst))
	}
	if e.fails != nil {
		e.causes = []error{e.fails}
		m.spoil(e)
	}
}

func union(causes, more []error) []error {
	for _, cause := range more {
		if !slices.Contains(causes, cause) {
			causes = append(slices.Clip(causes), cause)
		}
	}
	return causes
}

func (m *model) compute(e *entry, dst []*cell) {
	if !e.writesDst() {
		return
	}
	src := slices.Repeat([]*cell{{}}, len(dst))
	if e.src != nil {
		src = m.at(e.src)
	}
	for i, c := range dst {
		c.value = e.result(i, c.value, src[i].value, e.job.saltOf(e.command))
		c.unknown = src[i].unknown || c.unknown && e.readsDst()
	}
}

// spoil leaves the old values in place, as Recover would show, unless they may have been touched.
func (m *model) spoil(e *entry) {
	for _, a := range e.accesses {
		if !a.writes || e.kind == recovers {
			continue
		}
		for _, c := range m.at(a.region) {
			c.failures = append(slices.Clip(c.failures), failure{e.causes, e.job})
			c.unknown = c.unknown || e.fails != nil || e.isMap() && e.mode == flow.ForOverwrite
		}
	}
}

func (m *model) unmap(entries []*entry, index, at int) {
	if entries == nil || !entries[index].open || entries[index].givenUp {
		return // it failed, or was taken back
	}
	e := entries[index]
	e.givenUp, e.unmappedAt = true, at
	if e.unclaimed && e.mode == flow.ForOverwrite && e.dst.len() > 0 {
		e.causes = []error{flow.ErrUnmapped}
	}
}

func (m *model) writeBack(e *entry) {
	if e.unclaimed && e.mode == flow.ForOverwrite {
		m.spoil(e)
	}
	if e.unclaimed || !e.writesDst() {
		return
	}
	view := m.at(slice(e.holding().view, 0, e.dst.len()))
	for i, c := range m.at(e.dst) {
		*c = *view[i]
		c.failures = slices.DeleteFunc(slices.Clone(c.failures), func(f failure) bool { return !m.stillSpoils(f, e.unmappedAt) })
	}
}

// interrupt drops the chosen commands that are put off, and takes back their unclaimed mappings.
func (m *model) interrupt(cause error, chosen func(*entry) bool) {
	for _, e := range slices.Clone(m.waiting) {
		switch {
		case e.ghost || !chosen(e):
		case !e.open:
			m.drop(e, cause)
		case e.unclaimed && !e.givenUp:
			e.givenUp, e.causes = true, []error{cause}
		}
	}
}

func (m *model) drop(e *entry, cause error) {
	e.causes = []error{cause}
	var ghosts []*entry
	for _, a := range e.accesses {
		if a.writes {
			ghosts = append(ghosts, &entry{command: e.command, job: e.job, accesses: []access{a}, ghost: true, causes: e.causes})
		}
	}
	at := slices.Index(m.waiting, e)
	m.waiting = slices.Replace(m.waiting, at, at+1, ghosts...)
	m.checkHolder(e)
	m.end(e)
}

func (m *model) closeDevice(ev event) {
	m.gone[1] = true
	m.interrupt(clmem.ErrClosed, func(e *entry) bool { return e.onDevice(1) })
	claimed := slices.ContainsFunc(m.waiting, func(e *entry) bool { return e.open && !e.givenUp && e.onDevice(1) })
	if claimed != (ev.err != nil) {
		m.object("Close returned %v; a mapping was claimed: %t", ev.err, claimed)
	}
}

func unfinished(entries []*entry) bool {
	return slices.ContainsFunc(entries, func(e *entry) bool { return !e.ended })
}
