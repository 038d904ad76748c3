package stage

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/call"
)

const progressInterval = 100 * time.Millisecond

// A meter measures one stage. It is safe for concurrent use.
type meter struct {
	name    string
	workers int // the stage is wholly busy with so many chunks

	mu     sync.Mutex
	active int       // chunks in the stage
	since  time.Time // when totals.busy was last brought up to date
	totals reading
}

type reading struct {
	chunks, bytes int64
	busy          time.Duration
}

// begin notes, in the Stats and in any trace, that the stage has c until end is called.
func (m *meter) begin(ctx context.Context, c *Chunk) (end func()) {
	endSpan := flow.BeginSpan(ctx, m.name, c.label)
	m.change(+1)
	return func() {
		endSpan()
		m.change(-1)
	}
}

func (m *meter) change(active int) reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.active > 0 {
		m.totals.busy += now.Sub(m.since) * time.Duration(min(m.active, m.workers)) / time.Duration(m.workers)
	}
	m.active, m.since = m.active+active, now
	return m.totals
}

func (m *meter) read() reading { return m.change(0) }

// count notes that a chunk has passed.
func (m *meter) count(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.chunks++
	m.totals.bytes += int64(bytes)
}

// meters measure a run. They are safe for concurrent use.
type meters struct {
	plan                    *plan
	start                   time.Time
	sources, devices, sinks []*meter
	steps, after            *meter
	hosts                   map[*step]*meter

	mu                        sync.Mutex
	chunks, dropped, rejected int64
	latency, maxLatency       time.Duration
	final                     *Stats // nil until the run is over
}

func newMeters(p *plan) *meters {
	taken := map[string]bool{}
	named := func(name string, workers int) *meter {
		unique := name
		for i := 1; taken[unique]; i++ {
			unique = numbered(name, i)
		}
		taken[unique] = true
		return &meter{name: unique, workers: workers}
	}
	several := func(kind string, n int) []*meter {
		meters := make([]*meter, n)
		for i := range meters {
			meters[i] = named(numbered(kind, i), 1)
		}
		return meters
	}
	m := &meters{
		plan: p, start: time.Now(),
		sources: several("source", len(p.sources)), devices: several("device", len(p.devices)), sinks: several("sink", len(p.sinks)),
		steps: named("steps", 1), after: named("after sinks", 1), hosts: map[*step]*meter{},
	}
	for i, s := range p.sources {
		if s.load != nil {
			m.hosts[s.load] = &meter{name: m.sources[i].name, workers: s.load.workers}
		}
	}
	for _, s := range p.steps {
		if s.workers > 0 {
			m.hosts[s] = named(s.Name, s.workers)
		}
	}
	return m
}

// finish notes that every sink has taken a chunk.
func (m *meters) finish(latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.chunks++
	m.latency += latency
	m.maxLatency = max(m.maxLatency, latency)
}

func (m *meters) drop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropped++
}

func (m *meters) reject() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejected++
}

// stop makes the figures final.
func (m *meters) stop() Stats {
	stats := m.snapshot()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.final = &stats
	return stats.clone()
}

func (m *meters) snapshot() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.final != nil {
		return m.final.clone()
	}
	stats := Stats{Chunks: m.chunks, Dropped: m.dropped, Rejected: m.rejected, MaxLatency: m.maxLatency}
	stats.setLatency(m.latency)
	addStage := func(name string, busy time.Duration) { stats.Stages = append(stats.Stages, StageStats{name, busy}) }
	for i, s := range m.plan.sources {
		now := m.sources[i].read()
		if s.load != nil { // the iterator and the loading overlap, so the slower sets the pace
			load := m.hosts[s.load].read()
			now.bytes = load.bytes
			now.busy = max(now.busy, load.busy)
		}
		stats.BytesIn += now.bytes
		addStage(m.sources[i].name, now.busy)
	}
	addStage(m.steps.name, m.steps.read().busy)
	var busiest time.Duration
	for i, dev := range m.plan.devices {
		now := m.devices[i].read()
		stats.Devices = append(stats.Devices, DeviceStats{dev, now.chunks, now.busy})
		busiest = max(busiest, now.busy)
	}
	addStage("device", busiest)
	for _, s := range m.plan.steps {
		if s.workers > 0 {
			addStage(m.hosts[s].name, m.hosts[s].read().busy)
		}
	}
	for _, sink := range m.sinks {
		now := sink.read()
		stats.BytesOut += now.bytes
		addStage(sink.name, now.busy)
	}
	if m.plan.hasSettlers && !m.plan.answers || len(m.plan.after) > 0 {
		addStage(m.after.name, m.after.read().busy)
	}
	taken := map[string]int{}
	for _, g := range m.plan.groups {
		group := GroupStats(g.figures())
		name := group.Name
		group.Name = numbered(name, taken[name])
		taken[name]++
		stats.Groups = append(stats.Groups, group)
	}
	stats.Elapsed = time.Since(m.start)
	return stats
}

// reportProgress calls the Progress function until finish is called, which returns the final Stats.
func (r *run) reportProgress() (finish func() Stats) {
	if r.plan.progress == nil {
		return r.meters.stop
	}
	over := make(chan struct{})
	report := func(stats Stats) error {
		err := call.Start(func() error { r.plan.progress(stats); return nil }).Wait()
		if err != nil {
			r.fail(stats.Chunks+stats.Dropped, fmt.Errorf("stage: progress: %w", err))
		}
		return err
	}
	ticking := call.Start(func() error {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-over:
				return nil
			case <-ticker.C:
			}
			if err := report(r.meters.snapshot()); err != nil {
				return err
			}
		}
	})
	return func() Stats {
		close(over)
		err := ticking.Wait()
		stats := r.meters.stop()
		if err == nil {
			_ = report(stats) // recorded as the run's error
		}
		return stats
	}
}
