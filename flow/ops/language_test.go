package ops_test

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// sample has a field of each kind, and no float64, so that literals are floats where nothing else decides.
type sample struct {
	Big, Time, Least int64
	Huge             uint64
	Int, Minus, Most int32
	Uint             uint32
	Short            uint16
	Byte             uint8
	_                uint8
	Float, Half, NaN float32
	Src, Dst, Other  [16]byte
	Z, W             complex64
}

var theSample = sample{
	Big: 123456789, Time: 1_700_000_000_000_000_001, Least: math.MinInt64, Huge: 1 << 63, Int: 100, Minus: -7, Most: math.MaxInt32, Uint: 3,
	Short: 65535, Byte: 255, Float: 0.1, Half: -0.5, NaN: float32(math.NaN()),
	Src: [16]byte{15: 1}, Dst: [16]byte{15: 1}, Other: [16]byte{15: 2}, Z: 1 + 2i, W: 3 + 4i,
}

var sampleVars = ops.Vars{
	"minus": -1, "five": int32(5), "since": 123456788.5, "want": [16]byte{15: 1}, "w": [3]int32{10, 20, 30},
	"t0": 1700000000.0, "t1": 1700000060.0, "ten": uint(10),
}

const sampleHelpers = `
	#define SQUARE(v) ((v) * (v))
	#define ALIAS SQUARE
	#define JOIN(a, b) a##b
	#define RATE 0.95
	#if defined(RATE) && 2 > 1 && !defined NOTHING
	#define BRANCH 1
	#else
	#define BRANCH 2
	#endif
	#if defined(CL_VERSION_1_2) && CL_VERSION_1_2 == 120 && defined(NULL) && !(defined(NOTHING) && 100/NOTHING)
	#define NONE 0
	#endif
	constant uint TEN = 10, PRIME = 2654435761u;
	int two__parts(int a) { return a + 1; }
	__attribute__((overloadable)) int kind(int a) { return 1; }
	__attribute__((overloadable)) int kind(float a) { return 2; }
	int before(const int *p) { return p ? p[-1] + *(p - 2) : 0; }
	typedef struct { int a; int b[2]; long c; } mixed;
	constant int table[] = {1, 2, 3, 4};
	constant float third = 1.0/3;
	long sum(const int *p, int n) { long s = 0; for (int k = 0; k < n; k++) s += p[k]; return s; }
	void set(int *p) { *p = 7; }
	long lookUp(long k) { return later(k); }
	long later(long k) { return t(k) + t.len; }`

// evaluate returns what each body gives for theSample. They share one program, as compiling is slow.
func evaluate[T any](f *fixture, bodies []string) []T {
	f.Helper()
	var code strings.Builder
	for i, body := range bodies {
		if !strings.Contains(body, "return") {
			body = "return " + body + ";"
		}
		fmt.Fprintf(&code, "case %d: { %s }\nbreak;\n", i, body)
	}
	in := upload(f, generate(len(bodies), func(int) sample { return theSample }))
	table := ops.Vars{"t": ops.Table(upload(f, []int32{11, 22}).View)}
	return stored(f, len(bodies),
		ops.Map[T](ops.Of(in.View), "switch (i) {\n"+code.String()+"}\nreturn 0;", sampleVars, table, ops.Helpers(sampleHelpers)))
}

func checkCode[T any](f *fixture, cases map[string]T, same func(got, want T) bool) {
	f.Helper()
	var bodies []string
	for body := range cases {
		bodies = append(bodies, body)
	}
	slices.Sort(bodies) // so that a driver's cache finds the program again
	for i, got := range evaluate[T](f, bodies) {
		if want := cases[bodies[i]]; !same(got, want) {
			f.Errorf("%s is %v, want %v", bodies[i], got, want)
		}
	}
}

func identical[T comparable](got, want T) bool { return got == want }

