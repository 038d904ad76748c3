package flow_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

const elementSource = `
#define REVERSE(T) kernel void reverse_##T(global T *dst, global const T *src) { \
	dst[get_global_id(0)] = src[get_global_size(0) - 1 - get_global_id(0)]; }
typedef struct { int id; float mass; uchar tag[4]; } record;
REVERSE(char) REVERSE(uchar16) REVERSE(short2) REVERSE(ushort8) REVERSE(int4) REVERSE(uint)
REVERSE(long16) REVERSE(ulong) REVERSE(float2) REVERSE(record)

kernel void reverse_half(global half *dst, global const half *src) {
	vstore_half(vload_half(get_global_size(0) - 1 - get_global_id(0), src), get_global_id(0), dst);
}

typedef struct { float mass; float4 velocity; } particle;
kernel void momentum(global float3 *dst, global const particle *src) {
	size_t i = get_global_id(0);
	dst[i] = src[i].mass * src[i].velocity.xyz;
}`

// record12 is 12 bytes, a size that drivers cannot fill with.
type record12 struct {
	ID   int32
	Mass float32
	Tag  [4]uint8
}

// reverses sends elements through a kernel, which shows that Go and OpenCL agree on their size:
// in by a write and by a map, out by a read and by a map, in each allocation mode.
func reverses[T comparable](f *fixture, program *flow.Program, name string) {
	const n = 8
	rng := seeded(1)
	for _, mode := range allocModes {
		src, dst := newMirror(f, mode, noise[T](rng, n)), newMirror(f, mode, noise[T](rng, n))
		reverse := program.Kernel("reverse_"+name).Over(n).With(dst.Buffer, src.Buffer)
		want := [][]T{src.model, noise[T](rng, n), noise[T](rng, n)}
		got := [][]T{make([]T, n), make([]T, n), make([]T, n)}
		f.run(
			reverse, flow.Read(got[0], dst.Buffer),
			flow.Write(src.Buffer, want[1]), reverse, mapOut(got[1], dst.Buffer),
			mapIn(src.Buffer, flow.ForOverwrite, want[2]), reverse, flow.Read(got[2], dst.Buffer),
		)
		for i := range got {
			slices.Reverse(got[i])
			sameElements(f, fmt.Sprintf("%s, %s, pass %d", name, mode, i), got[i], want[i])
		}
	}
}

func TestKernelsAndTheHostAgreeOnEachElementType(t *testing.T) {
	f := setUp(t)
	program, err := flow.Build(f.dev, elementSource)
	f.check(err)
	reverses[int8](f, program, "char")
	reverses[[16]uint8](f, program, "uchar16")
	reverses[[2]int16](f, program, "short2")
	reverses[[8]uint16](f, program, "ushort8")
	reverses[[4]int32](f, program, "int4")
	reverses[uint32](f, program, "uint")
	reverses[[16]int64](f, program, "long16")
	reverses[uint64](f, program, "ulong")
	reverses[complex64](f, program, "float2")
	reverses[struct{ X, Y float32 }](f, program, "float2")
	reverses[uint16](f, program, "half")
	reverses[record12](f, program, "record")

	type particle struct {
		Mass     float32
		_        [3]float32
		Velocity [4]float32
	}
	particles, err := clmem.From(f.dev, []particle{{Mass: 2, Velocity: [4]float32{1, 2, 3}}, {Mass: 3, Velocity: [4]float32{4, 5, 6}}})
	f.check(err)
	momenta, err := clmem.New[[4]float32](f.dev, 2)
	f.check(err)
	f.run(program.Kernel("momentum").Over(2).With(momenta, particles))
	got := fetch(f, momenta)
	sameElements(f, "momenta", append(got[0][:3:3], got[1][:3]...), []float32{2, 4, 6, 12, 15, 18})
}

func TestEveryCommandTakesAnyOffset(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		const n = 101
		rng := seeded(2)
		var buffers []mirror[[3]uint8]
		for _, mode := range allocModes {
			buffers = append(buffers, newMirror(f, mode, noise[[3]uint8](rng, n)))
		}
		for i, a := range buffers {
			for j, b := range buffers {
				part := func(m mirror[[3]uint8]) mirrorPart[[3]uint8] { return m.randomSlice(rng, 1+rng.IntN(n)) }
				written, mapped, from, read, viewed := part(a), part(a), part(a), part(b), part(b)
				values, update := noise[[3]uint8](rng, written.Len()), noise[[3]uint8](rng, mapped.Len())
				mode := []flow.MapMode{flow.ForUpdate, flow.ForOverwrite}[j%2]
				written.set(values)
				mapped.set(update)
				cmds := []flow.Command{flow.Write(written.View, values), mapIn(mapped.View, mode, update)}
				if i != j {
					cmds = append(cmds, copyPart(b.randomSlice(rng, from.Len()), from))
				}
				gotRead, gotViewed := make([][3]uint8, read.Len()), make([][3]uint8, viewed.Len())
				f.run(append(cmds, flow.Read(gotRead, read.View), mapOut(gotViewed, viewed.View))...)

				what := fmt.Sprintf("%s to %s", allocModes[i], allocModes[j])
				sameElements(f, what+", read", gotRead, read.get())
				sameElements(f, what+", mapped", gotViewed, viewed.get())
				a.verify(f, what+", source")
				b.verify(f, what+", destination")
			}
		}
	})
}

