package proof

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

// Here a chunk's upload, kernel and download take equally long. So the bus is busy a third
// of the time if they take turns, and all but two chunks' time if they overlap.
const (
	overlapChunks = 48
	chunkWords    = simtest.Heavy
	chunkTime     = 4 * chunkWords * time.Nanosecond
)

var balanced = clsim.Speed{Byte: time.Nanosecond, Item: 4 * time.Nanosecond}

func onDiscreteCards(t *testing.T, test func(*simtest.Fixture)) {
	t.Helper()
	for _, model := range []clsim.Model{clsim.Discrete, clsim.NVIDIA, clsim.IntelArc} {
		simtest.OnModel(t, model, test)
	}
}

func wantBusShare(f *simtest.Fixture, percent int, work func()) {
	f.Helper()
	f.Sim.SetSpeed(balanced)
	if got := int(100 * overlapChunks * chunkTime / timeOf(work)); got < percent || got > 100 {
		f.Errorf("the bus carried %d%% of what it could, want %d%%", got, percent)
	}
}

func TestUploadsKernelsAndDownloadsOverlap(t *testing.T) {
	for name, start := range map[string]func(f *simtest.Fixture, slots [][]flow.Command) []flow.Command{
		"a job for each chunk": func(_ *simtest.Fixture, slots [][]flow.Command) (jobs []flow.Command) {
			for _, slot := range slots {
				jobs = append(jobs, flow.Group("", slot...))
			}
			return jobs
		},
		"a graph for each slot": func(f *simtest.Fixture, slots [][]flow.Command) (jobs []flow.Command) {
			for _, slot := range slots {
				jobs = append(jobs, f.Graph(slot...))
			}
			return jobs
		},
		"a graph of all slots": func(f *simtest.Fixture, slots [][]flow.Command) []flow.Command {
			var all []flow.Command
			for _, slot := range slots {
				all = append(all, slot...)
			}
			return []flow.Command{f.Graph(all...)}
		},
	} {
		// Pageable memory crosses the bus at half the speed.
		for memory, percent := range map[string]int{"pinned": 93, "pageable": 45} {
			t.Run(name+"/"+memory, func(t *testing.T) {
				onDiscreteCards(t, func(f *simtest.Fixture) {
					host := func() []uint32 {
						if memory == "pageable" {
							return make([]uint32, chunkWords)
						}
						block, err := clmem.NewPinned[uint32](f.Dev, chunkWords)
						f.Own(block, err)
						return block.Data()
					}
					slots := make([][]flow.Command, 4)
					for i := range slots {
						x := f.Buffer("x", chunkWords)
						slots[i] = []flow.Command{flow.Write(x, host()), f.Mix(x, x, 1), flow.Read(host(), x)}
					}
					round := start(f, slots)
					wantBusShare(f, percent, func() {
						var jobs []*flow.Job
						for range overlapChunks / len(slots) {
							for _, cmd := range round {
								jobs = append(jobs, f.Start(cmd))
							}
						}
						for _, job := range jobs {
							f.Must(f.Wait(job))
						}
					})
				})
			})
		}
	}
}

// A way in gives overlapChunks chunks of zeros.
type wayIn func(p *stage.Pipeline, chunkLen int) *stage.Stream[uint32]

// A way out gives the first element of each chunk to got, and returns what waits for it to end, or nil.
type wayOut func(f *simtest.Fixture, p *stage.Pipeline, s *stage.Stream[uint32], got func(uint32)) (ended <-chan struct{})

func fromFunc(p *stage.Pipeline, chunkLen int) *stage.Stream[uint32] {
	return stage.FromFunc(p, chunkLen, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		if c.Seq() == overlapChunks {
			return 0, io.EOF
		}
		clear(dst)
		return len(dst), nil
	})
}

func fromChan(p *stage.Pipeline, chunkLen int) *stage.Stream[uint32] {
	ch, zeros := make(chan []uint32, overlapChunks), make([]uint32, chunkLen)
	for range overlapChunks {
		ch <- zeros
	}
	close(ch)
	return stage.FromChan(p, ch, chunkLen)
}