func TestIntegersInCodeAreAsInGo(t *testing.T) {
	checkCode(setUp(t), map[string]int64{
		"x.Huge > minus": 1, "minus < x.Uint": 1, "x.Huge == minus": 0, "x.Uint > x.Minus": 1, "x.Minus < 3u": 1,
		"x.Uint - five": -2, "x.Uint * x.Minus": -21, "x.Int > 0 ? -1 : x.Uint": -1, "x.Uint - 5": 1<<32 - 2,
		"abs(x.Minus) - 9": -2, "-abs(x.Minus)": -7, "abs(x.Minus) - 9 < 0": 1, "(abs(x.Minus) - 11) / 2": -2,
		"1 << 40": 1 << 40, "1 << (x.Int - 60)": 1 << 40, "(1 << (x.Int - 60)) - 1": 1<<40 - 1, "x.Int << x.Int": 0, "x.Minus >> x.Int": -1,
		"1000000 * 1000000": 1e12, "0xFFFFFFFF + 1": 1 << 32, "x.Least & ~0x80000000": math.MinInt64, "1_000 + 0o17 + 010": 1023,
		"x.Most + 1 > x.Most": 0, "x.Most * 2 / 2": -1, "x.Short * x.Short": 65535 * 65535, "x.Byte + x.Byte": 510,
		"x.Least / minus": math.MinInt64, "x.Least % minus": 0, "x.Minus / 2": -3, "x.Minus % five": -2, "x.Huge % five": 3,
		`x.Byte == '\xff'`: 1, "'é'": 233, `'\0' + '\n'`: 10, "any(x.Int > 0) + all(x.Int > 0)": 2,
		"min(x.Uint, minus)": -1, "clamp(x.Byte, -5, 300)": 255, "add_sat(x.Byte, 10)": 255, "max(x.Huge, 1) >> 63": 1,
		"x.Time + 1e9": theSample.Time + 1e9, "x.Time > 1.7e18": 1, "x.Float == 0.1": 1, "(x.Byte + x.Byte) * 0.5": 255,
		"x.Half": 0, "x.NaN": 0, "x.Float * 1e30": math.MaxInt64, "(uchar)(x.Float * 3000)": 255, "(uint)(x.Half * 4)": 0,
		"t(x.Half)": 0, "t(x.NaN)": 0, "t(-x.Half)": 11, "lookUp(1)": 24,
		"x.Src == x.Dst": 1, "x.Src != x.Dst": 0, "x.Src == x.Other": 0, "x.Src == want": 1, "want != x.Other": 1, "want == want": 1,
		"x.Z == x.Z": 1, "x.Z != conj(x.Z)": 1, "all(x.Z == x.Z)": 1, "x.Z == conj(x.Z) ? 5 : 6": 6,
		"ALIAS(x.Int + 1) + JOIN(1, 2) + BRANCH": 10214, "sizeof table / sizeof table[0]": 4,
		"sum(w, 3) + sum(w + 1, 2) + table[x.Uint]": 114, "x.Int > 0 & x.Uint > 0": 1, "x.Byte << 8 | x.Byte": 65535,

		"int v; set(&v); return v;":                                                                7,
		"int h[4]; h[x.Uint]++; return h[0] + h[3];":                                               1,
		"mixed m; m.a = 1; return m.a + m.b[1] + m.c;":                                             1,
		"mixed m = {1, 2, 3, 4}, n = {b: {2, 3}, a: 1, c: 4}; return m == n;":                      1,
		"int k = 0, h[2] = {5, 6}; h[k++] /= five; return 10*h[0] + k;":                            11,
		"sample s = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}; return s.Float;":                          11,
		"int r = 0; switch (x.Uint) { case 2: case 3: r++; fallthrough; default: r++; } return r;": 2,
	}, identical)
}

