package jetstream_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/clflow/clflow/stage"
)

// BenchmarkBroker measures what one message costs, in time and in the CPU time of the server and of
// its client. No kernel runs. The streams are on disk, with one replica. Sizes are in bytes.
//
//	store    a producer publishes it
//	consume  a worker fetches it, takes it through the device and acknowledges it
//	relay    the same, and the worker publishes it as its result
func BenchmarkBroker(b *testing.B) {
	for _, size := range []int{100, 1000, 16_000} {
		for _, work := range []string{"store", "consume", "relay"} {
			b.Run(fmt.Sprintf("size=%d/%s", size, work), func(b *testing.B) {
				f := newFixture(b, natsjs.ConsumerConfig{MaxAckPending: 1 << 17})
				payloads := slices.Repeat([]string{strings.Repeat("x", size)}, b.N)
				if work == "store" {
					f.measure(b, size, func() { f.Publish("in", payloads...) })
					return
				}
				f.Publish("in", payloads...)
				w := f.worker(4 << 20)
				if work == "relay" {
					w.echo()
				}
				left := b.N
				w.AfterSinks(func(_ context.Context, c *stage.Chunk, _ error) error {
					if left -= len(w.Messages(c)); left <= 0 {
						w.Stop()
					}
					return nil
				})
				f.measure(b, size, func() { must(b, w.start(f.ctx).wait()) })
			})
		}
	}
}

func (f *fixture) measure(b *testing.B, size int, work func()) {
	server, client := cpuTime(b, f.Pid()), cpuTime(b, os.Getpid())
	b.SetBytes(int64(size))
	b.ResetTimer()
	work()
	b.StopTimer()
	perMessage := func(d time.Duration) float64 { return d.Seconds() * 1e6 / float64(b.N) }
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
	b.ReportMetric(perMessage(cpuTime(b, f.Pid())-server), "server-µs/msg")
	b.ReportMetric(perMessage(cpuTime(b, os.Getpid())-client), "client-µs/msg")
}

func cpuTime(b *testing.B, pid int) time.Duration {
	var t unix.Timespec
	must(b, unix.ClockGettime(int32(^pid<<3|2), &t)) // the ID that clock_getcpuclockid gives
	return time.Duration(t.Nano())
}
