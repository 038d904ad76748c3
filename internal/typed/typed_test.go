package typed_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/clflow/clflow/internal/typed"
)

// What translations compute is tested on devices, in package ops.

func TestAnyMixOfOperandsIsTranslatedOrRefused(t *testing.T) {
	type record struct {
		N    int32
		Tags [3]uint8
	}
	operands := strings.Fields(`x x.N x.Tags x.Tags[n] u n f z v v.xy t t(n) t.len 0 1 -1 70 0x80000000 1e9 1e19 2654435761
		(u+n) (n/1e3) (b<<31) (1<<n) 0.5 1.5f 1.0h 'a' "ab" M_PI
		true k b p *p &k h() (T){} (int[]){1,2} (float4)(1) (uchar4)(n) (double2)(1,f) (n>0) (v>0) (z==z) sizeof(x)`)
	forms := strings.Split(`# + #;# - #;# * #;# / #;# % #;# << #;# >> #;# & #;# | #;# ^ #;# < #;# == #;# != #;# && #;# || #;# ? # : #;`+
		`-#;~#;!#;*#;&#;#[#];#.x;#++;--#;`+
		`# = #;# += #;# /= #;# <<= #;#, #;(int)#;(float)#;(bool)#;(float2)(#, #);(char *)#;(void)#;`+
		`(T)#;(T){#, #};(int){#};sizeof #;vec_step #;t(#);g(#);`+
		`min(#, #);clamp(#, #, #);abs(#);abs_diff(#, #);sqrt(#);native_exp(#);pown(#, #);`+
		`select(#, #, #);mix(#, #, #);dot(#, #);isnan(#);ilogb(#);fract(#, #);`+
		`rotate(#, #);any(#);nan(#);upsample(#, #);shuffle(#, #);convert_int(#);as_long(#);vload2(#, #);vstore2(#, #, #);`+
		`cmul(#, #);cabs(#);printf(#)`, ";")
	rng := rand.New(rand.NewPCG(1, 2))
	var compose func(depth int) string
	compose = func(depth int) string {
		if depth == 0 {
			return operands[rng.IntN(len(operands))]
		}
		text := forms[rng.IntN(len(forms))]
		for strings.Contains(text, "#") {
			text = strings.Replace(text, "#", compose(rng.IntN(depth)), 1)
		}
		return "(" + text + ")"
	}
	const rounds = 20_000
	translated := 0
	for range rounds {
		piece := &typed.Piece{
			Text:   "int k = 1; bool b = n; int *p = &k; (void)" + compose(3) + "; return x;",
			Result: reflect.TypeFor[record](), T: reflect.TypeFor[record](),
			Helpers: []string{"void h(void) {} int g(const int *p) { return *p; }"},
			Params: []typed.Param{
				{Name: "x", Type: reflect.TypeFor[record]()}, {Name: "u", Type: reflect.TypeFor[uint64]()},
				{Name: "n", Type: reflect.TypeFor[int32]()},
				{Name: "f", Type: reflect.TypeFor[float64](), Adapts: true}, {Name: "z", Type: reflect.TypeFor[complex64]()},
				{Name: "v", Type: reflect.TypeFor[[4]int32]()},
				{Name: "t", Type: reflect.TypeFor[int16](), Table: "table", Read: func(_, index string) string {
					return "read(" + index + ")"
				}},
			},
		}
		func() {
			defer func() {
				if problem := recover(); problem != nil {
					t.Errorf("%s: %v", piece.Text, problem)
				}
			}()
			unit := typed.Unit{Doubles: rng.IntN(4) > 0, Spell: reflect.Type.String}
			if _, _, mistake := unit.Translate(piece); mistake == nil {
				translated++
			}
		}()
	}
	if translated < rounds/20 {
		t.Errorf("only %d of %d were translated", translated, rounds)
	}
}
