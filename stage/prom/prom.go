// Package prom reports a pipeline's [stage.Stats] to Prometheus.
//
// Every metric has the label pipeline.
//
//	clflow_stage_chunks_total                            chunks that every sink has taken
//	clflow_stage_dropped_chunks_total                    chunks that failed without ending the run
//	clflow_stage_rejected_records_total                  bad records
//	clflow_stage_input_bytes_total                       from all the sources
//	clflow_stage_output_bytes_total                      to all the sinks
//	clflow_stage_busy_seconds_total{stage}               the stage with the highest rate is the bottleneck
//	clflow_stage_device_chunks_total{device,model}       devices are numbered from 0
//	clflow_stage_device_busy_seconds_total{device,model}
//	clflow_stage_latency_seconds                         a summary, from the sources to the last sink
//	clflow_stage_max_latency_seconds                     the longest of the run
//	clflow_stage_open_groups{group}                      see [stage.GroupStats]
//	clflow_stage_group_behind_seconds{group}
//	clflow_stage_group_held_by{group,partition}          1, for the partition that its windows wait for
package prom

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
)

type collector struct {
	pipeline *stage.Pipeline
	all      []*prometheus.Desc

	chunks, dropped, rejected, bytesIn, bytesOut *prometheus.Desc
	busy, deviceChunks, deviceBusy               *prometheus.Desc
	open, behind, heldBy                         *prometheus.Desc
	latency, maxLatency                          *prometheus.Desc
}

// NewCollector returns a collector of p's figures, which it takes at each scrape. name tells p from other
// pipelines in the same registry. It may be registered before, while or after p runs.
//
// If p is nil, registering the collector fails with [clmem.ErrInvalid].
func NewCollector(p *stage.Pipeline, name string) prometheus.Collector {
	if p == nil {
		return invalidCollector{fmt.Errorf("prom: %w: the pipeline %q is nil", clmem.ErrInvalid, name)}
	}
	c := &collector{pipeline: p}
	describe := func(metric, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc("clflow_stage_"+metric, help, labels, prometheus.Labels{"pipeline": label(name)})
		c.all = append(c.all, desc)
		return desc
	}
	c.chunks = describe("chunks_total", "Chunks that every sink has taken.")
	c.rejected = describe("rejected_records_total", "Bad records.")
	c.dropped = describe("dropped_chunks_total", "Chunks that failed without ending the run.")
	c.bytesIn = describe("input_bytes_total", "Bytes from all the sources.")
	c.bytesOut = describe("output_bytes_total", "Bytes to all the sinks.")
	c.busy = describe("busy_seconds_total", "Time for which a stage had a chunk, divided by its workers.", "stage")
	c.deviceChunks = describe("device_chunks_total", "Chunks that a device has computed.", "device", "model")
	c.deviceBusy = describe("device_busy_seconds_total", "Time for which a device had a chunk.", "device", "model")
	c.latency = describe("latency_seconds", "Time of a chunk from the sources to the last sink.")
	c.maxLatency = describe("max_latency_seconds", "The longest time of a chunk from the sources to the last sink.")
	c.open = describe("open_groups", "Combinations of keys and time that a Group holds.", "group")
	c.behind = describe("group_behind_seconds", "How far the time of a Group is behind the wall clock.", "group")
	c.heldBy = describe("group_held_by", "1 for the partition that the windows of a Group wait for.", "group", "partition")
	return c
}

// label keeps one odd name from failing the whole scrape.
func label(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		descs <- desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	stats := c.pipeline.Stats()
	count := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}
	count(c.chunks, float64(stats.Chunks))
	count(c.rejected, float64(stats.Rejected))
	count(c.dropped, float64(stats.Dropped))
	count(c.bytesIn, float64(stats.BytesIn))
	count(c.bytesOut, float64(stats.BytesOut))
	for _, s := range stats.Stages {
		count(c.busy, s.Busy.Seconds(), label(s.Name))
	}
	for i, d := range stats.Devices {
		labels := []string{strconv.Itoa(i), label(d.Device.Info().Name)}
		count(c.deviceChunks, float64(d.Chunks), labels...)
		count(c.deviceBusy, d.Busy.Seconds(), labels...)
	}
	metrics <- prometheus.MustNewConstSummary(c.latency, uint64(stats.Chunks), stats.TotalLatency.Seconds(), nil)
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(c.maxLatency, stats.MaxLatency.Seconds())
	for _, g := range stats.Groups {
		gauge(c.open, float64(g.Open), label(g.Name))
		gauge(c.behind, g.Behind.Seconds(), label(g.Name))
		if g.HeldBy != "" {
			gauge(c.heldBy, 1, label(g.Name), label(g.HeldBy))
		}
	}
}

// An invalidCollector hands its error to whoever registers or scrapes it.
type invalidCollector struct{ err error }

func (c invalidCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- prometheus.NewInvalidDesc(c.err)
}

func (c invalidCollector) Collect(metrics chan<- prometheus.Metric) {
	metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(c.err), c.err)
}
