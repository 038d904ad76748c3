package stage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

// A link is one piece of a random pipeline, both as a declaration and as plain Go.
type link struct {
	name    string
	declare func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32]
	model   func(c modelChunk, in value) value

	fails func(c modelChunk, in value) bool // whether declare's fail is called; nil means always
	// ownOffsets is set if the output's offsets are the sums of its lengths, and not those of the input.
	ownOffsets bool
}

type modelChunk struct {
	seq, key      int64
	closing, last bool
}

// A value is a stream's part of a chunk.
type value struct {
	all    []uint32
	cutOff int // elements beyond the Trim count
	offset int64
}

func (v value) trimmed() []uint32 { return v.all[:len(v.all)-v.cutOff] }

func never(modelChunk, value) bool { return false }

// A chain makes the links of one pipeline.
type chain struct {
	*rand.Rand
	t       failer
	p       *stage.Pipeline
	devices []*clmem.Device
	kernels map[*clmem.Device]func(string) flow.Kernel // nil on simulated devices, which compile nothing
	buffers []*clmem.Buffer[uint32]

	lastTrimmed              *stage.Stream[uint32]
	closesGroups, closesLast bool
	holds                    bool // some link keeps input, so AfterSinks would be refused
}

func (ch *chain) draw() link {
	kinds := []func() link{ch.apply, ch.host, ch.visit, ch.windows, ch.trim, ch.deviceFailure, ch.sometimes}
	if ch.kernels != nil {
		kinds = append(kinds, ch.formulas, ch.formulas)
	}
	if len(ch.devices) == 1 {
		kinds = append(kinds, ch.running, ch.emit)
	}
	return kinds[ch.IntN(len(kinds))]()
}

func (ch *chain) kernel(c *stage.Chunk, name string) flow.Kernel { return ch.kernels[c.Device()](name) }

// inGo stands in for a kernel on a simulated device.
func inGo(dst, src clmem.Region[uint32], compute func(out, in []uint32)) flow.Command {
	out, in := make([]uint32, dst.Len()), make([]uint32, src.Len())
	kernel := func(context.Context) error { compute(out, in); return nil }
	return flow.Group("", flow.Read(in, src), flow.Func("kernel", kernel, flow.HostIn(in), flow.HostOut(out)), flow.Write(dst, out))
}

// addUp writes the running sums of in to out, going on from total.
func (ch *chain) addUp(c *stage.Chunk, in, out clmem.View[uint32], total *clmem.Buffer[uint32]) flow.Command {
	if ch.kernels != nil {
		return flow.Group("", flow.Copy(out, in), ch.kernel(c, "running").With(in.Len(), out, total))
	}
	data, sum := make([]uint32, in.Len()), make([]uint32, 1)
	return flow.Group("", flow.Read(data, in), flow.Read(sum, total), flow.Func("running", func(context.Context) error {
		copy(data, mapped(data, func(_ int, v uint32) uint32 { sum[0] += v; return sum[0] }))
		return nil
	}, data, sum), flow.Write(out, data), flow.Write(total, sum))
}

func (ch *chain) state() *clmem.Buffer[uint32] {
	total, err := clmem.New[uint32](ch.devices[0], 1)
	must(ch.t, err)
	ch.buffers = append(ch.buffers, total)
	return total
}

func panicOn(err error) {
	if err != nil {
		panic(err)
	}
}

func mapped(in []uint32, fn func(i int, v uint32) uint32) []uint32 {
	out := make([]uint32, len(in))
	for i, v := range in {
		out[i] = fn(i, v)
	}
	return out
}

// apply fails by a panic, or by a command that Start refuses.
func (ch *chain) apply() link {
	panics := ch.IntN(2) == 0
	affine := func(_ int, v uint32) uint32 { return v*3 + 1 }
	return link{
		name: "apply",
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			return stage.Apply(in, "apply", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				if err := fail(c); panics || in.Len() == 0 { // whose command may be left out
					panicOn(err)
				} else if err != nil {
					return flow.Fill(out.Slice(1, 0), 0)
				}
				if ch.kernels == nil {
					return inGo(out, in, func(out, in []uint32) { copy(out, mapped(in, affine)) })
				}
				return ch.kernel(c, "affine").With(in.Len(), in, out)
			})
		},
		model: func(_ modelChunk, in value) value { return value{all: mapped(in.all, affine)} },
	}
}

