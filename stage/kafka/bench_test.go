package kafka_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

// BenchmarkReadText reads a topic in turn with ReadText and with franz-go's client alone, each from the start of its client to the end.
// The messages are JSON of about 100 bytes, compressed with Snappy. No kernel runs. The ratio is that of the two rates.
func BenchmarkReadText(b *testing.B) {
	const messages = 1 << 21
	for _, partitions := range []int{1, 16} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			f := fixtureOn(b, kafkatest.New(b))
			in := f.topic("in", partitions)
			size := f.produceHits(in.Name, partitions, messages)
			var alone, ours time.Duration
			for b.Loop() {
				alone += timed(func() { f.readAlone(in, size) })
				ours += timed(func() { f.readText(in, size+messages) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*messages)/alone.Seconds(), "client-msgs/s")
			b.ReportMetric(float64(b.N*messages)/ours.Seconds(), "msgs/s")
			b.ReportMetric(alone.Seconds()/ours.Seconds(), "ratio")
		})
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// produceHits returns their bytes.
func (f *fixture) produceHits(topic string, partitions, n int) (size int) {
	values := make([]string, 1<<11)
	for batch := range n / len(values) {
		for i := range values {
			k := batch*len(values) + i
			values[i] = fmt.Sprintf(`{"Time":"2026-01-01T%02d:%02d:%02dZ","Host":"host-%03d.example.org","Status":%d,"Latency":%d.%06d}`,
				k/360_000, k/6000%60, k/100%60, k*31%500, 200+k%7*50, k%13, k*7919%1_000_000)
			size += len(values[i])
		}
		f.Produce(topic, batch%partitions, values...)
	}
	return size
}

func (f *fixture) readAlone(in kafka.Topic, size int) {
	client := f.Connect(kgo.ConsumeTopics(in.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableFetchSessions())
	defer client.Close() // with a session, it would wait for the last fetch
	for size > 0 {
		fetches := client.PollFetches(f.ctx)
		must(f.t, fetches.Err())
		fetches.EachRecord(func(m *kgo.Record) { size -= len(m.Value) })
	}
}

func (f *fixture) readText(in kafka.Topic, size int) {
	p := stage.New(f.dev)
	stage.ToFunc(kafka.ReadText(p, untilEnd(in)), func(_ context.Context, _ *stage.Chunk, text []byte) error {
		size -= len(text)
		return nil
	})
	must(f.t, f.run(p))
	if size != 0 {
		f.t.Fatalf("%d bytes are missing", size)
	}
}
