package stage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

// These tests of feeding and settling need no device, and their clock is synctest's.

func simulated(t *testing.T, test func(t *testing.T, dev *clmem.Device), opts ...clmem.Option) {
	t.Helper()
	for _, model := range []clsim.Model{clsim.Unified, clsim.Discrete} {
		simtest.OnModel(t, model, func(f *simtest.Fixture) { test(f.T, f.Dev) }, opts...)
	}
}

// trickle sends 0, 1, ... n-1 in packets of random lengths, at random times.
func trickle(random *rand.Rand, n int) <-chan []uint32 {
	ch, size, pause := make(chan []uint32, n), 1+random.IntN(9), time.Duration(random.IntN(5))*time.Millisecond
	go func() {
		defer close(ch)
		for packet := range slices.Chunk(ramp(n), size) {
			time.Sleep(pause)
			ch <- packet
		}
	}()
	return ch
}

func TestSourcesAdvanceInStepHoweverTheirDataArrives(t *testing.T) {
	const chunkLen = 8
	for seed := range uint64(40) {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			random, p := rand.New(rand.NewPCG(seed, 0)), stage.New(dev)
			lengths := []int{40 + random.IntN(3)*random.IntN(6), 40 + random.IntN(3)*random.IntN(6)}
			a := record(stage.FromChan(p, trickle(random, lengths[0]), chunkLen, stage.Linger(time.Millisecond)))
			b := record(stage.FromChan(p, trickle(random, lengths[1]), chunkLen, stage.Linger(3*time.Millisecond)))
			_, err := run(t, p)
			time.Sleep(time.Second) // for the senders
			for i := range len(a.chunks) - 1 {
				equalSlices(t, fmt.Sprint("seed ", seed, ", chunk ", i), a.chunks[i], b.chunks[i])
			}
			if (lengths[0]+chunkLen-1)/chunkLen != (lengths[1]+chunkLen-1)/chunkLen {
				wantError(t, err, io.ErrUnexpectedEOF, "has more chunks")
				return
			}
			must(t, err)
			equalSlices(t, "the first", a.all(), ramp(lengths[0]))
			equalSlices(t, "the second", b.all(), ramp(lengths[1]))
		})
	}
}

func TestStopDeliversOrReportsTheSourceThatIsAhead(t *testing.T) {
	for _, pairs := range []bool{false, true} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p, slow, fast := stage.New(dev), make(chan []uint32, 1), make(chan []uint32, 1)
			slow <- ramp(3)
			fast <- ramp(5)
			a, b := stage.FromChan(p, slow, 8, stage.Linger(0)), stage.FromChan(p, fast, 8, stage.Linger(0))
			if pairs {
				p.Step("pair", func(c *stage.Chunk) flow.Command { return flow.Copy(a.At(c), b.At(c)) })
			}
			got := record(b)
			time.AfterFunc(time.Second, p.Stop)
			if _, err := run(t, p); pairs {
				wantError(t, err, io.ErrUnexpectedEOF, "source 2 ahead of source")
				equalSlices(t, "output", got.all(), ramp(3))
			} else {
				must(t, err)
				equalSlices(t, "output", got.all(), ramp(5))
			}
		})
	}
}

func TestStopFinishesTheRecordThatItFindsBegun(t *testing.T) {
	const record = "amount=123456\n"
	text := strings.Repeat(record, 100)
	readers := map[string]func(io.Reader) io.Reader{
		"file":    func(r io.Reader) io.Reader { return r },
		"decoder": iotest.HalfReader,
	}
	for name, wrap := range readers {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p, input := stage.New(dev), strings.NewReader(text+strings.Repeat(record, 10_000))
			var out strings.Builder
			in := stage.FromReader[byte](p, wrap(input), 24, stage.Delimiter('\n'))
			stage.ToWriter(in, &out)
			stage.ToFunc(in, func(context.Context, *stage.Chunk, []byte) error { p.Stop(); return nil })
			equal(t, name+": rejected", mustRun(t, p).Rejected, 0)
			equal(t, name+": output", out.String(), strings.Repeat(record, (int(input.Size())-input.Len())/len(record)))
			equal(t, name+": unread bytes of a record", input.Len()%len(record), 0)
		})
	}
}

func TestWhatFillReturnsWithAnErrorAfterStopIsReported(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		record(stage.FromFunc(p, 4, func(context.Context, *stage.Chunk, []byte) (int, error) { p.Stop(); return 3, errBoom }))
		_, err := run(t, p)
		wantError(t, err, errBoom, "3 elements")
	})
}

func TestAnErrorThatIsANilPointerIsAnError(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		var nothing *fs.PathError
		for _, inSink := range []bool{false, true} {
			p := stage.New(dev)
			in := stage.FromFunc(p, 4, func(context.Context, *stage.Chunk, []byte) (int, error) {
				return 0, map[bool]error{false: nothing}[inSink]
			})
			stage.ToFunc(in, func(context.Context, *stage.Chunk, []byte) error { return errors.Join(nothing) })
			_, err := run(t, p)
			wantError(t, err, nil, "nil pointer")
		}
	})
}