// sometimes gives no command for some chunks.
func (*chain) sometimes() link {
	return link{
		name: "sometimes", fails: never,
		declare: func(in *stage.Stream[uint32], _ func(*stage.Chunk) error) *stage.Stream[uint32] {
			return stage.Apply(in, "sometimes", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				if c.Seq()%3 == 1 {
					return nil
				}
				return flow.Copy(out, in)
			})
		},
		model: func(c modelChunk, in value) value {
			if c.seq%3 == 1 {
				return value{}
			}
			return value{all: in.all}
		},
	}
}

// formulas are a few runs of Maps and Filters, since each is a program to compile. The Apply keeps them from
// fusing with the next.
func (ch *chain) formulas() link {
	form, k := ch.IntN(3), ch.Uint32N(3)
	var position int64 // in a trimmed input
	trimmed := false
	return link{
		name: fmt.Sprint("formulas ", form), ownOffsets: true, fails: never,
		declare: func(in *stage.Stream[uint32], _ func(*stage.Chunk) error) *stage.Stream[uint32] {
			trimmed = in == ch.lastTrimmed
			out := stage.Map[uint32](in, "x + i")
			if form != 1 {
				out = stage.Map[uint32](out, "x*2 + y + k", ops.Vars{"y": in, "k": k})
			}
			if form != 0 {
				out = stage.Map[uint32](stage.Filter(out, "x % 3 != k", ops.Vars{"k": k}), "x + 1")
			}
			return copied(out)
		},
		model: func(_ modelChunk, in value) (out value) {
			if !trimmed {
				position = in.offset
			}
			for _, y := range in.trimmed() {
				x := y + uint32(position)
				if position++; form != 1 {
					x = x*2 + y + k
				}
				if form == 0 {
					out.all = append(out.all, x)
				} else if x%3 != k {
					out.all = append(out.all, x+1)
				}
			}
			return out
		},
	}
}

// deviceFailure spoils its output. The Visit ends the phase, so that no later step counts the chunk.
func (*chain) deviceFailure() link {
	return link{
		name: "device failure",
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			out := stage.Apply(in, "risky", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				if err := fail(c); err != nil && in.Len() > 0 {
					return flow.MapFunc(out, flow.ForOverwrite, func(context.Context, []uint32) error { return err })
				}
				return flow.Copy(out, in)
			})
			stage.Visit(out, "fence", func(context.Context, *stage.Chunk, []uint32) error { return nil })
			return out
		},
		model: func(_ modelChunk, in value) value { return value{all: in.all} },
		fails: func(_ modelChunk, in value) bool { return len(in.all) > 0 },
	}
}

func (ch *chain) host() link {
	workers, form := 1+ch.IntN(3), ch.IntN(3)
	work := func(in, dst []uint32) []uint32 {
		switch form {
		case 0:
			return in[len(in)/3:]
		case 1:
			dst = nil
		}
		for _, v := range in {
			dst = append(dst, slices.Repeat([]uint32{v + 7}, int(v>>1%3))...)
		}
		return dst
	}
	return link{
		name: "host", ownOffsets: true,
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			return stage.Host(in, "host", func(_ context.Context, c *stage.Chunk, in, dst []uint32) ([]uint32, error) {
				return work(in, dst), fail(c)
			}, stage.Workers(workers))
		},
		model: func(_ modelChunk, in value) value { return value{all: work(in.trimmed(), nil)} },
	}
}

// visit hands a sum to the next phase in a Var.
func (ch *chain) visit() link {
	workers := 1 + ch.IntN(3)
	sum := func(data []uint32) (sum uint32) {
		for _, v := range data {
			sum += v
		}
		return sum
	}
	return link{
		name: "visit",
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			var total stage.Var[uint32]
			stage.Visit(in, "visit", func(_ context.Context, c *stage.Chunk, data []uint32) error {
				*total.At(c) = sum(data)
				return fail(c)
			}, stage.Workers(workers))
			return stage.Apply(in, "mark", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				return flow.Group("", flow.Copy(out, in), flow.Fill(out.Slice(0, min(1, out.Len())), *total.At(c)))
			})
		},
		model: func(_ modelChunk, in value) value {
			out := slices.Clone(in.all)
			copy(out, []uint32{sum(in.trimmed())})
			return value{all: out}
		},
	}
}

