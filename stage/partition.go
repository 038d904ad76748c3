package stage

import (
	"maps"
	"slices"

	"github.com/clflow/clflow/stage/internal/bridge"
)

// A partition is one that has begun. Only a pipeline that ends its partitions knows of them.
type partition struct {
	name       string
	key        string // by which a Checkpoint knows it
	disconnect func() // as in Filling
	chunks     int64
	dropped    int               // records that its source has rejected since the last of those
	order      int64             // among those of its crew
	end        End               // once its source has said
	clock      *bridge.Partition // if Groups keep one for it
}

// enter gives c, which has just got its number, its place in the partition.
func (p *partition) enter(c *Chunk) {
	c.place = p.chunks
	c.dropped = p.dropped
	p.dropped = 0
	p.chunks++
}

// partitionOf returns the partition that a piece is of.
func (f *feeder) partitionOf(piece *Filling) *partition {
	p := f.partitionNamed(piece.partition(), piece)
	if piece.inlet.pieces == Partitioned {
		p.disconnect = piece.Disconnect
	}
	return p
}

func (f *feeder) partitionNamed(name string, piece *Filling) *partition {
	if name == "" && piece.inlet.pieces != Partitioned {
		return f.whole
	}
	if piece.inlet.pieces != Partitioned {
		name = f.inlets[0].name // zipped sources are one partition
	}
	if f.begun[name] == nil {
		return f.beginPartition(name)
	}
	return f.begun[name]
}

func (f *feeder) beginPartition(name string) *partition {
	p := &partition{name: name, key: f.inlets[0].name + ": " + name, order: f.began}
	f.begun[name] = p
	f.began++
	f.watch(p)
	return p
}

// noteDropped counts the records that the sources have just rejected, which may be of other partitions than their pieces.
func (f *feeder) noteDropped() {
	for _, in := range f.inlets {
		if in.piece == nil || !f.plan.endsPartitions {
			continue
		}
		for _, name := range in.piece.passedOver {
			f.partitionNamed(name, in.piece).dropped++
		}
	}
}

// noteEnd has the piece's partition, if it has begun, get its last chunk next.
func (f *feeder) noteEnd(piece *Filling) {
	if p := f.begun[piece.partition()]; p != nil {
		f.queueEnd(p, Complete)
	}
}

func (f *feeder) queueEnd(p *partition, end End) {
	p.end = end
	if p.disconnect != nil {
		p.end = CutShort // a peer may have died
	}
	delete(f.begun, p.name)
	f.mu.Lock()
	delete(f.watched, p.clock)
	f.mu.Unlock()
	f.ending = append(f.ending, p)
}

// queueEnds does so for every partition that has begun.
func (f *feeder) queueEnds(end End) {
	for _, p := range slices.SortedFunc(maps.Values(f.begun), func(a, b *partition) int { return int(a.order - b.order) }) {
		f.queueEnd(p, end)
	}
}

// end returns how the crew's sources, which have all ended, did so.
func (f *feeder) end() End {
	if f.find(func(in *inlet) bool { return in.interrupted }) != nil {
		return CutShort
	}
	return Complete
}

// sendEnds starts a chunk for each partition that has ended.
func (f *feeder) sendEnds() {
	for _, p := range f.ending {
		if c := f.nextChunk(func() bool { return true }); c != nil {
			c.member, c.end, c.failing = p, p.end, f.cutShort
			c.partition, c.disconnect = p.name, p.disconnect
			f.start(c, nil)
		}
	}
	f.ending = nil
}

// cutPartitionsShort comes before a source's failure, so that the records that it has cut are rejected.
func (f *feeder) cutPartitionsShort() {
	f.cutShort = true
	f.queueEnds(CutShort)
	if len(f.feeders) == 1 {
		f.queueEnd(f.whole, CutShort)
	}
}

// onlyBoundsPartition reports whether the piece needs no chunk.
func (f *Filling) onlyBoundsPartition() bool {
	return (f.BeginsPartition || f.EndsPartition) && !f.inlet.isTracked() && !f.hasElements()
}
