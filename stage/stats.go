package stage

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Stats are the figures of a run, so far or in the end.
type Stats struct {
	Chunks   int64 // handed to every sink
	BytesIn  int64 // from all the sources, without Overlap
	BytesOut int64 // to all the sinks, after Trim
	Elapsed  time.Duration

	// Stages has, in this order, "source", "source 2" and so on; "steps", the host's time in step
	// functions; "device", the busiest device; "sink", "sink 2" and so on; and "after sinks" if there
	// is such a function. Stages overlap, so their times add up to more than Elapsed.
	Stages []StageStats
	// Devices has the device given to New, then those given to Also.
	Devices []DeviceStats
}

// StageStats are the figures of one stage.
type StageStats struct { //nolint:revive // Stats is the whole run's
	Name string
	// Busy is the time for which the stage had a chunk. It includes a source's wait for data and the
	// time until a Batch is released, but no wait for another stage.
	Busy time.Duration
}

// DeviceStats are the figures of one device.
type DeviceStats struct {
	Device *clmem.Device
	Chunks int64
	Busy   time.Duration // the time for which it had a chunk, with the transfers
}

// Bottleneck returns the name of the busiest stage, which is the one that set the pace, or "" if
// none was busy.
func (s Stats) Bottleneck() string {
	var busiest StageStats
	for _, stage := range s.Stages {
		if stage.Busy > busiest.Busy {
			busiest = stage
		}
	}
	return busiest.Name
}

// String sums the figures up in one line.
func (s Stats) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d chunks, %d bytes in, %d out in %v", s.Chunks, s.BytesIn, s.BytesOut, rounded(s.Elapsed))
	separator := ";"
	for _, stage := range s.Stages {
		fmt.Fprintf(&b, "%s %s %v", separator, stage.Name, rounded(stage.Busy))
		separator = ","
	}
	if name := s.Bottleneck(); name != "" {
		fmt.Fprintf(&b, "; bottleneck: %s", name)
	}
	return b.String()
}

func rounded(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}

// A meter measures one stage. It is safe for concurrent use.
type meter struct {
	name string

	mu     sync.Mutex
	active int       // chunks in the stage
	since  time.Time // when active last rose from 0
	totals reading
}

type reading struct {
	chunks, bytes int64
	busy          time.Duration
}

// begin notes, in the Stats and in any trace, that the stage has c until end is called.
func (m *meter) begin(ctx context.Context, c *Chunk) (end func()) {
	endSpan := flow.BeginSpan(ctx, m.name, c.label)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.active++; m.active == 1 {
		m.since = time.Now()
	}
	return func() {
		endSpan()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.active--; m.active == 0 {
			m.totals.busy += time.Since(m.since)
		}
	}
}

// count notes that a chunk has passed.
func (m *meter) count(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.chunks++
	m.totals.bytes += int64(bytes)
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.totals
	if m.active > 0 {
		now.busy += time.Since(m.since)
	}
	return now
}

type meters struct {
	pipeline                *Pipeline
	start                   time.Time
	sources, devices, sinks []meter
	steps, after            meter
}

func newMeters(p *Pipeline) *meters {
	named := func(kind string, n int) []meter {
		meters := make([]meter, n)
		for i := range meters {
			meters[i].name = numbered(kind, i)
		}
		return meters
	}
	return &meters{
		pipeline: p,
		start:    time.Now(),
		sources:  named("source", len(p.sources)),
		devices:  named("device", len(p.devices)),
		sinks:    named("sink", len(p.sinks)),
		steps:    meter{name: "steps"},
		after:    meter{name: "after sinks"},
	}
}

func (m *meters) snapshot() Stats {
	var stats Stats
	addStage := func(m *meter) reading {
		now := m.read()
		stats.Stages = append(stats.Stages, StageStats{m.name, now.busy})
		return now
	}
	for i := range m.sources {
		stats.BytesIn += addStage(&m.sources[i]).bytes
	}
	addStage(&m.steps)
	busiest := StageStats{Name: "device"}
	for i, dev := range m.pipeline.devices {
		now := m.devices[i].read()
		stats.Devices = append(stats.Devices, DeviceStats{dev, now.chunks, now.busy})
		stats.Chunks += now.chunks
		busiest.Busy = max(busiest.Busy, now.busy)
	}
	stats.Stages = append(stats.Stages, busiest)
	for i := range m.sinks {
		now := addStage(&m.sinks[i])
		stats.Chunks = min(stats.Chunks, now.chunks)
		stats.BytesOut += now.bytes
	}
	if len(m.pipeline.after) > 0 {
		addStage(&m.after)
	}
	stats.Elapsed = time.Since(m.start)
	return stats
}