func (ch *chain) windows() link {
	w := stage.Window{Size: 1 + ch.IntN(12), Hop: 1 + ch.IntN(6), Out: 1 + ch.IntN(2), Pad: ch.IntN(2) == 0}
	ch.closesLast, ch.holds = ch.closesLast || w.Pad, true
	var seen []uint32
	next := 0 // the start of the next window
	complete := func(c modelChunk, start, total int) bool {
		return start+w.Size <= total || w.Pad && c.last && start < total
	}
	results := func(window []uint32) []uint32 {
		var sum uint32
		for k, v := range window {
			sum += uint32(k+1) * v
		}
		return mapped(ramp(w.Out), func(_ int, k uint32) uint32 { return sum + k })
	}
	return link{
		name: "windows", ownOffsets: true,
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			return stage.Windows(in, "windows", w, func(c *stage.Chunk, n int, in, out clmem.View[uint32]) flow.Command {
				if panicOn(fail(c)); n < 1 || in.Len() != (n-1)*w.Hop+w.Size || out.Len() != n*w.Out {
					panic("wrong lengths")
				}
				if ch.kernels == nil {
					return inGo(out, in, func(out, in []uint32) {
						for j := range n {
							copy(out[j*w.Out:], results(in[j*w.Hop:][:w.Size]))
						}
					})
				}
				return ch.kernel(c, "windows").With(n, w.Size, w.Hop, w.Out, in, out)
			})
		},
		fails: func(c modelChunk, in value) bool { return complete(c, next, len(seen)+len(in.trimmed())) },
		model: func(c modelChunk, in value) (out value) {
			for seen = append(seen, in.trimmed()...); complete(c, next, len(seen)); next += w.Hop {
				out.all = append(out.all, results(seen[next:min(next+w.Size, len(seen))])...)
			}
			return out
		},
	}
}

func (ch *chain) trim() link {
	return link{
		name: "trim", ownOffsets: true,
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			out, count := stage.NewStream[uint32](ch.p, stage.AnyLength), stage.NewStream[uint32](ch.p, 1)
			ch.p.Step("trim", func(c *stage.Chunk) flow.Command {
				panicOn(fail(c))
				n := in.At(c).Len()
				return flow.Group("", flow.Copy(out.Resize(c, n), in.At(c)), flow.Fill(count.At(c), uint32(n-n/3)))
			})
			out.Trim(count)
			ch.lastTrimmed = out
			return out
		},
		model: func(_ modelChunk, in value) value { return value{all: in.all, cutOff: len(in.all) / 3} },
	}
}

func (ch *chain) running() link {
	total, sum := ch.state(), uint32(0)
	return link{
		name: "running sum",
		declare: func(in *stage.Stream[uint32], fail func(*stage.Chunk) error) *stage.Stream[uint32] {
			return stage.Apply(in, "running", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				panicOn(fail(c))
				return ch.addUp(c, in, out, total)
			})
		},
		model: func(_ modelChunk, in value) value {
			return value{all: mapped(in.all, func(_ int, v uint32) uint32 { sum += v; return sum })}
		},
	}
}

// emit gives each group's sum.
func (ch *chain) emit() link {
	total, sum := ch.state(), uint32(0)
	ch.closesGroups, ch.closesLast, ch.holds = true, true, true
	return link{
		name: "emit", ownOffsets: true, fails: never,
		declare: func(in *stage.Stream[uint32], _ func(*stage.Chunk) error) *stage.Stream[uint32] {
			stage.Apply(in, "add up", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				return ch.addUp(c, in, out, total)
			})
			return stage.Emit(ch.p, "emit", 2, func(c *stage.Chunk, out clmem.View[uint32]) flow.Command {
				return flow.Group("", flow.Copy(out.Slice(0, 1), total), flow.Fill(out.Slice(1, 2), uint32(c.Key())), flow.Fill(total, 0))
			})
		},
		model: func(c modelChunk, in value) (out value) {
			for _, v := range in.all {
				sum += v
			}
			if c.closing {
				out.all, sum = []uint32{sum, uint32(c.key)}, 0
			}
			return out
		},
	}
}
