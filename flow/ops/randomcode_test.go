package ops_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
)

var seeds = flag.Uint64("seeds", 2, "how many programs of random code to check")

type operands struct {
	I, J int32
	U, V uint32
	L, M int64
	P, Q uint64
	F    float32
	B    uint8
}

// term is an expression that means the same as code and in Go, with what Go makes of it.
type term[T any] struct {
	code string
	eval func(operands) T
}

type integer interface {
	int32 | uint32 | int64 | uint64
}

type author struct {
	*rand.Rand
	doubles bool
}

func leaf[T integer](a author) term[T] {
	names := map[string][]string{
		"int32": {"I", "J"}, "uint32": {"U", "V"}, "int64": {"L", "M"}, "uint64": {"P", "Q"},
	}[fmt.Sprintf("%T", T(0))]
	name := names[a.IntN(2)]
	return term[T]{"x." + name, func(x operands) T {
		return map[string]T{"I": T(x.I), "J": T(x.J), "U": T(x.U), "V": T(x.V), "L": T(x.L), "M": T(x.M), "P": T(x.P), "Q": T(x.Q)}[name]
	}}
}

func cName[T integer]() string {
	return map[string]string{"int32": "int", "uint32": "uint", "int64": "long", "uint64": "ulong"}[fmt.Sprintf("%T", T(0))]
}

func converted[T, From integer](a author, depth int) term[T] {
	from := compose[From](a, depth)
	return term[T]{fmt.Sprintf("(%s)%s", cName[T](), from.code), func(x operands) T { return T(from.eval(x)) }}
}

func joined[T integer](format string, l, r term[T], op func(a, b T) T) term[T] {
	return term[T]{fmt.Sprintf(format, l.code, r.code), func(x operands) T { return op(l.eval(x), r.eval(x)) }}
}

// compared gives 1 if the first is less, whatever their signs.
func compared[T, Other integer](a author, l term[T], depth int) term[T] {
	r := compose[Other](a, depth)
	return term[T]{fmt.Sprintf("(%s)(%s < %s)", cName[T](), l.code, r.code), func(x operands) T {
		left, right := l.eval(x), r.eval(x)
		negative := func(is bool) int { return map[bool]int{true: -1}[is] }
		if cmp.Or(cmp.Compare(negative(left < 0), negative(right < 0)), cmp.Compare(uint64(left), uint64(right))) < 0 {
			return 1
		}
		return 0
	}}
}

func compose[T integer](a author, depth int) term[T] {
	if depth == 0 {
		return leaf[T](a)
	}
	l, r := compose[T](a, a.IntN(depth)), compose[T](a, depth-1)
	if a.IntN(4) == 0 {
		n := T(a.Int32N(1 << a.IntN(31)))
		if cName[T]() == "uint" && a.IntN(2) == 0 {
			n = T(a.Uint32())
		}
		r = term[T]{fmt.Sprint(n), func(operands) T { return n }}
	}
	switch a.IntN(21) {
	case 0:
		return joined("(%s + %s)", l, r, func(a, b T) T { return a + b })
	case 1:
		return joined("(%[2]s - %[1]s)", l, r, func(a, b T) T { return b - a })
	case 2:
		return joined("(%s * %s)", l, r, func(a, b T) T { return a * b })
	case 3:
		return joined("(%s / (%s | 1))", l, r, func(a, b T) T { return a / (b | 1) })
	case 4:
		return joined("(%s %% (%s | 1))", l, r, func(a, b T) T { return a % (b | 1) })
	case 5:
		return joined("(%s & %s)", l, r, func(a, b T) T { return a & b })
	case 6:
		return joined("(~%s ^ %s)", l, r, func(a, b T) T { return ^a ^ b })
	case 7:
		return joined("(%[1]s << ((%[2]s ^ %[1]s) & 127))", l, r, func(a, b T) T { return a << ((b ^ a) & 127) })
	case 8:
		return joined("(%[1]s >> ((%[2]s ^ %[1]s) & 127))", l, r, func(a, b T) T { return a >> ((b ^ a) & 127) })
	case 9:
		return joined("min(-%s, %s)", l, r, func(a, b T) T { return min(-a, b) })
	case 10:
		return joined("(%[1]s + 1 > %[2]s ? %[1]s : %[2]s)", l, r, func(a, b T) T { return map[bool]T{true: a, false: b}[a+1 > b] })
	case 11:
		return compared[T, int32](a, l, depth-1)
	case 12:
		return compared[T, uint64](a, l, depth-1)
	case 13:
		return converted[T, int32](a, depth-1)
	case 14:
		return converted[T, uint32](a, depth-1)
	case 15:
		return converted[T, int64](a, depth-1)
	case 16:
		if factor := a.Float64() * 0.9; a.doubles {
			return term[T]{fmt.Sprintf("(%s)(%s * %.20f)", cName[T](), l.code, factor), func(x operands) T {
				return T(float64(l.eval(x)) * factor)
			}}
		}
	case 17:
		return term[T]{fmt.Sprintf("(%s)(%s / 1e3)", cName[T](), l.code), func(x operands) T { return l.eval(x) / 1e3 }}
	case 18:
		return term[T]{fmt.Sprintf("(%s)max(%s, 1e9)", cName[T](), l.code), func(x operands) T { return max(l.eval(x), 1e9) }}
	case 19:
		return term[T]{fmt.Sprintf("(%s)(x.B << 24 | x.B)", cName[T]()), func(x operands) T { return T(x.B)<<24 | T(x.B) }}
	}
	factor := float32(a.IntN(1000)) / 10
	return term[T]{fmt.Sprintf("(%s)(x.F * %.1f + x.B)", cName[T](), factor), func(x operands) T {
		return T(float32(x.F*factor) + float32(x.B))
	}}
}

func TestRandomCodeAgreesWithGo(t *testing.T) {
	f := setUp(t)
	edges := []uint64{0, 1, 2, math.MaxUint64, 1 << 63, 1<<63 - 1, 1 << 31, 1<<31 - 1, 1<<32 - 1, 100}
	pick := func() uint64 {
		if f.rng.IntN(2) == 0 {
			return edges[f.rng.IntN(len(edges))]
		}
		return f.rng.Uint64() >> f.rng.IntN(64)
	}
	rows := generate(f.fewLengths()[2]*2, func(int) operands {
		return operands{
			int32(pick()), int32(pick()), uint32(pick()), uint32(pick()), int64(pick()), int64(pick()),
			pick(), pick(), f.rng.Float32() * 1000, uint8(pick()),
		}
	})
	type results struct{ Of [60]int64 }
	in := ops.Of(upload(f, rows).View)
	for seed := range *seeds {
		f.ctx = cltest.Context(t) //nolint:fatcontext // each seed compiles a program, so many would outlast one deadline
		a := author{rand.New(rand.NewPCG(seed, 7)), f.dev.Info().Doubles}
		code := "T r;\n"
		terms := generate(len(results{}.Of), func(k int) term[int64] {
			term := []func(author, int) term[int64]{
				converted[int64, int32], converted[int64, uint32], compose[int64], converted[int64, uint64],
			}[k%4](a, 3)
			code += fmt.Sprintf("r.Of[%d] = %s;\n", k, term.code)
			return term
		})
		for i, got := range stored(f, len(rows), ops.Map[results](in, code+"return r;")) {
			for k, term := range terms {
				if want := term.eval(rows[i]); got.Of[k] != want {
					t.Fatalf("seed %d: for %+v, %s is %d, want %d", seed, rows[i], term.code, got.Of[k], want)
				}
			}
		}
	}
}
