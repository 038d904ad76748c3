package stage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
)

// Stats are the figures of a run, so far or in the end.
type Stats struct {
	Chunks   int64 // handed to every sink
	BytesIn  int64 // from all the sources, without Overlap
	BytesOut int64 // to all the sinks, after Trim
	Elapsed  time.Duration

	// Stages has, in this order, "source", "source 2" and so on; "steps", the host's time in step
	// functions; "device", the busiest device; each Host and Visit by its name, numbered if that is taken;
	// "sink", "sink 2" and so on; and "after sinks" if there is such a function. Stages overlap, so their
	// times add up to more than Elapsed.
	Stages []StageStats
	// Devices has the device given to New, then those given to Also.
	Devices []DeviceStats
	// Groups has each agg.Group, in the order declared.
	Groups []GroupStats

	Dropped  int64 // chunks that failed without ending the run: see [OnError] and [Serve]
	Rejected int64 // bad records: see [OnReject]
	// Latency and MaxLatency are the mean and the longest of the Chunks' times from leaving the sources
	// until the last sink had taken them.
	Latency, MaxLatency time.Duration
	TotalLatency        time.Duration // the exact sum of those times
}

// StageStats are the figures of one stage.
type StageStats struct { //nolint:revive // Stats is the whole run's
	Name string
	// Busy is the time for which the stage had a chunk. It includes a source's wait for data and the
	// time until a Batch is released, but no wait for another stage. A Go stage's is divided by its Workers.
	Busy time.Duration
}

// DeviceStats are the figures of one device.
type DeviceStats struct {
	Device *clmem.Device
	Chunks int64
	Busy   time.Duration // the time for which it had a chunk, with the transfers
}

// GroupStats say how far an agg.Group has come, and why it has not given more rows.
type GroupStats struct {
	Name string // numbered if that is taken
	Open int64  // the combinations of keys that it holds, each once for every Hop in which it has records
	// Time is the clock by which its windows close. It is zero without a Window, and until every partition has a clock.
	Time   time.Time
	Behind time.Duration // from Time to the wall clock; while Time is zero, since the run began; without a Window, 0
	HeldBy string        // the partition with the earliest clock, or with none; "" if it waits for none
	Status string        // all of this in a sentence
}

// Since returns the figures of the time since earlier was taken from the same run, so that Bottleneck
// speaks of that time. MaxLatency stays that of the whole run, and Groups stay as they are.
func (s Stats) Since(earlier Stats) Stats {
	s.Chunks -= earlier.Chunks
	s.Dropped -= earlier.Dropped
	s.Rejected -= earlier.Rejected
	s.BytesIn -= earlier.BytesIn
	s.BytesOut -= earlier.BytesOut
	s.Elapsed -= earlier.Elapsed
	s.setLatency(s.TotalLatency - earlier.TotalLatency)
	s = s.clone()
	for i := range min(len(s.Stages), len(earlier.Stages)) {
		s.Stages[i].Busy -= earlier.Stages[i].Busy
	}
	for i := range min(len(s.Devices), len(earlier.Devices)) {
		s.Devices[i].Chunks -= earlier.Devices[i].Chunks
		s.Devices[i].Busy -= earlier.Devices[i].Busy
	}
	return s
}

func (s Stats) clone() Stats {
	s.Stages = slices.Clone(s.Stages)
	s.Devices = slices.Clone(s.Devices)
	s.Groups = slices.Clone(s.Groups)
	return s
}

func (s *Stats) setLatency(total time.Duration) {
	s.TotalLatency, s.Latency = total, 0
	if s.Chunks > 0 {
		s.Latency = total / time.Duration(s.Chunks)
	}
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
	if s.Dropped > 0 {
		fmt.Fprintf(&b, ", %d dropped", s.Dropped)
	}
	if s.Rejected > 0 {
		fmt.Fprintf(&b, ", %d rejected", s.Rejected)
	}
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