func TestIntegersInCodeKeepTheirSignAndWidth(t *testing.T) {
	const hashed = 3 * 2654435761 % (1 << 32)
	const ofMinus = (1<<32 - 7) * 2654435761 % (1 << 32)
	checkCode(setUp(t), map[string]int64{
		"(x.Uint * 2654435761) >> 16": hashed >> 16, "x.Uint * 2654435761 % 1000": hashed % 1000,
		"x.Minus * 0x80000000": -7 << 31, "x.Int - UINT_MAX": 100 - math.MaxUint32,
		"(x.Minus * 0x9E3779B1) >> 16": ofMinus >> 16, "(x.Minus * PRIME) % 1000": ofMinus % 1000,
		"x.Byte | x.Byte << 8 | x.Byte << 16 | x.Byte << 24": math.MaxUint32, "(x.Byte << 24) > 0": 1, "x.Short << 16": 65535 << 16,
		"(x.Byte << 24) % 1000": 255 << 24 % 1000, "(x.Byte << 24) >> 24": -1, "(int)(x.Byte << 24)": -1 << 24,
		"abs(LONG_MIN + x.Minus + 7) > 5": 1, "(float)abs(LONG_MIN + x.Minus + 7) > 5": 1, "abs(-x.Time) / -x.Time": -1,
		"abs(abs(x.Minus) - 9)": 2, "(abs(x.Minus) - 9) >> 1": -1, "(abs(x.Minus) - 9) << 1": -4, "(x.Uint + x.Minus) >> 1": -2,
		"1 << (x.Int - 60) ? 1 : 0": 1, "(1 << (x.Int - 60)) >> 8": 1 << 32, "x.Minus - TEN < 0": 1, "x.Minus - ten < 0": 1,
		"(float)(ten - x.Int)": -90, "(float)(ten * x.Minus + 1)": -69, "(float)(x.Int > 0 ? -1 : ten)": -1, "abs(ten - x.Int)": 90,
		"x.Huge + minus > 0": 1, "x.Huge + five > 0": 1, "ten - x.Int == -90": 1, "((float2)(1, 1).xy * (abs(x.Minus) - 9)).x": -2,
		"clz(x.Short * x.Short)": 0, "(x.Short * x.Short) >> 1": 65535 * 65535 >> 1, "x.Short * x.Short / 3": 65535 * 65535 / 3,
		"x.Short * x.Short / 255 * x.Short": 65535 * 65535 / 255 * 65535, "((x.Short * x.Short) >> 16) * x.Short": 65534 * 65535,
		"(x.Uint * 1000000000 * five) % 1000": 15_000_000_000 % (1 << 32) % 1000, "(x.Uint * x.Minus) % 1000u": (1<<32 - 21) % 1000,
		"convert_int(x.Float * 1e30)": math.MaxInt32, "convert_uchar2((float2)(x.Half * 9, 300)).y": 255, "convert_uint_rte(x.Half * 9)": 0,
		"convert_int_rte(x.NaN)": 0, "convert_int4((float4)(x.NaN)).x": 0, "convert_long_rtn(x.NaN)": 0,
		"(long)x.Minus % 8": -7, "x.Minus % 8L": -7, "(long)x.Int < 300": 1, "3L < x.Minus": 0,
		"x.Byte + 1 < 300L": 1, "x.Short < 70000L": 1,
		"convert_long(x.Minus) < 3": 1, "convert_long2((int2)(x.Minus)).x < 3": 1, "long v = x.Minus; return v < 0;": 1,
		"isnan(max(x.NaN, 1.0)) + isnan(max(1.0, x.NaN)) + isnan(min(x.NaN, 1)) + isnan(min(1, x.NaN))": 4,
		"isinf(ldexp(x.Float, x.Huge))": 1, "x.Byte == \"\\xff\"[0]": 1, "(int)(0.29 * 100)": 29,
		"min(want, five).sf": 1,
	}, identical)
}

func TestLanesAreChosenByComparisons(t *testing.T) {
	checkCode(setUp(t), map[string]int64{
		"any(want != 0) + all(((int4)(x.Uint) & 1) != 0)": 2, "(((int2)(x.Uint, 2) & 1) != 0 ? 10 : 20).x": 10,
		"any((int2)(x.Minus, 1) < 0)":                                 1,
		"select((int2)(20), (int2)(10), ((int2)(x.Uint) & 1) != 0).y": 10, "select(20, 10, x.Uint)": 10, "all(want < five)": 1,
		"(all(want == want) ? want : (uchar16)(9)).s0": 0, "any(isnan((float4)(x.NaN)))": 1, "all((want > 0) | ~(want > 0))": 1,
		"any((want > 0).lo) + 2 * any((want > 0).hi)": 2, "select((int16)(1), (int16)(2), convert_int16(want > 0)).sf": 2,

		"char16 m = want > 0; return any(m) + all(m) + select(want, (uchar16)(7), as_uchar16(m)).sf;": 8,
		"if (((int4)(x.Uint) & 1) != 0) return 1; return 0;":                                          1,
	}, identical)
}

func TestStandardCIsAccepted(t *testing.T) {
	checkCode(setUp(t), map[string]int64{
		"NONE ? x.Int / NONE + 7 / NONE + w[3] : 1": 1, "NONE && w[NONE - 1]": 0, "if (NONE) return x.Int << 40; return 2;": 2,
		"two__parts(1)": 2, "kind(x.Byte) + 10 * kind(x.Float)": 21, "before(w + 2) + *(1 + w)": 50, "x.Int > 0 && BRANCH": 1,

		"int h = 0x811C9DC5; uint m = ~0; _Bool b = m; return (h < 0) + b;":                            2,
		"int s = 0; __attribute__((opencl_unroll_hint)) for (int k = 0; k < 3; k++) s += k; return s;": 3,
		"int k = 2; if (x.Int) goto end; { int j = 5; k = j; } end: return k;":                         2,
	}, identical)
}

