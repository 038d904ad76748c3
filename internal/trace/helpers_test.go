package trace_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

const us = time.Microsecond

// awkwardNames gives each name, and how a picture shows it.
var awkwardNames = []struct{ name, shown string }{
	{`say "hi"`, `say "hi"`},
	{`it's`, `it's`},
	{`ends in \`, `ends in \`},
	{`\N \G \E \l \n \"`, `\N \G \E \l \n \"`},
	{`<b>bold</b> ]]> <!--`, `<b>bold</b> ]]> <!--`},
	{`a & b &amp; &#65;`, `a & b &amp; &#65;`},
	{`"]; x -> y [label="`, `"]; x -> y [label="`},
	{`{a|b} 100%s %d`, `{a|b} 100%s %d`},
	{"Größe 尺寸 🙂", "Größe 尺寸 🙂"},
	{"a\nb\r\t\x00\x1b\x7f", `a\nb\r\t\x00\x1b\x7f`},
	{"bad \xff\xc3", `bad \xff\xc3`},
	{"\uffff \u202e \u0085", `\uffff \u202e \u0085`},
}

// pipeline is chunks passing through three queues, each waiting for the last.
func pipeline(chunks int) []trace.Span {
	var spans []trace.Span
	for chunk := range chunks {
		for i, lane := range []string{"upload", "compute", "download"} {
			start := time.Duration(chunk+i) * 100 * us
			s := trace.Span{
				ID: int64(len(spans) + 1), Name: fmt.Sprint(lane, " ", chunk), Device: "gpu", Lane: lane,
				Job: int64(chunk + 1), Start: start, End: start + time.Duration(100-30*i)*us, Bytes: 4096,
			}
			if i > 0 {
				s.WaitsFor = []int64{s.ID - 1}
			}
			spans = append(spans, s)
		}
	}
	return spans
}

// scattered is n spans in no order, which touch and overlap within their lanes.
// Each may wait for any other, or for one that is absent.
func scattered(seed uint64, n int) []trace.Span {
	random := rand.New(rand.NewPCG(seed, 0))
	spans := make([]trace.Span, n)
	for i := range spans {
		start := time.Duration(random.IntN(50)-5) * 1001
		spans[i] = trace.Span{
			ID: int64(i + 1), Name: fmt.Sprint("span ", i+1),
			Device: []string{"", "a", "b"}[random.IntN(3)], Lane: fmt.Sprint("lane ", random.IntN(2)),
			Start: start, End: start + time.Duration(1+random.IntN(8))*1001,
		}
		for range random.IntN(3) {
			if id := 1 + random.Int64N(int64(n+5)); id != spans[i].ID {
				spans[i].WaitsFor = append(spans[i].WaitsFor, id)
			}
		}
	}
	return spans
}

// piledUp is n spans of one lane that all overlap.
func piledUp(n int) []trace.Span {
	spans := make([]trace.Span, n)
	for i := range spans {
		spans[i] = trace.Span{ID: int64(i + 1), Name: "fn", Lane: "host", Start: time.Duration(i) * us, End: time.Duration(n+i) * us}
	}
	return spans
}

var errFull = errors.New("full")

type fullWriter struct{}

func (fullWriter) Write([]byte) (int, error) { return 0, errFull }
