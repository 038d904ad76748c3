package stage_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

var (
	soak      = flag.Duration("soak", 0, "check random pipelines for this long, instead of a fixed number")
	firstSeed = flag.Uint64("seed", 0, "the first random pipeline; with -soak, the default is the time")
)

func TestRandomPipelinesEqualTheSerialModel(t *testing.T) {
	devices := []*clmem.Device{cltest.Open(t), cltest.Open(t, cltest.Discrete()), cltest.Open(t, clmem.MaxJobs(1))}
	kernels := map[*clmem.Device]func(string) flow.Kernel{}
	for _, dev := range devices {
		kernels[dev] = build(t, dev)
	}
	forEachSeed(t, 100, func(seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		chosen := slices.Clone(devices)
		random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
		tr := &trial{seed: seed, t: t}
		tr.chain = chain{Rand: random, t: tr, devices: chosen[:deviceCount(random)], kernels: kernels}
		tr.check()
	})
}

// Real CPU runtimes forgive much that OpenCL leaves undefined, and seldom reorder commands. The simulator is strict,
// and reorders them by the seed.
func TestRandomSimulatedPipelinesEqualTheSerialModel(t *testing.T) {
	forEachSeed(t, 150, func(seed uint64) {
		synctest.Test(t, func(t *testing.T) {
			random, sim := rand.New(rand.NewPCG(seed, 0)), simtest.NewSim(seed)
			tr := &trial{seed: seed, t: t}
			t.Cleanup(func() { must(tr, errors.Join(sim.Misuse(), simtest.LeaksInBubble())) })
			tr.chain = chain{Rand: random, t: tr}
			for range deviceCount(random) {
				model := clsim.Models[random.IntN(len(clsim.Models))]
				tr.devices = append(tr.devices, cltest.Open(t, simtest.On(sim, model, clmem.MaxJobs(1<<random.IntN(5)))...))
			}
			tr.check()
		})
	})
}

func deviceCount(random *rand.Rand) int { return 1 + random.IntN(4)/3*(1+random.IntN(2)) }

// forEachSeed checks so many seeds, or goes on for the time of -soak.
func forEachSeed(t *testing.T, quick uint64, check func(seed uint64)) {
	t.Helper()
	first, deadline := *firstSeed, time.Now().Add(*soak)
	if *soak > 0 && first == 0 {
		first = uint64(time.Now().UnixNano())
	}
	seed := first
	for ; *soak == 0 && seed < first+quick || time.Now().Before(deadline); seed++ {
		check(seed)
	}
	t.Logf("checked the seeds from %d to %d", first, seed-1)
}

// A trial is one random pipeline: a source, a chain of links, and sinks on some of their outputs.
type trial struct {
	chain
	t    *testing.T
	seed uint64

	links    []link
	failures map[site]bool
	drops    bool
	slices   [][]uint32 // the input
	chunkLen int
	source   string
	taken    func() int // how many of the slices the source has taken
	forgives bool       // there is an OnReject

	partitions []string // of each of the slices, behind a Merge
	arrivals   []string // the partition of each chunk, in the order that timing chose

	ending string // "", "stop" or "cancel"
	endAt  int64

	sunk map[int]*[]string // what each sink got, by the link whose input it reads
	got  account
}

// A site is where a failure is injected. The last link is the sink at the end, and -1 is FromEach's load.
type site struct {
	link int
	seq  int64
}

// An account is what a pipeline's functions were told, beside the sinks.
type account struct {
	asked    []int64 // OnError's chunks
	finished []int64 // those that AfterSinks heard well of
	rejected []int64 // OnReject's lines
	failed   bool
}

func (tr *trial) Helper() { tr.t.Helper() }

func (tr *trial) Fatalf(format string, args ...any) {
	tr.t.Helper()
	var names []string
	for _, l := range tr.links {
		names = append(names, l.name)
	}
	tr.t.Fatalf("-seed %d: %s into %q on %d devices, failures %v, drops %v, %s at %d: %s",
		tr.seed, tr.source, names, len(tr.devices), tr.failures, tr.drops, tr.ending, tr.endAt, fmt.Sprintf(format, args...))
}

func groupKey(v uint32) int64 { return int64(v>>4) - 2 }

func describe(c modelChunk, offset int64, data []uint32) string {
	return fmt.Sprintf("\nchunk %d, key %d, closing %v, at %d: %v", c.seq, c.key, c.closing, offset, data)
}

