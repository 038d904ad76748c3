package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/clflow/clflow/flow"
)

func TestASequenceThatIsUsedTwiceIsComputedOnce(t *testing.T) {
	e := Range(1)
	for range 60 {
		e = Map(int64Type, e, "x + y", map[string]any{"y": e})
	}
	source, err := NewPlan(e, nil, nil).Source(Target{Doubles: true})
	if err != nil {
		t.Fatal(err)
	}
	if calls := strings.Count(source.Text, "= __code"); calls != 60 {
		t.Errorf("got %d calls", calls)
	}
}

// FuzzAnyComplaintIsExplained has the compiler complain at any place in the source of any code.
func FuzzAnyComplaintIsExplained(f *testing.F) {
	f.Add("min(x.a, n)", "enum { A, B };\n#define F(v) (v)", uint16(11))
	f.Add("if (x) return 1.5; // °\r\n", "T f(T v) { return v; }", uint16(12))
	f.Add("", "/* (", uint16(0))
	f.Add("int h[4] = {1, [2] = n}, *p = h + 1; for (int k = 0; k < 4; k++) p[k] /= x << n; return sizeof(h) ? *p : ~x % 3u;",
		"", uint16(0))
	f.Add("float2 z = (float2)(x, 1.5); z = cmul(z, 2) * .5; switch (n) { case 'a': z.x++; break; } return any(z > 0) && !fmax(z.y, M_PI);",
		"", uint16(0))
	f.Add("s v = {{1, 2}, 3}; return f(v.a) + F(x, 1e9) == (v == v) + vload2(x, v.a).y + convert_int4((uchar4)(n) >> 1)[x] + abs(-x);",
		"#if 1 && defined(A) || 2\n#define F(a, ...) clamp(a, 0, __VA_ARGS__)\n#endif\n"+
			"typedef struct { int a[2]; union { half b; char c[3]; }; } s;\nint f(const int a[]) { return a[1] + \"ab\"[1]; }", uint16(0))
	f.Fuzz(func(t *testing.T, code, helper string, line uint16) {
		source, err := NewPlan(Map(int64Type, Range(1), code, Helpers(helper), map[string]any{"n": uint8(1)}), nil, nil).
			Source(Target{Doubles: true})
		failures := []error{err}
		if err == nil {
			failures = nil
			for column := range 60 {
				failures = append(failures, source.Explain(fmt.Sprintf("input.cl:%d:%d: error: call to 'min' is ambiguous", line, column)))
			}
		}
		for _, err := range failures {
			if _, ok := errors.AsType[*flow.BuildError](err); !ok {
				t.Fatalf("got %v", err)
			}
		}
	})
}
