package stage

import (
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/clflow/clflow/stage/internal/bridge"
)

// A Group keeps a clock for each partition of its input. This file tells it which those are. They are of three kinds:
//
//	a joint    the output of a Group or a formatter
//	a member   of a source whose partitions run side by side
//	a crew     any other sources, which are one partition from the start

// hasMembers reports whether the crew's partitions each have a clock.
func (c *crew) hasMembers() bool {
	return len(c.sources) == 1 && c.sources[0].pieces == Partitioned && !c.sources[0].inTurn
}

// isQuiet reports whether all that has arrived of a partition, or with no name of any, is in chunks.
func (f *feeder) isQuiet(partition string) bool {
	return f.finished.Load() || !slices.ContainsFunc(f.inlets, func(in *inlet) bool { return !in.isQuiet(partition) })
}

// watchPartitions notes those that are known from the start.
func (r *run) watchPartitions() {
	r.watched = map[*bridge.Partition]bool{}
	for _, f := range r.feeders {
		f.clock = &bridge.Partition{Name: f.inlets[0].name, Key: f.inlets[0].name, IsQuiet: func() bool { return f.isQuiet("") }}
		r.watched[f.clock] = true
	}
	for _, s := range r.plan.streams {
		if slices.Contains(s.joints, s) {
			s.joined.clock = &bridge.Partition{Name: s.name, Key: s.key, IsQuiet: func() bool {
				return !slices.ContainsFunc(r.feeders, func(f *feeder) bool { return f.crew.uses(s) && !f.isQuiet("") })
			}}
			r.watched[s.joined.clock] = true
		}
	}
}

// watch has the next chunk that reaches each Group tell of a member that has begun.
func (f *feeder) watch(p *partition) {
	if f.waker == nil || !f.crew.hasMembers() {
		return
	}
	p.clock = &bridge.Partition{Name: p.name, Key: p.key, IsQuiet: func() bool { return f.isQuiet(p.name) }}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watched[p.clock] = true
	for _, g := range f.plan.groups {
		g.step.announced = append(g.step.announced, announcement{f.crew, p.clock, f.chunks})
	}
}

// An announcement is of a member that has begun.
type announcement struct {
	crew  *crew
	clock *bridge.Partition
	seq   int64 // of the first chunk after that
}

// A group is an agg.Group.
type group struct {
	step    *step
	figures func() bridge.GroupStats
}

func (r *run) quietPartitions() []*bridge.Partition {
	r.mu.Lock()
	all := slices.Collect(maps.Keys(r.watched))
	r.mu.Unlock()
	return slices.DeleteFunc(all, func(p *bridge.Partition) bool { return !p.IsQuiet() })
}

// sendCrewEnd tells Groups that they need not wait for sources that have ended before the others.
func (f *feeder) sendCrewEnd() {
	if f.waker == nil || len(f.feeders) == 1 || f.crew.hasMembers() {
		return
	}
	if c := f.nextChunk(func() bool { return true }); c != nil {
		c.extra, c.endsCrew = true, true
		f.start(c, nil)
	}
}

// feeds reports whether the crew's partitions are those of s.
func (c *crew) feeds(s *stream) bool { return c.uses(s) && !slices.ContainsFunc(s.joints, c.uses) }

func (b bridged) Partitions(chunk bridge.Chunk) (all []*bridge.Partition) {
	for _, f := range chunkOf(chunk).slot.run.feeders {
		if f.crew.feeds(b.stream) && !f.crew.hasMembers() {
			all = append(all, f.clock)
		}
	}
	for _, joint := range b.joints {
		all = append(all, joint.joined.clock)
	}
	return all
}

func (b bridged) Arrival(chunk bridge.Chunk) bridge.Arrival {
	c := chunkOf(chunk)
	f := c.slot.feeder
	c.mu.Lock()
	isSound := c.cutShort == nil && !c.failing
	c.mu.Unlock()
	a := bridge.Arrival{At: c.filled, Quiet: c.quiet, Last: c.last && isSound, Failing: !isSound, Name: c.partition}
	a.Begun = b.begunBefore(c)
	switch joint := c.jointOf(b.stream); {
	case joint != nil:
		a.Of, a.Name = joint.joined.clock, ""
		return a
	case len(f.inlets) == 0 || !f.crew.feeds(b.stream):
	case !f.crew.hasMembers():
		a.Of, a.Ends = f.clock, c.endsCrew && isSound
	case c.member != nil:
		a.Of, a.Ends = c.member.clock, c.end != 0 && isSound
	}
	if c.caughtUp && a.Of != nil {
		a.Quiet = []*bridge.Partition{a.Of}
	}
	return a
}

// begunBefore takes the announcements that wait for the current step.
func (s *stream) begunBefore(c *Chunk) (begun []*bridge.Partition) {
	r, step := c.slot.run, c.work.Load().step
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(step.announced) > 0 && step.announced[0].seq <= c.seq; step.announced = step.announced[1:] {
		if next := step.announced[0]; next.crew.feeds(s) {
			begun = append(begun, next.clock)
		}
	}
	return begun
}

func (b bridged) Reject(chunk bridge.Chunk, i int, reason error) (goOn bool, _ error) {
	c := chunkOf(chunk)
	if err := c.work.Load().fetch(b.stream); err != nil {
		return false, err
	}
	element := reflect.New(b.goType)
	b.decoder(c).Decode(element.UnsafePointer(), unsafe.Pointer(&c.hostData(b.stream)[i*b.elemSize]))
	e := &RecordError{Line: -1, Record: element.Elem().Interface(), Err: reason}
	if !c.slot.run.plan.answers {
		return c.Reject(e), nil
	}
	if queries := b.pipeline.sources[0].streams[0]; b.joints != nil || c.part(b.stream).length != c.part(queries).length {
		i = -1 // which call it came from is not known
	}
	c.failCall(i, e)
	return true, nil
}

func (b bridged) Endless() bool {
	return slices.ContainsFunc(b.pipeline.sources, func(s *source) bool {
		return s.endless && (b.origins == nil || slices.Contains(b.origins, s))
	})
}

func (b bridged) Windows() *bridge.Windows { return b.windows }

func (b bridged) Watch(figures func() bridge.GroupStats, windows *bridge.Windows) {
	b.JoinPartitions()
	b.windows = windows
	p := b.pipeline
	p.groups = append(p.groups, group{p.steps[len(p.steps)-1], figures})
}

func (b bridged) MayGive(chunk bridge.Chunk) bool {
	c := chunkOf(chunk)
	if !c.extra {
		return c.slot.feeder.crew.uses(b.stream)
	}
	// A Merge may join it with the rows of a Group of other sources, and must get one partition at a time.
	isRival := func(s *stream) bool {
		sharesSource := slices.ContainsFunc(s.origins, func(from *source) bool { return slices.Contains(b.origins, from) })
		return slices.Contains(s.joints, s) && c.part(s).length > 0 && !sharesSource
	}
	return !slices.ContainsFunc(b.pipeline.streams, isRival)
}

func (b bridged) Owe(chunk bridge.Chunk, more bool) {
	c := chunkOf(chunk)
	c.slot.run.waker.owe(b.stream, more)
	if more && c.last {
		c.postponeEnd(c.work.Load().step)
	}
}

func (bridged) Wake(c bridge.Chunk, at time.Time) { chunkOf(c).slot.run.waker.wake(at) }

func (bridged) Lasting(err error) error { return lasting{err} }
