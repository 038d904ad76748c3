package prom_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/prom"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// scrape returns each value by its metric's name and its labels' values.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	if err != nil {
		t.Error(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := []string{strings.TrimPrefix(family.GetName(), "clflow_stage_")}
			for _, label := range m.GetLabel() {
				if label.GetName() != "model" {
					key = append(key, label.GetValue())
				}
			}
			values[strings.Join(key, " ")] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetSummary().GetSampleSum()
		}
	}
	return values
}

func TestScrapesFollowTheStats(t *testing.T) {
	dev, registry := cltest.Open(t), prometheus.NewPedanticRegistry()
	p := stage.New(dev, stage.Depth(1), stage.OnError(func(*stage.Chunk, error) error { return nil }))
	in := stage.FromReader[byte](p, strings.NewReader("0123456789"), 4)
	var during float64
	for _, name := range []string{"sink", "a \"b\"\n\xff", "a \"b\"\n\xff"} { // names that are taken, or no text
		stage.Visit(in, name, func(_ context.Context, c *stage.Chunk, _ []byte) error {
			if during = scrape(t, registry)["chunks_total logs"]; c.Seq() == 1 {
				return errors.New("refused")
			}
			return nil
		})
	}
	stage.ToWriter(in, io.Discard)
	registry.MustRegister(prom.NewCollector(p, "logs"), prom.NewCollector(stage.New(dev), "idle"))
	stats, err := p.Run(cltest.Context(t))
	if err != nil || during != 1 {
		t.Fatalf("Run returned %v, and the last chunk saw %v before it", err, during)
	}
	got := scrape(t, registry)
	for key, want := range map[string]float64{
		"chunks_total logs": 2, "dropped_chunks_total logs": 1, "rejected_records_total logs": 0,
		"input_bytes_total logs": 10, "output_bytes_total logs": 6,
		"device_chunks_total 0 logs": 2, "chunks_total idle": 0,
		"busy_seconds_total logs sink 2":            stats.Stages[3].Busy.Seconds(),
		"busy_seconds_total logs a \"b\"\n\uFFFD 2": stats.Stages[5].Busy.Seconds(),
		"device_busy_seconds_total 0 logs":          stats.Devices[0].Busy.Seconds(),
		"latency_seconds logs":                      stats.TotalLatency.Seconds(),
		"max_latency_seconds logs":                  stats.MaxLatency.Seconds(),
	} {
		if value, ok := got[key]; !ok || value != want {
			t.Errorf("%q is %v (present: %v), want %v", key, value, ok, want)
		}
	}
}

// A sum that is rebuilt from the rounded mean can fall, which Prometheus takes for a restart.
func TestTheSumOfLatenciesIsExact(t *testing.T) {
	const chunks = 211
	p, registry := stage.New(cltest.Open(t)), prometheus.NewPedanticRegistry()
	stage.ToWriter(stage.FromReader[byte](p, strings.NewReader(strings.Repeat("x", chunks)), 1), io.Discard)
	registry.MustRegister(prom.NewCollector(p, "logs"))
	stats, err := p.Run(cltest.Context(t))
	if err != nil || stats.TotalLatency/chunks != stats.Latency {
		t.Fatalf("Run returned %v, a mean latency of %v and a total of %v", err, stats.Latency, stats.TotalLatency)
	}
	if got := scrape(t, registry)["latency_seconds logs"]; got != stats.TotalLatency.Seconds() {
		t.Errorf("the sum is %v; want %v", got, stats.TotalLatency.Seconds())
	}
}

func TestANilPipelineIsRefused(t *testing.T) {
	if err := prometheus.NewRegistry().Register(prom.NewCollector(nil, "logs")); !errors.Is(err, clmem.ErrInvalid) {
		t.Errorf("got %v; want ErrInvalid", err)
	}
}

// A real program would serve the registry with promhttp while the pipeline runs.
func ExampleNewCollector() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	p := stage.New(dev)
	stage.ToWriter(stage.FromReader[byte](p, strings.NewReader("three chunks"), 4), io.Discard)

	registry := prometheus.NewRegistry()
	registry.MustRegister(prom.NewCollector(p, "ingest"))

	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(families[1].GetName(), families[1].GetMetric()[0].GetCounter().GetValue())
	// Output: clflow_stage_chunks_total 3
}
