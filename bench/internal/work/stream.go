package work

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// A Ring is data to stream again and again, and what the kernel makes of it.
// It should be larger than the processor's caches.
type Ring struct{ input, want []uint32 }

// NewRing makes a ring of size bytes.
func NewRing(size int) *Ring {
	r := &Ring{make([]uint32, size/4), make([]uint32, size/4)}
	for i := range r.input {
		r.input[i], r.want[i] = uint32(i), uint32(i)*3+1
	}
	return r
}

// A Stream copies chunks out of a Ring, passes them through a light kernel, and
// compares every word that comes back.
type Stream struct {
	Ring  *Ring
	Chunk int     // bytes; with Output, a divisor of the ring's size
	Depth int     // 1 is serial
	Rate  float64 // limit of the source and of the sink, in bytes a second; 0 for none
	Turns uint32  // of needless work for each word, to slow the kernel down

	// With Output, of the ring's size, the sink copies there as the C baseline
	// does. It checks each chunk's first word, and Flow the last lap in full.
	Output []uint32
}

func (s Stream) window(ring []uint32, seq int) []uint32 {
	words := s.Chunk / 4
	return ring[seq%(len(ring)/words)*words:][:words]
}

func (s Stream) source(pace *pacer, seq int, dst []uint32) {
	defer pace.finish(time.Now(), s.Chunk)
	copy(dst, s.window(s.Ring.input, seq))
}

func (s Stream) sink(pace *pacer, seq int, data []uint32) error {
	defer pace.finish(time.Now(), s.Chunk)
	want := s.window(s.Ring.want, seq)
	if s.Output != nil && len(data) == len(want) {
		copy(s.window(s.Output, seq), data)
		data, want = data[:1], want[:1]
	}
	if !equal(data, want) {
		return fmt.Errorf("%w in chunk %d", ErrWrong, seq)
	}
	return nil
}

// equal is slices.Equal at the speed of memory, lest the check set the pace.
func equal(a, b []uint32) bool {
	type block = [1024]uint32
	for n := len(block{}); len(a) >= n && len(b) >= n; a, b = a[n:], b[n:] {
		if *(*block)(a) != *(*block)(b) {
			return false
		}
	}
	return slices.Equal(a, b)
}

func (r *Rig) transform(s Stream, in, out clmem.Region[uint32]) flow.Command {
	if s.Turns > 0 {
		return r.prog.Kernel("transform_slowly").Over(s.Chunk/4).With(in, flow.Out(out), s.Turns)
	}
	return r.prog.Kernel("transform").Over(s.Chunk/4).With(in, flow.Out(out))
}

// Balance sets s.Turns so that the kernel takes a third to two thirds of the
// time that s.Rate allows for a chunk, if the device is that fast.
func (r *Rig) Balance(ctx context.Context, s *Stream) (err error) {
	t, err := r.Transfers(s.Chunk)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	const mostTurns = 1 << 14 // Rusticl ends a work-item's loops after 65,535 turns
	for s.Turns = 0; s.Turns < mostTurns; s.Turns = 2*s.Turns + 1 {
		samples, err := Repeat(0, Timed(func() error { return flow.Run(ctx, r.transform(*s, t.in, t.out)) }))
		if err != nil || samples.Quantile(0) > float64(s.Chunk)/s.Rate/3 {
			return err
		}
	}
	return nil
}

// Rates are a stream's bytes a second.
type Rates struct {
	Whole  float64 // of the run, with its allocations
	Steady float64 // once each slot has been used
}

// Flow streams at least the given number of chunks, which must exceed the
// depth, and goes on until the steady part has lasted for the given time.
func (r *Rig) Flow(ctx context.Context, s Stream, chunks int, atLeast time.Duration) (Rates, error) {
	var filled, drained []time.Time
	sourcePace, sinkPace := &pacer{rate: s.Rate}, &pacer{rate: s.Rate}

	start := time.Now()
	p := stage.New(r.Device, stage.Depth(s.Depth))
	in := stage.FromFunc(p, s.Chunk/4, func(_ context.Context, _ *stage.Chunk, dst []uint32) (int, error) {
		s.source(sourcePace, len(filled), dst)
		filled = append(filled, time.Now())
		if len(filled) >= chunks && time.Since(filled[s.Depth-1]) >= atLeast {
			return len(dst), io.EOF
		}
		return len(dst), nil
	})
	out := stage.Apply(in, "kernel", func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return r.transform(s, in, out)
	})
	stage.ToFunc(out, func(_ context.Context, _ *stage.Chunk, data []uint32) error {
		err := s.sink(sinkPace, len(drained), data)
		drained = append(drained, time.Now())
		return err
	})
	if _, err := p.Run(ctx); err != nil {
		return Rates{}, err
	}
	whole := time.Since(start)

	n := len(filled)
	if len(drained) != n {
		return Rates{}, fmt.Errorf("%w: %d chunks went in and %d came out", ErrWrong, n, len(drained))
	}
	if lap := min(n*s.Chunk/4, len(s.Output)); !equal(s.Output[:lap], s.Ring.want[:lap]) {
		return Rates{}, fmt.Errorf("%w in the last lap", ErrWrong)
	}
	// Either end alone could look fast by drawing on the chunks in flight.
	steady := max(filled[n-1].Sub(filled[s.Depth-1]), drained[n-1].Sub(drained[s.Depth-1]), 1)
	return Rates{
		Whole:  float64(n) * float64(s.Chunk) / whole.Seconds(),
		Steady: float64(n-s.Depth) * float64(s.Chunk) / steady.Seconds(),
	}, nil
}

// A StageRate is the bytes a second of one stage with the machine to itself.
type StageRate struct {
	Name  string
	Rates Samples
}

// Stages measures each stage of s alone, for about budget. On unified memory a
// pipeline has no upload and no download.
func (r *Rig) Stages(ctx context.Context, s Stream, budget time.Duration) (rates []StageRate, err error) {
	t, err := r.Transfers(s.Chunk)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()

	type part struct {
		name   string
		chunks int
		trial  Trial
	}
	batch := min(max(8<<20/s.Chunk, 1), 4) // evens out the pacer, and hides a kernel's latency
	slot, pace, seq := make([]uint32, s.Chunk/4), &pacer{rate: s.Rate}, 0
	launches := slices.Repeat([]flow.Command{r.transform(s, t.in, t.out)}, batch)
	parts := []part{
		{"source", batch, Timed(func() error {
			for range batch {
				seq++
				s.source(pace, seq, slot)
			}
			return nil
		})},
		{"kernel", batch, Timed(func() error { return flow.Run(ctx, launches...) })},
		{"sink", batch, func() (sum time.Duration, err error) {
			for range batch {
				seq++
				copy(slot, s.window(s.Ring.want, seq))
				start := time.Now()
				err = errors.Join(err, s.sink(pace, seq, slot))
				sum += time.Since(start)
			}
			return sum, err
		}},
	}
	if !r.Device.Info().Unified {
		parts = slices.Insert(parts, 2, part{"download", 1, t.Trial(ctx, Pinned, Download)})
		parts = slices.Insert(parts, 1, part{"upload", 1, t.Trial(ctx, Pinned, Upload)})
	}
	for _, p := range parts {
		samples, err := Repeat(budget, p.trial)
		if err != nil {
			return nil, err
		}
		for i, seconds := range samples {
			samples[i] = float64(p.chunks*s.Chunk) / seconds
		}
		rates = append(rates, StageRate{p.name, samples})
	}
	return rates, nil
}