func fromBytes(p *stage.Pipeline, chunkLen int) *stage.Stream[uint32] {
	return stage.FromReader[uint32](p, bytes.NewReader(make([]byte, 4*chunkLen*overlapChunks)), chunkLen)
}

// fromReader has a Reader of no known type, which might block for ever.
func fromReader(p *stage.Pipeline, chunkLen int) *stage.Stream[uint32] {
	return stage.FromReader[uint32](p, struct{ io.Reader }{bytes.NewReader(make([]byte, 4*chunkLen*overlapChunks))}, chunkLen)
}

func toFunc(_ *simtest.Fixture, _ *stage.Pipeline, s *stage.Stream[uint32], got func(uint32)) <-chan struct{} {
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, data []uint32) error { got(data[0]); return nil })
	return nil
}

func trimmedToFunc(f *simtest.Fixture, p *stage.Pipeline, s *stage.Stream[uint32], got func(uint32)) <-chan struct{} {
	count := stage.NewStream[uint32](p, 1)
	p.Step("count", func(c *stage.Chunk) flow.Command { return f.Mix(count.At(c), count.At(c), uint32(s.At(c).Len())) })
	s.Trim(count)
	return toFunc(f, p, s, got)
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) { w(data); return len(data), nil }

func toWriter(_ *simtest.Fixture, _ *stage.Pipeline, s *stage.Stream[uint32], got func(uint32)) <-chan struct{} {
	stage.ToWriter(s, writerFunc(func(data []byte) { got(binary.NativeEndian.Uint32(data)) }))
	return nil
}

func toChan(_ *simtest.Fixture, _ *stage.Pipeline, s *stage.Stream[uint32], got func(uint32)) <-chan struct{} {
	batches, ended := stage.ToChan(s), make(chan struct{})
	go func() {
		defer close(ended)
		for batch := range batches {
			got(batch.Data[0])
			batch.Release()
		}
	}()
	return ended
}

var ways = map[string]struct {
	in      wayIn
	out     wayOut
	percent int
}{
	"FromFunc to ToFunc":     {fromFunc, toFunc, 93},
	"FromFunc with Trim":     {fromFunc, trimmedToFunc, 93},
	"FromChan to ToFunc":     {fromChan, toFunc, 93},
	"bytes.Reader to ToFunc": {fromBytes, toFunc, 93},
	"Reader to Writer":       {fromReader, toWriter, 90},
	"Reader to ToChan":       {fromReader, toChan, 90},
}

// stream runs a kernel between the two ways, and checks what comes out.
func stream(f *simtest.Fixture, in wayIn, out wayOut, chunkLen int) {
	f.Helper()
	p := stage.New(f.Dev)
	results := stage.Apply(in(p, chunkLen), "derive", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return f.Program.Kernel("derive").Over(in.Len()).With(flow.Out(out), flow.In(in), uint32(c.Seq()))
	})
	var got []uint32
	ended := out(f, p, results, func(first uint32) { got = append(got, first) })
	_, err := p.Run(cltest.Context(f))
	if ended != nil {
		<-ended
	}
	f.Must(err)
	f.Must(compare("the chunks", got, simtest.Ramp(overlapChunks)))
}

func TestEveryWayInAndOutKeepsTheBusFull(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			onDiscreteCards(t, func(f *simtest.Fixture) {
				wantBusShare(f, way.percent, func() { stream(f, way.in, way.out, chunkWords) })
			})
		})
	}
}

// On Intel's integrated GPUs a map blocks if it wraps a size like this one, or like a Trim count's.
func TestPipelinesMakeNoCallThatBlocks(t *testing.T) {
	const oddLength = 1001
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			simtest.OnEachModel(t, func(f *simtest.Fixture) {
				if stream(f, way.in, way.out, oddLength); f.Sim.Stats().Blocking > 0 {
					f.Errorf("%d calls blocked", f.Sim.Stats().Blocking)
				}
			})
		})
	}
}
