package jetstream_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// BenchmarkReadText reads a stream of 100-byte messages, on disk, by turns with ReadText and with the client's ordered consumer
// alone. The ratio is of ReadText's rate to the client's, with whichever size of request suits that best.
func BenchmarkReadText(b *testing.B) {
	const messages = 500_000
	f := streamsOn(b, natstest.New(b))
	f.Publish("in", slices.Repeat([]string{strings.Repeat("x", 100)}, messages)...)
	timed := func(read func()) time.Duration {
		began := time.Now()
		read()
		return time.Since(began)
	}
	var ours time.Duration
	requests := []natsjs.PullMaxMessages{2000, 16_000, 64_000}
	client := make([]time.Duration, len(requests))
	for b.Loop() {
		ours += timed(func() { f.readText(messages * 101) })
		for i, request := range requests {
			client[i] += timed(func() { f.readOrdered(messages, request) })
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*messages)/ours.Seconds(), "msgs/s")
	b.ReportMetric(float64(b.N*messages)/slices.Min(client).Seconds(), "client-msgs/s")
	b.ReportMetric(float64(slices.Min(client))/float64(ours), "ratio")
}

func (f *fixture) readText(bytes int) {
	j := f.job()
	stage.ToFunc(jetstream.ReadText(j.Pipeline, f.all()), func(_ context.Context, _ *stage.Chunk, text []byte) error {
		bytes -= len(text)
		return nil
	})
	j.run()
	if bytes != 0 {
		f.t.Fatalf("%d bytes are missing", bytes)
	}
}

func (f *fixture) readOrdered(messages int, request natsjs.PullMaxMessages) {
	consumer, err := f.JS.OrderedConsumer(f.ctx, "in", natsjs.OrderedConsumerConfig{})
	must(f.t, err)
	done := make(chan struct{})
	consuming, err := consumer.Consume(func(natsjs.Msg) {
		messages--
		if messages == 0 {
			close(done)
		}
	}, request)
	must(f.t, err)
	defer consuming.Stop()
	receive(f, done)
}