func TestWholeCopiesCrossAllocationModes(t *testing.T) {
	f, rng := setUp(t), seeded(3)
	for _, from := range allocModes {
		src := newMirror(f, from, noise[uint32](rng, size))
		for _, to := range allocModes {
			dst := newMirror(f, to, noise[uint32](rng, size))
			f.run(flow.Copy(dst.Buffer, src.Buffer))
			sameElements(f, fmt.Sprintf("%s to %s", from, to), fetch(f, dst.Buffer), src.model)
		}
	}
}

func TestCopyWithinABufferMayTouchButNotOverlap(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "From", noise[uint32](seeded(4), size), clmem.Name("x"))
	f.run(copyPart(x.slice(0, 20), x.slice(20, 40)), copyPart(x.slice(30, 60), x.slice(0, 30)))
	f.refuses(flow.Copy(x.Slice(0, 20), x.Slice(19, 39)), clmem.ErrInvalid, "x[19:39]", "x[0:20]", "overlap")
	f.refuses(flow.Copy(x.Slice(19, 39), x.Slice(0, 20)), clmem.ErrInvalid, "overlap")
	f.refuses(flow.Copy(x.Buffer, x.Buffer), clmem.ErrInvalid, "overlap")
	x.verify(f, "x")
}

func TestSlicesOfSlicesCountFromTheirOwnStart(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "From", noise[uint32](seeded(5), size))
	sameElements(f, "inner", fetch(f, x.Slice(10, 50).Slice(5, 30).Slice(1, 4)), x.model[16:19])
}

// The messages are spelled out because they must be the same on every runtime.
func TestBadLinearBoundsGetTheSameErrorEverywhere(t *testing.T) {
	f := setUp(t)
	x, y, host := f.buffer("x", 1), f.buffer("y", 2), repeat(9)
	var missing *clmem.Buffer[uint32]
	for want, cmd := range map[string]flow.Command{
		"write x: invalid argument: the slice has 63 elements, but x has 64; use Slice for a part":         flow.Write(x, host[1:]),
		"read x[1:3]: invalid argument: the slice has 64 elements, but x[1:3] has 2; use Slice for a part": flow.Read(host, x.Slice(1, 3)),
		"copy y[0:3] to x: invalid argument: y[0:3] has 3 elements, but x has 64":                          flow.Copy(x, y.Slice(0, 3)),
		"write x: invalid argument: slice [1:65] is outside the 64 elements of x": flow.Write(x.Slice(1, 65),
			host),
		"read x: invalid argument: slice [-1:63] is outside the 64 elements of x": flow.Read(host,
			x.Slice(-1, 63)),
		"fill x: invalid argument: slice [5:4] is outside the 64 elements of x": flow.Fill(x.Slice(5, 4), 0),
		"fill x: invalid argument: slice [0:5] is outside the 4 elements of x[8:12]": flow.Fill(x.Slice(8, 12).
			Slice(0, 5), 0),
		"map x: invalid argument: slice [0:65] is outside the 64 elements of x": mapOut(host,
			x.Slice(0, 65).Slice(0, 1)),
		"recover x: invalid argument: slice [65:65] is outside the 64 elements of x": flow.Recover(x.Slice(65, 65)),
		"write: invalid argument: the buffer is nil":                                 flow.Write(missing, host),
		"read: invalid argument: the buffer is nil":                                  flow.Read(host, nil),
		"copy x: invalid argument: the buffer is nil": flow.Copy(x,
			clmem.View[uint32]{}),
	} {
		f.refuses(cmd, clmem.ErrInvalid, "flow: "+want)
	}
	f.refuses(flow.Fill(x.Slice(math.MaxInt/2, math.MaxInt), 0), clmem.ErrInvalid, "outside")
	_, err := flow.ReadAll(f.ctx, x.Slice(0, math.MaxInt))
	f.fails(err, clmem.ErrInvalid, "outside")
	f.holds(x, 1)
	f.allAre(host, 9)
}

