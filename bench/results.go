package main

import (
	"encoding/json"
	"io"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/flow"
)

// results is the form of the -json file, whose keys must keep their meaning.
// A GB is 10⁹ bytes. A test that was not chosen has an empty list.
type results struct {
	Date      time.Time   `json:"date"`
	Host      string      `json:"host"`
	Device    device      `json:"device"`
	Peer      *device     `json:"peer,omitempty"` // the other end of copies between devices
	Tests     []string    `json:"tests"`
	Rounds    int         `json:"rounds"`
	Transfers []transfer  `json:"transfers"`
	Queued    []batchRate `json:"queued"`
	Overlap   []batchRate `json:"overlap"`
	Copies    []batchRate `json:"copies"`
	Memory    []batchRate `json:"memory"`
	Streams   []sweep     `json:"streams"`
	Commands  []cost      `json:"commands"`
	Lanes     []lane      `json:"lanes"` // of the timeline

	timeline        *flow.Trace
	timelineSetting setting
}

type device struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Platform string `json:"platform"`
	Driver   string `json:"driver"`
	Unified  bool   `json:"unified_memory"`
	Cache    int64  `json:"cache_bytes,omitempty"`
}

type transfer struct {
	Memory       work.Memory    `json:"memory"`
	Direction    work.Direction `json:"direction"`
	Bytes        int            `json:"bytes"` // in each direction
	Micros       float64        `json:"microseconds"`
	MicrosSpread estimate       `json:"microseconds_spread"`
	Rate         float64        `json:"gb_per_second,omitempty"` // both directions together
	RateSpread   estimate       `json:"gb_per_second_spread,omitzero"`
	ZeroCopy     bool           `json:"zero_copy,omitempty"` // nothing moved, so there is no rate
}

// A batchRate is the rate of commands that are queued back to back.
type batchRate struct {
	Move       work.Move `json:"move"`
	Bytes      int       `json:"bytes"`                   // of one command
	Rate       float64   `json:"gb_per_second,omitempty"` // absent if a kernel was to run meanwhile, and did not
	RateSpread estimate  `json:"gb_per_second_spread,omitzero"`
	ByDevice   bool      `json:"timed_by_device"`
	Covered    estimate  `json:"share_with_kernel_running,omitzero"`
}

// A sweep is one pipeline at every chunk size and depth.
type sweep struct {
	Limit   float64     `json:"limit_gb_per_second,omitempty"` // of the source and of the sink
	Chunks  []chunkSize `json:"chunks"`
	Best    setting     `json:"recommended"` // to be followed only if Verdict is clearlyBest or asGoodAsAny
	Verdict verdict     `json:"verdict"`
	Tied    int         `json:"tied_settings"`
}

type chunkSize struct {
	Bytes   int         `json:"bytes"`
	Stages  []stageRate `json:"stages_alone"`
	Slowest stageRate   `json:"slowest_stage"`
	Depths  []setting   `json:"depths"`
}

type stageRate struct {
	Name       string   `json:"name"`
	Rate       float64  `json:"gb_per_second"` // in its best round
	RateSpread estimate `json:"gb_per_second_spread"`
}

type setting struct {
	Chunk         int      `json:"chunk_bytes"`
	Depth         int      `json:"depth"`
	Rate          float64  `json:"gb_per_second"`
	RateSpread    estimate `json:"gb_per_second_spread"`
	Share         float64  `json:"share_of_slowest_stage"`
	ShareSpread   estimate `json:"share_of_slowest_stage_spread"`
	Speedup       float64  `json:"times_serial"`
	SpeedupSpread estimate `json:"times_serial_spread"`
}

type cost struct {
	Name         string   `json:"name"`
	Median       float64  `json:"median_microseconds"`
	MedianSpread estimate `json:"median_microseconds_spread"`
	P99          float64  `json:"p99_microseconds"`
	P99Spread    estimate `json:"p99_microseconds_spread"`
}

type lane struct {
	Device    string   `json:"device"` // empty on the host
	Name      string   `json:"name"`
	Busy      estimate `json:"busy_milliseconds"`
	Hidden    estimate `json:"share_hidden"`
	Estimated bool     `json:"estimated"`
}

// newResults has empty lists and not nil ones, which JSON would make null.
func newResults() *results {
	return &results{
		Transfers: []transfer{}, Streams: []sweep{}, Commands: []cost{}, Lanes: []lane{},
		Queued: []batchRate{}, Overlap: []batchRate{}, Copies: []batchRate{}, Memory: []batchRate{},
	}
}

func (r *results) writeJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

func (r *results) writeTimeline(w io.Writer) error { return r.timeline.WriteSVG(w) }