func TestWholeLiteralsKeepAllDigits(t *testing.T) {
	const time int64 = 1_700_000_000_000_000_001
	cases := map[string]int64{
		"(x.Time - 2) / 1e9": 1_699_999_999, "(x.Time + 1e9) / 2 + 1": (time+1e9)/2 + 1, "(int)((x.Time - 2) / 1e9 / 10)": 169_999_999,
		"x.Time + 1.5 * 1e9": time + 1.5e9, "x.Int > 0 ? x.Time : 1e9": time, "max(x.Time, 1e9)": time, "clamp(x.Time, 0, 2e18)": time,
		"x.Time + 1e9 > x.Time + 999999999": 1, "x.Time - 2 >= x.Int * 17e15": 0, "x.Time / 1e9 > 1.7e9": 1, "1.7e9 == x.Time / 1e9": 0,
		"100 - x.Int / 8.0": 87, "x.Minus / 2.0 + 5": 1, "(x.Time - 2) / -1e9": -1_699_999_999, "abs(1e9 - x.Time)": time - 1e9,
		"max((x.Time - 2) / 1e9, 0)": 1_699_999_999, "x.Int ? (x.Time - 2) / 1e9 : 0": 1_699_999_999, "x.Time - 1.7e18 ? 5 : 6": 5,
		"x.Int / 8.0 > 12": 1, "t(x.Minus / 8.0)": 0, "(ulong)(x.Minus * 2.0)": 0, "(ulong)(x.Huge + 1e9 + 1) & 1": 1,
	}
	checkCode(setUp(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Doubles = false })), cases, identical)

	f := setUp(t)
	if f.dev.Info().Doubles {
		cases["x.Time * 1e9"], cases["x.Time * 1e9 > 0"], cases["x.Time * 1.0 * x.Time > 1e18"] = math.MaxInt64, 1, 1
		cases["x.Int / 8.0 * 2"], cases["x.Big / 1e9 * 1000.5"] = 25, 123
	}
	checkCode(f, cases, identical)
}

func TestWideIntegersMeetLiteralsAsDoubles(t *testing.T) {
	f := setUp(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Doubles = false }))
	for _, code := range []string{"x * 0.95", "x > since", "sqrt(x)", "i / 2.5", "(long)since"} {
		err := f.refuses(ops.Store(output[int64](f, 1).View, ops.Map[int64](ops.Range(1), code, sampleVars)), code, "(float)")
		if !errors.Is(err, clmem.ErrUnsupported) {
			t.Errorf("got error %v", err)
		}
	}
	checkCode(f, map[string]int64{"(float)x.Int * 0.25": 25, "x.Short * 0.5": 32767, "(int)2.5": 2, "x.Big + 1e9": 1123456789}, identical)
	checkCode(f, map[string]int64{"x.Half * (1 - 0.99999999) < 0": 1, "x.Half * (1e20 * 1e20 / 1e39)": -5,
		"x.Half * (t1 / t0) < 0": 1}, identical)

	f = setUp(t)
	if !f.dev.Info().Doubles {
		return
	}
	checkCode(f, map[string]int64{
		"x.Big * 0.95": 117283949, "RATE * x.Big": 117283949, "x.Big * (1 - 0.05)": 117283949, "x.Big * (x.Int ? 0.95 : 0.5)": 117283949,
		"x.Int * 0.29": 28, "(double)x.Big * 0.001 * 1000": 123456789, "x.Big > since": 1, "x.Big > since + 1": 0, "since": 123456788,
		"fmax(x.Big, 0.5)": 123456789, "x.Big * sqrt(4.0)": 246913578, "pow(x.Big, 1)": 123456789, "round(x.Big * M_PI)": 387850941,
		"long v = x.Big; v *= 0.95; return v;": 117283949, "double d = 0.1; return d == 0.1 && d != 0.1f;": 1,
		"sizeof(x.Float * 0.1) + sizeof(x.Float * since) + sizeof(x.Short * 0.1)": 12,
		"x.Big + x.Short / 1000.0": 123456854, "x.Big * (1 - (x.Byte - 250) / 100.0)": 117283949, "x.Big + (x.Int > 0) * 0.5": 123456789,
		"x.Big * pown(10.0, x.Uint)": 123456789000, "x.Big * sqrt(x.Byte - 253)": 174594265, "x.Short * 1001.0": 65535 * 1001,
		"x.Big * select(0.5, 0.95, x.Int > 0)": 117283949, "max(x.Int / 8.0, 0) > 12": 1,
		"x.Half * (t1 - t0)": -30, "(float)(t1 - t0)": 60, "x.Byte - 200 < t1 - t0": 1, "sizeof(x.Float * (t1 - t0) * (x.Byte / 2.5))": 4,
	}, identical)
}