func TestCloneIsAnIndependentBufferOfTheSameKind(t *testing.T) {
	f := setUp(t)
	grid := newGridMirror[record12](f, seeded(6), [3]int{5, 3, 2}, clmem.NoHostAccess(), clmem.KernelAccess(clmem.ReadOnly))
	clone, err := flow.Clone(f.ctx, grid.Buffer, clmem.Name("clone"))
	f.check(err)
	if want := "clone (5x3x2 flow_test.record12, 360 bytes, KernelAccess(ReadOnly), NoHostAccess)"; clone.String() != want {
		f.Errorf("the clone is %v, want %s", clone, want)
	}
	f.run(flow.Fill(grid.Buffer, record12{}))
	sameElements(f, "clone", fetchByCopy(f, clone), grid.model)

	for _, mode := range allocModes {
		x := newMirror(f, mode, noise[uint32](seeded(7), size))
		clone, err := flow.Clone(f.ctx, x.Buffer)
		f.check(err)
		sameElements(f, string(mode), fetch(f, clone), x.model)
	}
}

func TestFailedCloneLeavesNothingAllocated(t *testing.T) {
	f := setUp(t)
	x := f.buffer("x", 1)
	f.fails(f.try(failing(x)), errBoom)
	before := f.dev.Usage().Live
	_, err := flow.Clone(f.ctx, x)
	f.fails(err, flow.ErrSpoiled)
	if after := f.dev.Usage().Live; after != before {
		f.Errorf("%d bytes are live, want %d", after, before)
	}
	_, err = flow.Clone[uint32](f.ctx, nil)
	f.fails(err, clmem.ErrInvalid, "nil")
}

const gridSource = `
// Each work-group turns its tile around, by way of local memory.
kernel void turn_tiles(global uint *grid, int w, int h, local uint *tile) {
	size_t at = get_global_id(0) + w * (get_global_id(1) + h * get_global_id(2));
	size_t i = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
	size_t n = get_local_size(0) * get_local_size(1) * get_local_size(2);
	tile[i] = grid[at];
	barrier(CLK_LOCAL_MEM_FENCE);
	grid[at] = tile[n - 1 - i];
}`

func TestGridKernelsTakeOffsetsLocalSizesAndLocalMemory(t *testing.T) {
	f := setUp(t)
	program, err := flow.Build(f.dev, gridSource)
	f.check(err)
	for _, c := range []struct {
		rank                       int
		dims, offset, global, tile [3]int
	}{
		{2, [3]int{11, 7, 1}, [3]int{2, 1}, [3]int{8, 4, 1}, [3]int{4, 2, 1}},
		{3, [3]int{7, 6, 5}, [3]int{1, 2, 1}, [3]int{4, 3, 4}, [3]int{2, 3, 2}},
	} {
		grid := newGridMirror[uint32](f, seeded(8), c.dims)
		f.run(program.Kernel("turn_tiles").Over(c.global[:c.rank]...).Offset(c.offset[:c.rank]...).Local(c.tile[:c.rank]...).
			With(grid.Buffer, c.dims[0], c.dims[1], flow.Scratch[uint32](c.tile[0]*c.tile[1]*c.tile[2])))
		for z := 0; z < c.global[2]; z += c.tile[2] {
			for y := 0; y < c.global[1]; y += c.tile[1] {
				for x := 0; x < c.global[0]; x += c.tile[0] {
					tile := grid.rect([3]int{c.offset[0] + x, c.offset[1] + y, c.offset[2] + z}, c.tile)
					values := tile.get()
					slices.Reverse(values)
					tile.set(values)
				}
			}
		}
		grid.verify(f, fmt.Sprint(c.rank, " dimensions"))
	}
}

func TestWrappedSliceMustSuitTheKernelsVectorType(t *testing.T) {
	f := setUp(t)
	program, err := flow.Build(f.dev, elementSource)
	f.check(err)
	backing := vectorAligned(noise[int32](seeded(9), 33))
	want := slices.Clone(backing[1:])
	odd, err := clmem.Wrap(f.dev, backing[1:], clmem.Name("odd"))
	f.check(err)
	dst, err := clmem.Like(odd)
	f.check(err)
	f.refuses(program.Kernel("reverse_int4").Over(8).With(dst, odd), clmem.ErrInvalid, "odd", "16 bytes")
	sameElements(f, "odd", fetch(f, odd), want)

	// Scalars need no more than Go gives them.
	scalars := vectorAligned(append(repeat(1), 1))[1:]
	x, err := clmem.Wrap(f.dev, scalars)
	f.check(err)
	f.run(f.add(x, f.buffer("y", 5), 2))
	f.check(x.Close())
	receive(f, x.Released())
	f.allAre(scalars, 7)
}
