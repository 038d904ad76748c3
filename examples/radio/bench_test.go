package main

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

// BenchmarkChunkLengths reports how many times faster than the radio the receiver is. It fails unless
// every length gives the same bytes, which on this much input would show a difference in rounding.
func BenchmarkChunkLengths(b *testing.B) {
	const seconds = 4
	dev := cltest.Open(b)
	c := &command{rate: 2_048_000, offset: 250e3, deemphasis: 50_000, chunk: 1 << 22}
	iq := broadcast(c.rate, seconds, tone(c.offset, 3000))
	want := received(b, dev, c, bytes.NewReader(iq))
	for _, chunk := range []int{1009, 1 << 14, 100_003, 1 << 17, 1 << 20} {
		c.chunk = chunk
		b.Run(fmt.Sprint(c.chunk), func(b *testing.B) {
			for b.Loop() {
				if !bytes.Equal(received(b, dev, c, bytes.NewReader(iq)), want) {
					b.Fatal("the sound depends on the chunk length")
				}
			}
			b.ReportMetric(seconds*float64(b.N)/b.Elapsed().Seconds(), "x-real-time")
		})
	}
}
