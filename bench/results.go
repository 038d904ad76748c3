package main

import (
	"encoding/json"
	"io"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/flow"
)

// results is the form of the -json file. A GB is 10⁹ bytes.
type results struct {
	Date      time.Time  `json:"date"`
	Host      string     `json:"host"`
	Device    device     `json:"device"`
	Transfers []transfer `json:"transfers"`
	Streams   []sweep    `json:"streams"`
	Commands  []cost     `json:"commands"`

	timeline        *flow.Trace
	timelineSetting setting
}

type device struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Platform string `json:"platform"`
	Driver   string `json:"driver"`
	Unified  bool   `json:"unified_memory"`
}

type transfer struct {
	Memory    work.Memory    `json:"memory"`
	Direction work.Direction `json:"direction"`
	Bytes     int            `json:"bytes"` // in each direction
	Micros    float64        `json:"microseconds"`
	Rate      float64        `json:"gb_per_second,omitempty"` // both directions together
	ZeroCopy  bool           `json:"zero_copy,omitempty"`     // nothing moved, so there is no rate
}

// A sweep is one pipeline at every chunk size and depth.
type sweep struct {
	Limit  float64     `json:"limit_gb_per_second,omitempty"` // of the source and of the sink
	Chunks []chunkSize `json:"chunks"`
	Best   setting     `json:"recommended"`
}

type chunkSize struct {
	Bytes   int         `json:"bytes"`
	Stages  []stageRate `json:"stages_alone"`
	Slowest stageRate   `json:"slowest_stage"`
	Depths  []setting   `json:"depths"`
}

type stageRate struct {
	Name string  `json:"name"`
	Rate float64 `json:"gb_per_second"`
}

type setting struct {
	Chunk   int     `json:"chunk_bytes"`
	Depth   int     `json:"depth"`
	Rate    float64 `json:"gb_per_second"`
	Share   float64 `json:"share_of_slowest_stage"`
	Speedup float64 `json:"times_serial"`
}

type cost struct {
	Name   string  `json:"name"`
	Median float64 `json:"median_microseconds"`
	P99    float64 `json:"p99_microseconds"`
}

func (r *results) writeJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

func (r *results) writeTimeline(w io.Writer) error { return r.timeline.WriteSVG(w) }