func (tr *trial) check() {
	ctx, cancel := context.WithCancel(tr.t.Context())
	defer cancel()
	tr.declare(cancel)
	result := receive(tr, start(ctx, tr.p))
	for _, buffer := range tr.buffers {
		_ = buffer.Close() // it cannot fail
		<-buffer.Released()
	}
	for _, dev := range tr.devices {
		equal(tr, fmt.Sprint("live bytes, in ", dev.Usage().Buffers), dev.Usage().Live, 0)
	}

	cancelled := ctx.Err() != nil && (errors.Is(result.err, context.Canceled) || isInjected(result.err))
	if tr.source == "Merge" {
		tr.followArrivals(result.err == nil)
	} else if tr.ending == "stop" {
		tr.slices = tr.slices[:tr.taken()]
	}
	want, wantSunk, lost := tr.model()
	end := len(tr.links)
	for at, got := range tr.sunk {
		// Sinks work at the same time, so one may have got a chunk that the last then fails, or more at the end.
		got := *got
		if at != end {
			got = slices.DeleteFunc(got, func(s string) bool { return lost[s] })
			if want.failed {
				got = got[:min(len(got), len(wantSunk[at]))]
			}
		}
		if cancelled {
			got = got[:min(len(got), len(wantSunk[at]))]
			wantSunk[at] = wantSunk[at][:len(got)]
		}
		equalSlices(tr, fmt.Sprint("sink before link ", at), got, wantSunk[at])
	}
	if cancelled {
		equalSlices(tr, "finished chunks", tr.got.finished, want.finished[:min(len(want.finished), len(tr.got.finished))])
		return
	}
	if want.failed != (result.err != nil) || want.failed && !isInjected(result.err) {
		tr.Fatalf("Run returned %v, but the model's failure is %v", result.err, want.failed)
	}
	equalSlices(tr, "OnError's chunks", tr.got.asked, want.asked)
	if !tr.holds {
		equalSlices(tr, "finished chunks", tr.got.finished, want.finished)
	}
	if !want.failed {
		equalSlices(tr, "rejected lines", tr.got.rejected, want.rejected)
		equal(tr, "Rejected", result.stats.Rejected, int64(len(want.rejected)))
	}
	equal(tr, "Chunks", result.stats.Chunks, int64(len(want.finished)))
}

func isInjected(err error) bool {
	_, rejected := errors.AsType[*stage.RecordError](err)
	return rejected || errors.Is(err, errBoom) || errors.Is(err, clmem.ErrInvalid)
}

// fatal says which failures OnError does not forgive.
func fatal(seq int64) bool { return seq%7 == 6 }

func (tr *trial) failAt(link int) func(*stage.Chunk) error {
	return func(c *stage.Chunk) error {
		if tr.failures[site{link, c.Seq()}] {
			return errBoom
		}
		return nil
	}
}

func (tr *trial) declare(cancel func()) {
	opts := []stage.Option{stage.Also(tr.devices[1:]...)}
	if depth := tr.IntN(5); depth > 0 {
		opts = append(opts, stage.Depth(depth))
	}
	if tr.drops = tr.IntN(3) > 0; tr.drops {
		opts = append(opts, stage.OnError(func(c *stage.Chunk, err error) error {
			if tr.got.asked = append(tr.got.asked, c.Seq()); fatal(c.Seq()) || !isInjected(err) {
				return err
			}
			return nil
		}))
	}
	tr.forgives = tr.IntN(3) > 0
	if tr.forgives {
		opts = append(opts, stage.OnReject(func(e *stage.RecordError) error {
			tr.got.rejected = append(tr.got.rejected, e.Line)
			return nil
		}))
	}
	tr.p = stage.New(tr.devices[0], opts...)
	tr.ending, tr.endAt = []string{"", "", "stop", "cancel"}[tr.IntN(4)], tr.Int64N(8)
	links := tr.IntN(6)
	tr.failures, tr.sunk = map[site]bool{}, map[int]*[]string{}
	for range tr.IntN(4) {
		tr.failures[site{tr.IntN(links+2) - 1, tr.Int64N(10)}] = true
	}

	stream := tr.declareSource()
	for i := range links {
		if tr.IntN(4) == 0 {
			tr.declareSink(stream, i, func(*stage.Chunk) error { return nil })
		}
		tr.links = append(tr.links, tr.draw())
		stream = tr.links[i].declare(stream, tr.failAt(i))
	}
	tr.declareSink(stream, links, func(c *stage.Chunk) error {
		if c.Seq() == tr.endAt && tr.ending == "stop" {
			tr.p.Stop()
		} else if c.Seq() == tr.endAt && tr.ending == "cancel" {
			cancel()
		}
		return tr.failAt(links)(c)
	})
	if tr.holds {
		return
	}
	next := int64(0)
	tr.p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
		if next++; c.Seq() != next-1 {
			return fmt.Errorf("AfterSinks heard of chunk %d in place of %d", c.Seq(), next-1)
		}
		if failure == nil {
			tr.got.finished = append(tr.got.finished, c.Seq())
		}
		return nil
	})
}