func TestAQuietSourceBehindAMergeDelaysNoOther(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p, quiet := stage.New(dev, stage.Depth(1)), make(chan []uint32)
		merged := stage.Merge(stage.FromChan(p, quiet, 4), stage.FromChan(p, trickle(rand.New(rand.NewPCG(1, 1)), 20), 4))
		got := map[string][]uint32{}
		stage.ToFunc(merged, func(_ context.Context, c *stage.Chunk, data []uint32) error {
			got[c.Partition()] = append(got[c.Partition()], data...)
			if c.Partition() == "source 2" && len(got["source 2"]) == 20 {
				quiet <- []uint32{7}
				close(quiet)
			}
			return nil
		})
		mustRun(t, p)
		equal(t, "output", fmt.Sprint(got), fmt.Sprint(map[string][]uint32{"source": {7}, "source 2": ramp(20)}))
	})
}

func TestABadRecordCostsOnlyItself(t *testing.T) {
	const text = "one\nmuch too long for a chunk\ntwo\n"
	for _, forgives := range []bool{false, true} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			var opts []stage.Option
			var rejected *stage.RecordError
			if forgives {
				opts = append(opts, stage.OnReject(func(e *stage.RecordError) error { rejected = e; return nil }))
			}
			p := stage.New(dev, opts...)
			got := record(stage.FromReader[byte](p, strings.NewReader(text), 8, stage.Delimiter('\n')))
			stats, err := run(t, p)
			if forgives {
				must(t, err)
			} else {
				rejected, _ = errors.AsType[*stage.RecordError](err)
			}
			equal(t, "output", string(got.all()), map[bool]string{false: "one\n", true: "one\ntwo\n"}[forgives])
			equal(t, "Rejected", stats.Rejected, 1)
			equal(t, "the record", fmt.Sprintf("%s %d %q", rejected.Stage, rejected.Line, rejected.Record), `source 2 "much too"`)
			_, tooLong := errors.AsType[*stage.RecordTooLongError](rejected)
			equal(t, "it is a RecordTooLongError", tooLong, true)
		})
	}
}

// positions adds a source of five pieces, and returns what it is told.
func positions(p *stage.Pipeline) (*stage.Stream[uint32], *[]string) {
	out, told, next := stage.NewStream[uint32](p, 1), new([]string), uint32(0)
	stage.AddSource(p, stage.Source[uint32]{
		Streams: []stage.Port{out},
		Fill: func(_ context.Context, f *stage.Filling) (uint32, error) {
			if next == 5 {
				return 0, io.EOF
			}
			next++
			out.Commit(f, copy(out.Room(f), []uint32{next}))
			return next, nil
		},
		Settle: func(_ context.Context, position uint32, failure error) error {
			*told = append(*told, fmt.Sprint(position, " ", failure == nil))
			return nil
		},
		Close: func() error { *told = append(*told, "closed"); return nil },
	})
	return out, told
}

func TestASourceIsToldTheFateOfEachPieceInOrder(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.OnError(func(*stage.Chunk, error) error { return nil }))
		in, told := positions(p)
		stage.Visit(in, "judge", func(_ context.Context, _ *stage.Chunk, data []uint32) error {
			time.Sleep(time.Duration(5-data[0]) * time.Second)
			return map[uint32]error{3: errBoom}[data[0]]
		}, stage.Workers(5))
		mustRun(t, p)
		equalSlices(t, "fates", *told, []string{"1 true", "2 true", "3 false", "4 true", "5 true", "closed"})
	})
}

func TestNothingIsAcknowledgedBesideAStageThatHoldsInput(t *testing.T) {
	for _, hold := range []func(in *stage.Stream[uint32]){
		func(in *stage.Stream[uint32]) { stage.NewState[byte](in.Pipeline(), "state", 1) },
		func(in *stage.Stream[uint32]) {
			stage.Emit(in.Pipeline(), "emit", 1, func(*stage.Chunk, clmem.View[byte]) flow.Command { return nil })
		},
		func(in *stage.Stream[uint32]) {
			stage.Visit(in, "hold", func(context.Context, *stage.Chunk, []uint32) error { return nil }, stage.Closing())
		},
		func(in *stage.Stream[uint32]) {
			stage.FromFunc(in.Pipeline(), 8, func(context.Context, *stage.Chunk, []byte) (int, error) {
				return 0, io.EOF
			}, stage.Delimiter('\n'))
		},
	} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			in, told := positions(p)
			hold(in)
			_, err := run(t, p)
			wantError(t, err, clmem.ErrInvalid, "Checkpoint")
			equalSlices(t, "what the source was told", *told, []string{"closed"})
		})
	}
}

func TestACallerHearsOfASecondSinkThatFails(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		ask := stage.Serve(p, 4, 0, func(queries *stage.Stream[uint32]) *stage.Stream[uint32] {
			stage.ToFunc(queries, func(context.Context, *stage.Chunk, []uint32) error { time.Sleep(time.Second); return errBoom })
			return queries
		})
		done := start(t.Context(), p)
		_, err := ask(t.Context(), 1)
		wantError(t, err, errBoom)
		p.Stop()
		must(t, receive(t, done).err)
	})
}
