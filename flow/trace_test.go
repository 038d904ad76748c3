package flow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestTraceHasASpanForEachCommandWithItsWaits(t *testing.T) {
	f := setUp(t, clmem.Profile(), cltest.Discrete())
	x, y := f.buffer("x", 0), f.buffer("y", 0)
	f.run(flow.Fill(x, 1)) // not traced
	var trace flow.Trace
	f.ctx = flow.WithTrace(f.ctx, &trace)
	add := f.add(y, x, 1)
	end := flow.BeginSpan(f.ctx, "main", "everything")
	f.run(flow.Write(x, repeat(1)), add)
	f.fails(f.try(failing(y), flow.Read(repeat(0), y)), errBoom)
	end()

	spans := trace.Spans()
	byID := map[int64]flow.Span{}
	var lines []string
	for _, span := range spans {
		byID[span.ID] = span
		line := []string{span.Name}
		for _, id := range span.WaitsFor {
			earlier := byID[id]
			line = append(line, "<", earlier.Name)
			onOneClock := span.Device == earlier.Device && !span.Estimated
			if onOneClock && span.Start < earlier.End && !strings.Contains(f.dev.Info().Version, "remote") {
				t.Errorf("%+v starts before the end of %+v", span, earlier)
			}
		}
		if span.Err != "" {
			line = append(line, "!")
		}
		if lines = append(lines, strings.Join(line, " ")); span.Start < 0 || span.End < span.Start || span.Lane == "" {
			t.Errorf("bad span %+v", span)
		}
	}
	want := []string{"everything", "write x", "add < write x", "map y < add", "map y < map y !", "unmap y < map y !", "read y < unmap y !"}
	if !slices.Equal(lines, want) {
		t.Fatalf("got %q, want %q", lines, want)
	}
	hasClock := f.dev.Info().Platform != "rusticl" || !strings.HasPrefix(f.dev.Info().Driver, "22.")
	if write := spans[1]; write.Bytes != 4*size || write.Job != spans[2].Job || write.Job == spans[3].Job || write.Estimated == hasClock {
		t.Errorf("bad span %+v", write)
	}

	var asJSON, asSVG strings.Builder
	f.check(trace.WriteJSON(&asJSON))
	f.check(trace.WriteSVG(&asSVG))
	f.mentions(asJSON.String(), "unmap y", "host functions")
	f.mentions(asSVG.String(), "<svg", "compute")
}

func TestTraceWithoutProfileIsEstimated(t *testing.T) {
	f := setUp(t)
	var trace flow.Trace
	f.check(flow.Run(flow.WithTrace(f.ctx, &trace), flow.Fill(f.buffer("a", 0), 1)))
	if spans := trace.Spans(); len(spans) != 1 || !spans[0].Estimated {
		t.Errorf("got %+v, want one estimated span", spans)
	}
}

func TestHeldMappingKeepsNoLaneBusy(t *testing.T) {
	f := setUp(t)
	var trace flow.Trace
	ctx := flow.WithTrace(f.ctx, &trace)
	x := f.buffer("x", 0)
	mapping := <-flow.Map(ctx, x, flow.ForUpdate)
	_, err := mapping.Claim()
	f.check(err)
	end := flow.BeginSpan(ctx, "holder", "use")
	time.Sleep(time.Millisecond)
	end()
	mapping.Unmap()
	f.run(flow.Fill(x, 1))

	lanes := trace.Lanes()
	if len(lanes) < 2 || lanes[1].Name != "holder" || lanes[1].Busy == 0 || lanes[1].Hidden != 0 || lanes[1].Estimated {
		t.Errorf("got %+v, want a queue and then the holder, with nothing hidden", lanes)
	}
}

func ExampleTrace_Lanes() {
	var trace flow.Trace
	ctx := flow.WithTrace(context.Background(), &trace) // for Pipeline.Run or flow.Run, too

	endDecoding := flow.BeginSpan(ctx, "decoder", "frame 1")
	time.Sleep(20 * time.Millisecond)
	endSaving := flow.BeginSpan(ctx, "disk", "frame 0")
	time.Sleep(20 * time.Millisecond)
	endSaving()
	endDecoding()

	for _, lane := range trace.Lanes() {
		fmt.Printf("%s: wholly hidden: %t\n", lane.Name, lane.Hidden == lane.Busy)
	}
	// Output:
	// decoder: wholly hidden: false
	// disk: wholly hidden: true
}

// The two reads of x are ordered only through a command of another trace, so in this one neither implies the other.
func TestNoSpanStartsBeforeThoseThatItWaitsForHaveEnded(t *testing.T) {
	f := setUp(t, cltest.Discrete())
	const n = 1 << 18 // so that each kind of command has its own queue
	x, host := zeros[uint32](f, "x", n), make([]uint32, n)
	var trace flow.Trace
	f.check(flow.Run(flow.WithTrace(f.ctx, &trace), flow.Write(x, host), f.add(x, x, 1), flow.Read(host, x), flow.Fill(x, 0)))
	ends := map[int64]time.Duration{}
	for _, span := range trace.Spans() {
		for _, id := range span.WaitsFor {
			if span.Start < ends[id] {
				t.Errorf("%s starts at %v, and waits for a span that ends at %v", span.Name, span.Start, ends[id])
			}
		}
		ends[span.ID] = span.End
	}
}

func TestTraceKeepsAWaitThatOnlyAnotherTraceImplies(t *testing.T) {
	f := setUp(t)
	x, y, z := f.buffer("x", 0), f.buffer("y", 0), f.buffer("z", 0)
	var trace, other flow.Trace
	ctx := flow.WithTrace(f.ctx, &trace)
	f.check(flow.Run(ctx, flow.Copy(y, x)))
	f.check(flow.Run(flow.WithTrace(f.ctx, &other), flow.Copy(z, y)))
	f.check(flow.Run(ctx, flow.Copy(z, x), flow.Fill(x, 1)))
	spans := trace.Spans()
	sameElements(f, "the waits of the Fill", spans[2].WaitsFor, []int64{spans[0].ID, spans[1].ID})
}

// The file is read while all is still open, which is how an exit at that point would leave it.
func TestEnvironmentTracesAProgramThatNeverCleansUp(t *testing.T) {
	inChildProcess(t, func() {
		f := setUp(t)
		a := f.buffer(`"a"`, 0)
		f.run(flow.Fill(a, 1), flow.MapFunc(a, flow.ForRead, func(context.Context, []uint32) error { return nil }))

		text, err := os.ReadFile(os.Getenv("CLFLOW_TRACE"))
		if err != nil || !json.Valid(text) || !strings.Contains(string(text), `unmap \"a\"`) {
			t.Fatalf("got error %v and the trace:\n%s", err, text)
		}
	}, "CLFLOW_TRACE="+filepath.Join(t.TempDir(), "trace.json"))
}

func TestUnwritableTraceFileFailsOpen(t *testing.T) {
	inChildProcess(t, func() {
		_, err := clmem.Open()
		(&fixture{T: t}).fails(err, os.ErrNotExist, "CLFLOW_TRACE")
	}, "CLFLOW_TRACE="+filepath.Join(t.TempDir(), "missing", "trace.json"))
}