func (tr *trial) declareSink(s *stage.Stream[uint32], at int, first func(*stage.Chunk) error) {
	got := new([]string)
	tr.sunk[at] = got
	stage.ToFunc(s, func(_ context.Context, c *stage.Chunk, data []uint32) error {
		err := first(c)
		if err == nil {
			*got = append(*got, describe(modelChunk{seq: c.Seq(), key: c.Key(), closing: c.EndsGroup()}, s.Offset(c), data))
		}
		return err
	})
}

func (tr *trial) declareSource() *stage.Stream[uint32] {
	tr.chunkLen = 1 + tr.IntN(10)
	tr.source = []string{"FromChan", "CutBy", "FromFunc", "FromEach", "Merge"}[tr.IntN(5)]
	longest := map[string]int{
		"FromChan": 20, "CutBy": 20, "FromFunc": tr.chunkLen, "Merge": tr.chunkLen, "FromEach": 20 + 1500*(tr.IntN(8)/7),
	}[tr.source]
	rising := uint32(0)
	for range tr.IntN(12) {
		slice := make([]uint32, tr.IntN(longest+1))
		for i := range slice {
			rising += tr.Uint32N(4)
			slice[i] = rising + tr.Uint32N(8)
		}
		tr.slices = append(tr.slices, slice)
	}
	taken := 0
	tr.taken = func() int { return taken }
	switch tr.source {
	case "Merge":
		return tr.declareMerge(&taken)
	case "FromFunc":
		return stage.FromFunc(tr.p, tr.chunkLen, func(_ context.Context, _ *stage.Chunk, dst []uint32) (int, error) {
			if taken == len(tr.slices) {
				return 0, io.EOF
			}
			taken++
			return copy(dst, tr.slices[taken-1]), nil
		})
	case "FromEach":
		return stage.FromEach(tr.p, func(yield func([]uint32) bool) {
			for _, slice := range tr.slices {
				if taken++; !yield(slice) {
					return
				}
			}
		}, func(_ context.Context, c *stage.Chunk, item, dst []uint32) ([]uint32, error) {
			return append(dst, item...), tr.failAt(-1)(c)
		}, stage.Workers(1+tr.IntN(3)))
	}
	ch := make(chan []uint32, len(tr.slices))
	for _, slice := range tr.slices {
		ch <- slice
	}
	close(ch)
	tr.taken = func() int { return cap(ch) - len(ch) }
	if tr.source == "CutBy" {
		return stage.FromChan(tr.p, ch, tr.chunkLen, stage.CutBy(groupKey))
	}
	return stage.FromChan(tr.p, ch, tr.chunkLen)
}

// declareMerge deals the slices out to a plain source, and to the partitions of another.
func (tr *trial) declareMerge(taken *int) *stage.Stream[uint32] {
	for range tr.slices {
		tr.partitions = append(tr.partitions, []string{"source", "left", "right"}[tr.IntN(3)])
	}
	var counting sync.Mutex
	fill := func(plain bool) func(dst []uint32) (int, string, error) {
		next := 0
		return func(dst []uint32) (int, string, error) {
			for next < len(tr.slices) && (tr.partitions[next] == "source") != plain {
				next++
			}
			if next == len(tr.slices) {
				return 0, "", io.EOF
			}
			counting.Lock()
			defer counting.Unlock()
			*taken++
			next++
			return copy(dst, tr.slices[next-1]), tr.partitions[next-1], nil
		}
	}
	fillPlain, fillParts := fill(true), fill(false)
	plain := stage.FromFunc(tr.p, tr.chunkLen, func(_ context.Context, _ *stage.Chunk, dst []uint32) (int, error) {
		n, _, err := fillPlain(dst)
		return n, err
	})
	parts := stage.NewStream[uint32](tr.p, tr.chunkLen)
	stage.AddSource(tr.p, stage.Source[int]{Streams: []stage.Port{parts}, Pieces: stage.Partitioned,
		Fill: func(_ context.Context, f *stage.Filling) (n int, err error) {
			n, f.Partition, err = fillParts(parts.Room(f))
			parts.Commit(f, n)
			return n, err
		}})
	merged := stage.Merge(copied(plain), parts)
	tr.p.Step("note", func(c *stage.Chunk) flow.Command {
		if !c.EndsGroup() {
			tr.arrivals = append(tr.arrivals, c.Partition())
		}
		return nil
	})
	return merged
}

