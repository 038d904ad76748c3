package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/clflow/clflow/flow"
)

func TestOnlyDoublesBecomeFloats(t *testing.T) {
	const code = `1.8 .5 2. 1e-3 1.5E+3 0x1.8p1 M_PI M_1_PI | 1 0xe 0x1e+1 1.8f 1.0h x1.y M_PI_F M_MINE "1.8" '.'`
	const want = `1.8f .5f 2.f 1e-3f 1.5E+3f 0x1.8p1f M_PI_F M_1_PI_F | 1 0xe 0x1e+1 1.8f 1.0h x1 . y M_PI_F M_MINE "1.8" '.'`
	ts, mistake := scan(code)
	if got := strings.Join(new(scope).rewrite(ts), " "); mistake != nil || got != want {
		t.Errorf("got  %s (%v)\nwant %s", got, mistake, want)
	}
}

func TestASequenceThatIsUsedTwiceIsComputedOnce(t *testing.T) {
	e := Range(1)
	for range 60 {
		e = Map(int64Type, e, "x + y", map[string]any{"y": e})
	}
	source, err := NewPlan(e, nil, nil).Source()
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
	f.Fuzz(func(t *testing.T, code, helper string, line uint16) {
		source, err := NewPlan(Map(int64Type, Range(1), code, Helpers(helper), map[string]any{"n": uint8(1)}), nil, nil).Source()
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