func TestComplexNumbersInCode(t *testing.T) {
	z, w := complex128(theSample.Z), complex128(theSample.W)
	checkCode(setUp(t), map[string]complex64{
		"cmul(x.Z, x.W)": -5 + 10i, "cdiv(x.Z, x.W)": complex64(z / w), "cdiv(x.W * 1e30, x.Z.yx * 1e30)": complex64(w / (2 + 1i)),
		"cdiv(1, x.Z)": complex64(1 / z), "conj(x.Z)": 1 - 2i, "cexp(x.Z)": complex64(cmplx.Exp(z)),
		"(T)(cabs(x.W), carg(x.W))": complex(5, float32(cmplx.Phase(w))), "x.Z + x.W * 2 - x.Z / 2": 6.5 + 9i,
		"x.Int > 0 ? -x.Z : 0": -1 - 2i,
	}, func(got, want complex64) bool { return cmplx.Abs(complex128(got-want)) < 1e-5 })
}

func TestCodeThatWouldMisleadIsRefused(t *testing.T) {
	f := setUp(t)
	in := ops.Of(upload(f, []sample{{}}).View)
	helpers := ops.Helpers("int f(int n) { return n ? g(n - 1) : 0; }\nint g(int n) { return f(n); " +
		"}\nfloat first(float *p) { return p[0]; }\n" +
		"float2 square(float2 z) { return z * z; }")
	refuses := func(cmd flow.Command, words string) {
		t.Helper()
		if _, ok := errors.AsType[*flow.BuildError](f.refuses(cmd, words)); !ok {
			t.Errorf("the error with %q is no BuildError", words)
		}
	}
	for words, all := range map[string][]string{
		"add parentheses": {"x.Int & 1 == 0", "x.Int<<8 + 1", "x.Int + 1 << 8", "x.Int | 1 ^ 2",
			"x.Int & 1 << 2", "x.Int & 3 + 1", "0 < x.Int < 5"},
		"compare with ==": {"(x.Int = 3) ? 1 : 0", "if (x.Int = 3) return 1; return 0;", "x.Byte > 0 && (x.Int = 3)"},
		"uninitialized":   {"int s; s += x.Int; return s;", "int s; for (int k = 0; k < 3; k++) s += k; return s;", "float s; return s;"},
		"use cmul": {"square(x.Z).x", "float2 z = 0; z = z*z + x.Z; return z.x;", "((float2)x.Float).y",
			"(convert_double2(x.Z) * convert_double2(x.W)).x"},
		"use a wider type": {
			"uint u = -5; return u;", "int k = 3000000000; return k;", "char c = 200.0; return c;", "add_sat(x.Byte, -1)", "any(want > -1)",
			"min(want, 256).s0", "switch (x.Int) { case 4294967296: return 1; } return 0;",
		},
		"fraction":                   {"int k = 0.5; return k;", "pown(x.Float, 0.5)", "(long)(x.Time / 1e9 * 1e9)"},
		"result of this is not used": {"abs(x.Int); return x.Int;", "(x.Int + 1); return x.Int;"},
		"remove the semicolon":       {"if (x.Int > 0); return 1;"},
		"compare with each value":    {"x.Int == 1 || 2", "x.Int == 2 || 1", "x.Float == 1 || 2.5"},
		"takes '!' before":           {"!x.Int == 3", "!x.Int & 1"},
		"write +=":                   {"int s = 1; s =+ x.Int; return s;"},
		"passes the declaration": {
			"if (x.Int) goto end; int k = 2; end: return k;", "switch (x.Int) { case 0: int k = 2; return k; case 1: return k; } return 0;",
			"{ int k = 2; again: if (x.Int) return k; } goto again;",
		},
		"all(":                  {"(want == (uchar16)(x.Byte) ? want : (uchar16)(9)).s0", "want == want && x.Int > 0"},
		"choose the text in Go": {"#ifdef CL_VERSION_2_0\n#endif\n1", "#ifdef __opencl_c_images\n#endif\n1"},
		"v != 0, or v < 0": {
			"any(want)", "all((int4)(x.Int) & 1)", "any(x.Int)", "select(want, want, want).s0",
			"((int2)(x.Int) ? 1 : 2).x", "any(-(want > 0))",
			"char16 m = want > 0; m.s0 = 1; return any(m);", "any((want > 0) & 1)",
		},
		"package stage": {`x.Src == "abc"`, `len("abc")`, `x.Byte == "a"`, `"a"`},
		"use rotate":    {"x.Uint >> -x.Int"},
		"calls itself":  {"f(x.Int)"},
		"cmul": {"(x.Z * x.W).x", "(x.Z + 1).x", "(1 / x.Z).x", "exp(x.Z).x", "x.Z == 1",
			"float2 z = x.Z; z *= z; return z.x;"},
		"no order":         {"any(x.Z < x.W)"},
		"cannot hold":      {"x.Float * 1e300", "x.Float > 1e-60", "uchar b = 300; return b;", "add_sat(x.Byte, 256)"},
		"cast it with":     {"x.Huge == -1", "x.Int == 0xFFFFFFFF", "x.Int << 32"},
		"64 bits":          {"1 << 64", "99999999999999999999"},
		"thrown away":      {"x.Float * 0,5"},
		"runs on":          {"int r = 0; switch (x.Int) { case 1: r = 5; case 2: r = 6; } return r;"},
		"is not used":      {"x.Int + 1; return x.Int;"},
		"too many values":  {"int a[2] = {1, 2, 3}; return a[0];"},
		"division by zero": {"x.Int / 0", "x.Int % (2 - 2)"},
		"out of range":     {"w[3]", "x.Src[-1]", "want[16]"},
		"unsigned one":     {"x.Uint / -2"},
		"cannot compare":   {"x.Src == w", `x.Src == "abc"`},
		"position is i":    {"get_global_id(0)"},
		"index the array":  {"int *p = w; p++; return *p;"},
		"pointer types":    {"first(w)"},
		"unsequenced":      {"int k = x.Int; return k++ + k;"},
	} {
		for _, code := range all {
			refuses(ops.Store(output[float32](f, 1).View, ops.Map[float32](in, code, sampleVars, helpers)), words)
		}
	}
	refuses(ops.Store(output[complex64](f, 1).View, ops.Map[complex64](in, "3")), "cmul")
	refuses(ops.Store(output[complex64](f, 1).View, ops.Map[complex64](in, "x.Float")), "cmul")
	refuses(ops.Pack(output[sample](f, 1).View, output[uint32](f, 1).View, ops.Filter(in, "x.Int = 3")), "compare with ==")
	for _, v := range []float64{1e300, 1e-60} {
		code := "x.Float * v + (float)x.Big"
		_ = f.refuses(ops.Store(output[float32](f, 1).View, ops.Map[float32](in, code, ops.Vars{"v": v})), "a float cannot hold")
	}
}