// followArrivals puts the slices in the order that the Merge gave them, in which each partition keeps its own.
func (tr *trial) followArrivals(isComplete bool) {
	if isComplete && (len(tr.arrivals) != tr.taken() || tr.ending != "stop" && tr.taken() != len(tr.slices)) {
		tr.Fatalf("%d chunks came of the %d slices that were taken, of %d", len(tr.arrivals), tr.taken(), len(tr.slices))
	}
	var ordered [][]uint32
	for _, partition := range tr.arrivals {
		next := slices.Index(tr.partitions, partition)
		if next < 0 {
			tr.Fatalf("the partition %q has too many chunks", partition)
		}
		ordered, tr.partitions[next] = append(ordered, tr.slices[next]), "taken"
	}
	tr.slices = ordered
}

// modelSource returns the chunks that the source should make, and the numbers of the elements that it should reject.
func (tr *trial) modelSource() (chunks []modelChunk, data [][]uint32, rejected []int64) {
	var key, line int64
	begun, open := false, false
	add := func(elements []uint32, closing, last bool) {
		c := modelChunk{seq: int64(len(chunks)), key: key, closing: closing, last: last}
		loaded := tr.source != "FromEach" || !tr.failures[site{-1, c.seq}]
		chunks, data, open = append(chunks, c), append(data, elements), !closing && (open || loaded && len(elements) > 0)
	}
	for _, slice := range tr.slices {
		if len(slice) == 0 || tr.source == "FromEach" {
			add(slice, false, false)
			continue
		}
		for piece := range slices.Chunk(slice, tr.chunkLen) {
			var kept []uint32
			for _, v := range piece {
				line++
				switch {
				case tr.source != "CutBy":
				case begun && groupKey(v) < key && tr.forgives:
					rejected = append(rejected, line)
					continue
				case begun && groupKey(v) < key:
					if kept != nil {
						add(kept, false, false)
					}
					return chunks, data, []int64{line}
				case !begun || groupKey(v) > key:
					if kept != nil {
						add(kept, false, false)
					}
					if open && tr.closesGroups {
						add(nil, true, false)
					}
					key, kept, begun = groupKey(v), nil, true
				}
				kept = append(kept, v)
			}
			add(kept, false, false)
		}
	}
	if open && tr.closesLast {
		add(nil, true, true)
	}
	return chunks, data, rejected
}

// model takes the chunks through all the links one at a time. lost has what the other sinks may or may not
// have got, since the last sink failed the chunk.
func (tr *trial) model() (want account, sunk map[int][]string, lost map[string]bool) {
	sunk, lost = map[int][]string{}, map[string]bool{}
	offsets := make([]int64, len(tr.links)+1)
	place := func(v *value, stream int) {
		v.offset, offsets[stream] = offsets[stream], offsets[stream]+int64(len(v.all))
	}
	chunks, data, rejected := tr.modelSource()
	for n, c := range chunks {
		failed := tr.source == "FromEach" && !c.closing && tr.failures[site{-1, c.seq}]
		values := []value{{all: data[n]}}
		if !failed {
			place(&values[0], 0)
		}
		for i := 0; i < len(tr.links) && !failed; i++ {
			l, in := tr.links[i], values[i]
			if l.name != "trim" { // a Step, which sees past a count
				in.all, in.cutOff = in.trimmed(), 0
			}
			if failed = tr.failures[site{i, c.seq}] && (l.fails == nil || l.fails(c, in)); !failed {
				out := l.model(c, in)
				out.offset = in.offset
				if l.ownOffsets || i > 0 && tr.links[i-1].name == "trim" {
					place(&out, i+1)
				}
				values = append(values, out)
			} else if l.name == "device failure" && i > 0 && tr.links[i-1].name == "trim" {
				place(&in, i+1) // its step function has returned, and later chunks have their offsets before the device fails
			}
		}
		sinkFails := !failed && tr.failures[site{len(tr.links), c.seq}]
		for at := 0; at < len(values) && !failed; at++ {
			if line := describe(c, values[at].offset, values[at].trimmed()); sinkFails {
				lost[line] = true
			} else {
				sunk[at] = append(sunk[at], line)
			}
		}
		if !failed && !sinkFails {
			want.finished = append(want.finished, c.seq)
			continue
		}
		if tr.drops && !c.closing {
			want.asked = append(want.asked, c.seq)
		}
		if want.failed = !tr.drops || c.closing || fatal(c.seq); want.failed {
			break
		}
	}
	want.rejected, want.failed = rejected, want.failed || rejected != nil && !tr.forgives
	return want, sunk, lost
}
