package flow_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

// serialProgram makes random commands, and applies each to plain Go slices as it goes.
type serialProgram struct {
	*fixture
	random      *rand.Rand
	buffers     []*clmem.Buffer[uint32]
	models      [][]uint32 // of the buffers; a sub-buffer's shares its parent's
	arena, host []uint32   // the memory behind every host slice, and its model
	step        int        // elements between aligned offsets
}

func newSerialProgram(f *fixture, seed uint64) *serialProgram {
	// Large enough for transfers to count as heavy and take their own queues.
	const length = 40 << 10
	p := &serialProgram{
		fixture: f, random: rand.New(rand.NewPCG(seed, 0)),
		arena: make([]uint32, 2*length), step: f.dev.Info().Align / 4,
	}
	for i := range p.arena {
		p.arena[i] = p.random.Uint32()
	}
	p.host = slices.Clone(p.arena)
	for range 3 {
		b, err := clmem.New[uint32](f.dev, length)
		f.check(err)
		p.buffers, p.models = append(p.buffers, b), append(p.models, make([]uint32, length))
	}
	for _, bounds := range [][2]int{{0, length / 2}, {length / 2, length}, {length / 4, length / 4 * 3}} {
		sub, err := p.buffers[0].Sub(bounds[0], bounds[1])
		f.check(err)
		p.buffers, p.models = append(p.buffers, sub), append(p.models, p.models[0][bounds[0]:bounds[1]])
	}
	return p
}

// view picks n elements, at a multiple of step, of the buffer at the index.
func (p *serialProgram) view(index, n, step int) (clmem.View[uint32], []uint32) {
	lo := p.random.IntN((len(p.models[index])-n)/step+1) * step
	return p.buffers[index].Slice(lo, lo+n), p.models[index][lo : lo+n]
}

func (p *serialProgram) next() flow.Command {
	index := p.random.IntN(len(p.buffers))
	other := 1 + p.random.IntN(2) // never part of the same allocation
	if other == index {
		other = 0
	}
	n := p.random.IntN(200)
	if p.random.IntN(3) == 0 {
		n = len(p.models[index]) - n
	}
	dst, model := p.view(index, n, 1)
	at, k := p.random.IntN(len(p.arena)-n), p.random.Uint32()

	switch p.random.IntN(6) {
	case 0:
		copy(model, p.host[at:at+n])
		return flow.Write(dst, p.arena[at:at+n])
	case 1:
		copy(p.host[at:at+n], model)
		return flow.Read(p.arena[at:at+n], dst)
	case 2:
		src, srcModel := p.view(other, n, 1)
		copy(model, srcModel)
		return flow.Copy(dst, src)
	case 3:
		copy(model, slices.Repeat([]uint32{k}, n))
		return flow.Fill(dst, k)
	case 4:
		scramble := func(_ context.Context, data []uint32) error {
			for i := range data {
				data[i] = data[i]*3 + k
			}
			return nil
		}
		p.check(scramble(p.ctx, model))
		return flow.MapFunc(dst, flow.ForUpdate, scramble)
	default:
		dst, model = p.view(index, size, p.step)
		src, srcModel := p.view(other, size, p.step)
		for i := range model {
			model[i] = srcModel[i] + k
		}
		return p.add(dst, src, k)
	}
}

func TestRandomProgramsEqualTheSerialModel(t *testing.T) {
	for name, option := range map[string]clmem.Option{
		"default": nil, "discrete": cltest.Discrete(), "serial": clmem.Serial(), "two jobs": clmem.MaxJobs(2),
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, option)
			for seed := range uint64(4) {
				p := newSerialProgram(f, seed)
				var jobs []*flow.Job
				for range 40 {
					cmds := make([]flow.Command, 1+p.random.IntN(5))
					for i := range cmds {
						cmds[i] = p.next()
					}
					jobs = append(jobs, f.start(cmds...))
				}
				for _, job := range jobs {
					f.check(f.wait(job))
				}
				p.compare(fmt.Sprint("seed ", seed))
			}
		})
	}
}

func (p *serialProgram) compare(label string) {
	if !slices.Equal(p.arena, p.host) {
		p.Fatalf("%s: host memory differs from the model", label)
	}
	for i, b := range p.buffers {
		got, err := flow.ReadAll(p.ctx, b)
		p.check(err)
		if !slices.Equal(got, p.models[i]) {
			p.Fatalf("%s: buffer %d differs from the model", label, i)
		}
		p.check(b.Close())
	}
}

