package main

import (
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
)

// BenchmarkPacking has 64 callers search 1,000 vectors of 64 dimensions, without HTTP. It reports how many
// times as fast they are served in batches as one at a time, and the mean length of a batch.
func BenchmarkPacking(b *testing.B) {
	const callers, calls = 64, 50
	dev, vectors := cltest.Open(b), randomVectors(1, 1000, 64)
	packed, p, startPacked := declare(b, dev, callers, vectors)
	single, _, startSingle := declare(b, dev, 1, vectors)
	startPacked()
	startSingle()
	timed := func(s *service) time.Duration {
		began := time.Now()
		var all sync.WaitGroup
		for caller := range callers {
			all.Go(func() {
				var q query
				q.Vector[caller] = 1
				for range calls {
					if _, err := s.ask(b.Context(), q); err != nil {
						b.Error(err)
					}
				}
			})
		}
		all.Wait()
		return time.Since(began)
	}
	together, alone := timed(packed), timed(single)
	for b.Loop() {
		together, alone = min(together, timed(packed)), min(alone, timed(single))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(callers*calls/together.Seconds(), "queries/s")
	b.ReportMetric(alone.Seconds()/together.Seconds(), "x-unpacked")
	b.ReportMetric(callers*calls*float64(b.N+1)/float64(p.Stats().Chunks), "queries/batch")
}
