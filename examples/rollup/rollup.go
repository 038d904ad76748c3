package main

import (
	"time"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// A hit is a record of the log. Other columns and keys are passed over.
type hit struct {
	Time    time.Time
	Host    string
	Status  int32
	Bytes   int64
	Latency float32 // not every device has doubles
}

// A row sums up the hits of one host in one window.
type row struct {
	Start  time.Time `csv:"start" json:"start"`
	Host   string    `csv:"host" json:"host"`
	Hits   int64     `csv:"hits" json:"hits"`
	Errors int64     `csv:"errors" json:"errors"`
	Bytes  float64   `csv:"bytes" json:"bytes"` // which no sender can overflow, and is exact up to 9 PB
	Mean   float32   `csv:"mean_latency" json:"mean_latency"`
	P99    float32   `csv:"p99_latency" json:"p99_latency"`
}

// rollUp declares the whole dataflow. Parsing and grouping run on the device.
func rollUp(p *stage.Pipeline, in input, t timing, out output) {
	hits := in.read(p)
	rows := agg.Group[row](hits, agg.Fields{
		"Start":  agg.Window{Time: "x.Time", Size: t.window, Late: t.late, Idle: t.idle},
		"Host":   agg.Key("x.Host"),
		"Hits":   agg.Count(),
		"Errors": agg.Sum("x.Status >= 500"),
		"Bytes":  agg.Sum("x.Bytes"),
		"Mean":   agg.Mean("x.Latency"),
		"P99":    agg.Quantile("x.Latency", 0.99),
	})
	out.write(rows)
}