func TestHostSlicesAreOrderedAcrossDevices(t *testing.T) {
	f, g := setUp(t), setUp(t)
	a, b := f.buffer("a", 0), g.buffer("b", 0)
	carrier := make([]uint32, size)
	for round := range 50 {
		there := []flow.Command{f.add(a, a, 1), flow.Read(carrier, a), flow.Write(b, carrier)}
		back := []flow.Command{g.add(b, b, 1), flow.Read(carrier, b), flow.Write(a, carrier)}
		if round%2 == 0 {
			f.start(append(there, back...)...)
			continue
		}
		for _, cmd := range append(there, back...) {
			f.start(cmd)
		}
	}
	f.holds(a, 100)
}

func TestOneCommandMayBeStartedFromManyGoroutines(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(8))
	a := f.buffer("a", 0)
	increment := flow.Group("", f.add(a, a, 1), f.add(a, a, 1))
	results := make(chan error)
	for range 8 {
		go func() {
			var err error
			for i := 0; i < 25 && err == nil; i++ {
				_, err = flow.Start(f.ctx, increment)
			}
			results <- err
		}()
	}
	for range 8 {
		f.check(receive(f, results))
	}
	f.holds(a, 8*25*2)
}

func TestRefusedStartChangesNothing(t *testing.T) {
	f := setUp(t)
	a, gone := f.buffer("a", 1), f.buffer("gone", 0)
	f.check(gone.Close())
	f.refuses(flow.Group("load", flow.Fill(a, 2), flow.Write(a, make([]uint32, 3))), clmem.ErrInvalid,
		"command 1 (load/write a)", "3", "64")
	f.refuses(flow.Group("", flow.Fill(a, 2), flow.Copy(a, gone)), clmem.ErrClosed, "gone")
	f.refuses(flow.Group("", flow.Fill(a, 2), nil), clmem.ErrInvalid, "nil")
	f.refuses((*flow.Graph)(nil), clmem.ErrInvalid, "nil")
	f.refuses(flow.Fill((*clmem.Buffer[uint32])(nil), 2), clmem.ErrInvalid, "nil")
	f.refuses(flow.Fill(clmem.View[uint32]{}, 2), clmem.ErrInvalid, "nil")
	f.refuses(flow.Read(repeat(0), nil), clmem.ErrInvalid, "nil")

	ctx, cancel := context.WithCancelCause(f.ctx)
	cancel(errBoom)
	_, err := flow.Start(ctx, flow.Fill(a, 2))
	f.fails(err, context.Canceled)
	f.fails(err, errBoom)
	f.holds(a, 1)
}

func TestEmptyCommandsSucceedAndWaitForNothing(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	m, _ := f.claim(a, flow.ForUpdate)
	none := a.Slice(5, 5)
	calls := 0
	f.run()
	f.run(
		flow.Group("nothing"), flow.Write(none, nil), flow.Read(nil, none), flow.Copy(none, none), flow.Fill(none, 7), flow.Recover(none),
		f.kernel("add").Over(0).With(a, a, 1),
		flow.MapFunc(none, flow.ForUpdate, func(_ context.Context, data []uint32) error {
			calls += 1 + len(data)
			return nil
		}),
	)
	if _, data := f.claim(none, flow.ForOverwrite); len(data) != 0 || calls != 1 {
		t.Errorf("got %d elements and %d calls, want 0 and 1", len(data), calls)
	}
	m.Unmap()
	f.holds(a, 1)
}

func TestFillCopiesItsPattern(t *testing.T) {
	f := setUp(t)
	a, pattern := f.buffer("a", 0), []uint32{4, 4, 4}
	fill := flow.Group("", flow.Fill(a.Slice(0, 63), pattern...), flow.Fill(a.Slice(63, 64), pattern[:1]...))
	clear(pattern)
	f.run(fill)
	f.holds(a, 4)
}

// The driver gets a long job a part at a time, and never an endless chain of events.
func TestLongJobAcrossQueuesCompletes(t *testing.T) {
	f := setUp(t, cltest.Discrete())
	const n, rounds = 32 << 10, 1200
	a, err := clmem.New[uint32](f.dev, n)
	f.check(err)
	data := make([]uint32, n)
	round := flow.Group("", flow.Write(a, data), f.add(a.Slice(0, 1), a.Slice(0, 1), 1), flow.Read(data, a))
	small := f.buffer("small", 0)
	fills := slices.Repeat([]flow.Command{flow.Fill(small, 9)}, 9000)
	f.run(append(slices.Repeat([]flow.Command{round}, rounds), fills...)...)
	f.allAre(data[:1], rounds)
	f.holds(small, 9)
}