func TestAVariableMayEndInPadding(t *testing.T) {
	type padded struct {
		Long int64
		Byte uint8
	}
	f := setUp(t)
	got := stored(f, 1, ops.Map[int64](ops.Range(1), "v.Long + v.Byte", ops.Vars{"v": padded{1, 2}}))
	if got[0] != 3 {
		t.Errorf("got %d", got[0])
	}
}

func TestKeysThatWouldWrapAroundAreFaults(t *testing.T) {
	f := setUp(t)
	in, dst := ops.Of(upload(f, []int64{1 << 32, -1, 5}).View), output[int64](f, 3)
	for _, cmd := range []flow.Command{ops.SortBy[int32](dst.View, in, "x"), ops.Top[uint64](dst.View, in, "x")} {
		err := flow.Run(f.ctx, flow.Recover(dst.View), cmd)
		if err == nil || !strings.Contains(err.Error(), "use a wider type") {
			t.Errorf("got error %v", err)
		}
	}
	f.run(flow.Recover(dst.View), ops.SortBy[int32](dst.View, in, "x / 4"))
	dst.holds([]int64{-1, 5, 1 << 32})
}

func TestKeysAreRoundedDown(t *testing.T) {
	onBothFamilies(t, func(f *fixture, _ bool) {
		keys := upload(f, []float32{-0.5, 0.5, 1.99, 2, float32(math.NaN()), 1e30, -1e30})
		bins := upload(f, make([]uint32, 2))
		f.run(ops.GroupBy(bins.View, ops.Of(keys.View), "x", "1", ops.Sum[uint32]()))
		bins.holds([]uint32{1, 1})
	})
}
