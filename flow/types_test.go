package flow_test

import (
	"errors"
	"math"
	"strings"
	"structs"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

const typedefSource = `
typedef float real;
typedef const real input;
typedef uint word;
typedef uchar4 pixel;
typedef float4 point;
typedef float3 triple;
typedef half tiny;
typedef enum { RED, GREEN } colour;
typedef struct { float mass; float3 pos; } body;
struct pair { int a, b; };
typedef union { int i; float f; } either;
typedef struct { long x; int y; } padded;
typedef struct pair row[2];
typedef struct { float a; int b; } mixed;
typedef struct { int n; struct pair both[2]; } nest;
typedef void anything;
typedef bool flag;
#define SIDES ushort w, h
typedef struct {
	SIDES;
	colour tint;
#ifdef NEVER
	double lost;
#endif
	struct { int id; float weight; } parts[2];
	char name[4];
	union { int i; float f; };
} shape;

#define TAKES(T) kernel void T##s(global T *p) {} kernel void one_##T(global uint *out, T v) { out[0] = *(uint *)&v; }
TAKES(real) TAKES(word) TAKES(pixel) TAKES(point) TAKES(triple) TAKES(colour) TAKES(body) TAKES(either) TAKES(shape)
TAKES(mixed) TAKES(nest)
kernel void fours(global float (*p)[4]) {}
kernel void threes(global unsigned int (*p)[3]) {}
kernel void grids(global const struct pair p[][2][3]) {}
kernel void flags(global flag *p) {}
kernel void bools(global bool *p) {}
kernel void pairs(global struct pair *p) {}
kernel void inputs(constant input *p) {}
kernel void tinys(global tiny *p) {}
kernel void rows(global row *p) {}
kernel void untyped(global anything *p, global void *q) {}
kernel void scratch(local real *a, local body *b) {}
kernel void last(global long *out, padded p, int after) { out[0] = p.x; out[1] = p.y; out[2] = after; }

// What follows the kernels must not change how their types are read.
#define float int
#define word real`

type (
	goBody struct {
		Mass float32
		Pos  [3]float32
	}
	paddedBody struct {
		Mass float32
		_    [3]float32
		Pos  [4]float32
	}
	goPair  struct{ A, B int32 }
	twoPair struct {
		First goPair
		Rest  [2]goPair
	}
	goShape[Side, Weight any] struct {
		W, H  Side
		Tint  int32
		Parts [2]struct {
			ID     int32
			Weight Weight
		}
		Name [4]byte
		F    float32
	}
	goNest[Pair any] struct {
		N     int32
		Inner [2]Pair
	}
	labelled struct {
		X, Y, Z float32
		ID      int32
	}
)

func of[T any](f *fixture) *clmem.Buffer[T] { return zeros[T](f, "data", 16) }

func (f *fixture) answers(cmd flow.Command, says string) {
	f.Helper()
	switch err := f.try(cmd); {
	case says == "" && err != nil:
		f.Errorf("got %v, want no error", err)
	case says != "" && (!errors.Is(err, clmem.ErrInvalid) || !strings.Contains(err.Error(), says)):
		f.Errorf("got %v, want ErrInvalid with %q", err, says)
	}
}

func TestTypedefsAndStructsAreChecked(t *testing.T) {
	f := setUp(t)
	program := f.build(typedefSource)

	t.Run("pointers", func(t *testing.T) {
		for _, c := range []struct {
			kernel string
			buffer any
			says   string
		}{
			{"reals", of[float32](f), ""}, {"reals", of[complex64](f), ""}, {"reals", of[goBody](f), ""},
			{"reals", of[byte](f), "not uint8"},
			{"reals", of[float64](f),
				"real* (float) needs elements made of float32, not float64; to pass the bytes as they are, use clmem.Cast"},
			{"reals", of[int32](f), "not int32"}, {"reals", of[labelled](f), "labelled"}, {"inputs", of[int32](f), "not int32"},
			{"words", of[uint32](f), ""}, {"words", of[int32](f), "not int32"}, {"words", of[uint16](f), "not uint16"},
			{"pixels", of[[4]byte](f), ""}, {"pixels", of[uint32](f), "not uint32"}, {"pixels", of[[4]int8](f), "not [4]int8"},
			{"points", of[labelled](f), "labelled"}, {"triples", of[[4]float32](f), ""}, {"triples", of[[3]float32](f), "steps by four"},
			{"tinys", of[uint16](f), ""}, {"tinys", of[float32](f), "not float32"},
			{"colours", of[int32](f), ""}, {"colours", of[uint32](f), ""}, {"colours", of[int64](f), "not int64"},
			{"bools", of[byte](f), ""}, {"bools", of[int32](f), "not int32"}, {"flags", of[int8](f), ""},
			{"flags", of[uint32](f), "not uint32"},
			{"bodys", of[paddedBody](f), ""}, {"bodys", of[byte](f), ""}, {"bodys", of[float32](f), ""},
			{"bodys", of[[3]paddedBody](f), ""},
			{"bodys", of[goBody](f), "body* points to structs of 32 bytes, but flow_test.goBody has 16; declare it with flow.Struct"},
			{"bodys", of[int32](f), "only int32, and C has a float at byte 0"},
			{"bodys", of[[8]float32](f), ""}, {"bodys", of[[5]float32](f), "20 bytes"}, {"bodys", of[[4]float32](f), "16 bytes"},
			{"points", of[[3]float32](f), "cut across"}, {"points", of[struct{ X, Y, Z float32 }](f), "use [4]float32, or clmem.Cast"},
			{"points", of[[3][4]float32](f), ""}, {"points", of[complex64](f), ""}, {"triples", of[[4][3]float32](f), "cut across"},
			{"mixeds", of[[2]float32](f), "a int at byte 4"}, {"mixeds", of[int32](f), "a float at byte 0"}, {"mixeds", of[byte](f), ""},
			{"nests", of[goNest[goPair]](f), ""},
			{"nests", of[goNest[struct{ B, A int32 }]](f), "field Inner.B is at byte 4, and C's at 8"},
			{"rows", of[struct{ B, A int32 }](f), "field B"}, {"rows", of[[2]int32](f), ""},
			{"fours", of[float32](f), ""}, {"fours", of[[4]float32](f), ""}, {"fours", of[int32](f), "int32"},
			{"threes", of[[3]uint32](f), ""}, {"threes", of[int32](f), "only int32"},
			{"fours", of[[3]float32](f), "12 bytes"}, {"grids", of[goPair](f), ""}, {"grids", of[float32](f), "float32"},
			{"bodys", of[struct {
				Mass float32
				Pos  [7]float32
			}](f), "field Pos is at byte 4"},
			{"pairs", of[twoPair](f), ""}, {"pairs", of[goBody](f), "8 bytes"}, {"pairs", of[[3]goBody](f), "8 bytes"},
			{"pairs", of[struct{ B, A int32 }](f), "field B is at byte 0"}, {"pairs", of[struct{ Both int64 }](f), "where C has a int"},
			{"pairs", of[struct{ A, B uint32 }](f), "is a uint32"}, {"pairs", of[struct{ A, _ int32 }](f), ""},
			{"shapes", of[goShape[uint16, float32]](f), ""}, {"shapes", of[goShape[int16, float32]](f), "field W"},
			{"shapes", of[goShape[uint16, int32]](f), "field Parts.Weight"},
			{"eithers", of[float32](f), ""}, {"eithers", of[goPair](f), "4 bytes"},
			{"rows", of[goPair](f), ""}, {"rows", of[labelled](f), "field X"},
		} {
			// An empty launch is checked like any other, and spares the driver a compile for each kernel.
			f.with(t).answers(program.Kernel(c.kernel).Over(0).With(c.buffer), c.says)
		}
		f.with(t).answers(program.Kernel("untyped").Over(0).With(of[goBody](f), of[float64](f)), "")
	})

	t.Run("local memory", func(t *testing.T) {
		scratch := program.Kernel("scratch").Over(0)
		f.with(t).answers(scratch.With(flow.Scratch[float32](1), flow.Scratch[paddedBody](1)), "")
		f.with(t).answers(scratch.With(flow.Scratch[float64](1), flow.Scratch[byte](32)), "not float64")
		f.with(t).answers(scratch.With(flow.Scratch[float32](4), flow.Scratch[goBody](1)), "32 bytes")
	})

	t.Run("values", func(t *testing.T) {
		f, three, variable := f.with(t), math.Float32bits(3), 3
		out := zeros[uint32](f, "out", 1)
		for _, c := range []struct {
			kernel string
			value  any
			bits   uint32
			says   string
		}{
			{"real", int32(3), three, ""}, {"real", 3.0, three, ""}, {"real", flow.Ref(&variable), three, ""},
			{"real", [1]int32{3}, 0, "real (float) needs float32, not [1]int32"},
			{"word", float32(3), 3, ""}, {"word", 7, 7, ""}, {"word", int32(-1), 0, "cannot hold -1"},
			{"colour", -1, math.MaxUint32, ""}, {"word", -1, 0, "word (uint) cannot hold -1"},
			{"pixel", [4]byte{4, 3, 2, 1}, 0x01020304, ""}, {"pixel", uint32(1), 0, "needs [4]uint8"},
			{"pixel", [2]byte{}, 0, "not [2]uint8"},
			{"mixed", [2]float32{}, 0, "a int at byte 4"},
			{"triple", [3]float32{3}, three, ""}, {"triple", [4]int32{}, 0, "not [4]int32"},
			{"body", goBody{}, 0, "body has 32 bytes, but flow_test.goBody has 16; declare it with flow.Struct"},
			{"body", paddedBody{Mass: 3}, three, ""}, {"body", [8]float32{3}, three, ""}, {"body", [2]labelled{}, 0, "does not match"},
		} {
			if f.answers(program.Kernel("one_"+c.kernel).Over(1).With(out, c.value), c.says); c.says == "" {
				f.holds(out, c.bits)
			}
		}
	})

	t.Run("padding at the end", func(t *testing.T) {
		f := f.with(t)
		out, value := zeros[[3]int64](f, "out", 1), struct {
			X int64
			Y int32
		}{1 << 40, -2}
		for _, arg := range []any{value, flow.Ref(&value)} {
			f.run(flow.Fill(out, [3]int64{}), program.Kernel("last").Over(1).With(out, arg, 3))
			if got, want := contentsOf(f, out)[0], [3]int64{1 << 40, -2, 3}; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

// with returns the fixture for a subtest.
func (f *fixture) with(t *testing.T) *fixture {
	return &fixture{T: t, ctx: f.ctx, dev: f.dev, program: f.program}
}

func TestBuildCompilesAgainOnlyToMeasureTypes(t *testing.T) {
	var builds atomic.Int32
	f := setUp(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if name == "clBuildProgram" {
				builds.Add(1)
			}
			return call()
		})
	}))
	for text, want := range map[string]int32{
		source: 1, "typedef struct { int a; } s; typedef int n; kernel void k(global s *a, n b) {}": 2,
		"typedef float real; kernel void k(global float4 *a, global void *b) { real x = 1; a[0] = x; }": 1,
		"kernel void k(global pair *a, pair b) { a[0] = b; }":                                           1,
	} {
		builds.Store(0)
		var declared flow.BuildOption
		if strings.Contains(text, "pair b") {
			declared = flow.Struct[goPair]("pair")
		}
		if f.build(text, declared); builds.Load() != want {
			t.Errorf("%d compiles, want %d, for %s", builds.Load(), want, text)
		}
	}
}

func TestTypesWithoutASizeLeaveOthersChecked(t *testing.T) {
	f := setUp(t)
	program := f.build(`typedef const struct hidden opaque; typedef int n; typedef sampler_t filter;
		kernel void k(global opaque *a, global n *b) {}
		#ifdef __IMAGE_SUPPORT__
		kernel void other(filter f) {}
		#endif`)
	f.answers(program.Kernel("k").Over(0).With(of[goBody](f), of[int32](f)), "")
	f.answers(program.Kernel("k").Over(0).With(of[goBody](f), of[float32](f)), "not float32")
}

func TestTypesThatCannotBeMeasuredAreRefused(t *testing.T) {
	f := setUp(t)
	program := f.build("typedef int n; kernel void k(global n *b) {} kernel void clflow_probe_of_types() {}")
	f.answers(program.Kernel("k").Over(0).With(of[float32](f)), "could not be measured")
}

func TestAWrappedSliceMustBeAlignedForItsStruct(t *testing.T) {
	f := setUp(t)
	k := f.build("typedef struct { float4 v; } s; kernel void k(global s *p) { p->v *= 2; }").Kernel("k").Over(1)
	type vector struct{ V [4]float32 }
	floats := make([]float32, 64) // a block of 256 bytes is aligned to its size
	for skip, says := range map[int]string{16: "", 1: "needs an alignment of 16 bytes"} {
		wrapped, err := clmem.Wrap(f.dev, unsafe.Slice((*vector)(unsafe.Pointer(&floats[skip])), 1))
		f.check(err)
		f.answers(k.With(wrapped), says)
	}
}

type (
	inner struct {
		Wide   int64
		Narrow int8
	}
	outer struct {
		_      structs.HostLayout
		First  uint8
		Z      complex64 // at 4, where C would not put a float2
		Inner  inner
		After  int16
		_      [5]byte
		Grid   [2][3]float32
		Waves  [2]complex64
		Inners [2]inner
		Größe  uint16
		local  int32
		NAN    uint8
	}
)

func TestStructGivesKernelsGosLayout(t *testing.T) {
	f := setUp(t)
	program := f.build(`
		inner twice(inner i) { return (inner){.Wide = 2*i.Wide, .Narrow = 2*i.Narrow}; }
		kernel void k(global outer *out, global const outer *in, outer by, global uint *size) {
			outer o = in[get_global_id(0)];
			o.First += by.First; o.Z = o.Z.yx + by.Z; o.Inner = twice(o.Inner); o.After += by.After;
			o.Grid[1][2] += by.Grid[0][1]; o.Waves[1].y += by.Waves[1].x; o.Inners[1] = twice(by.Inners[1]);
			o.Größe += by.Größe; o.local_ += by.local_; o.NAN_ += by.NAN_;
			out[get_global_id(0)] = o;
			if (get_global_id(0) == 0) *size = sizeof(outer);
		}`, flow.Struct[outer]("outer"), flow.Struct[inner]("inner"), flow.Define("Waves", "Waves"))
	value := outer{
		First: 1, Z: 2 + 3i, Inner: inner{4 << 32, 5}, After: 6, Grid: [2][3]float32{{7, 8, 9}, {10, 11, 12}},
		Waves: [2]complex64{13 + 14i, 15 + 16i}, Inners: [2]inner{{17, 18}, {19, 20}}, Größe: 21, local: 22, NAN: 23,
	}
	want := outer{
		First: 2, Z: 5 + 5i, Inner: inner{8 << 32, 10}, After: 12, Grid: [2][3]float32{{7, 8, 9}, {10, 11, 20}},
		Waves: [2]complex64{13 + 14i, 15 + 31i}, Inners: [2]inner{{17, 18}, {38, 40}}, Größe: 42, local: 44, NAN: 46,
	}
	in, err := clmem.From(f.dev, []outer{value, value, value})
	f.check(err)
	out, size := zeros[outer](f, "out", 3), zeros[uint32](f, "size", 1)
	f.run(program.Kernel("k").Over(3).With(out, in, value, size))
	f.holds(size, uint32(unsafe.Sizeof(value)))
	for i, got := range contentsOf(f, out) {
		if got != want {
			t.Errorf("element %d is %+v, want %+v", i, got, want)
		}
	}
	f.answers(program.Kernel("k").Over(3).With(of[inner](f), in, value, size), "but flow_test.inner has 16")
	f.answers(program.Kernel("k").Over(3).With(of[struct{ All [unsafe.Sizeof(value)]int8 }](f), in, value, size), "does not match")
}

func TestStructRefusesWhatCannotBeDeclared(t *testing.T) {
	f := setUp(t)
	for says, option := range map[string]flow.BuildOption{
		"not an identifier": flow.Struct[goPair]("a;b"), "reserved": flow.Struct[goPair]("half"),
		"field N uses int": flow.Struct[struct{ N int }]("a"), "names both": flow.Struct[goBody]("pair"),
	} {
		_, err := flow.Build(f.dev, source, flow.Struct[goPair]("pair"), option)
		f.fails(err, clmem.ErrInvalid, says)
	}
}
