package stage_test

import (
	"bytes"
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestMistakesAreRefusedBeforeTheRun(t *testing.T) {
	dev := cltest.Open(t)
	input := strings.NewReader("some input")
	bytesOf := func(p *stage.Pipeline, opts ...stage.SourceOption) *stage.Stream[byte] {
		return stage.FromReader[byte](p, input, 4, opts...)
	}
	fill := func(context.Context, *stage.Chunk, []byte) (int, error) { return 0, io.EOF }
	table, err := clmem.New[byte](dev, 4)
	must(t, err)
	look := func(context.Context, *stage.Chunk, []byte) error { return nil }
	window := func(*stage.Chunk, int, clmem.View[byte], clmem.View[byte]) flow.Command { return nil }
	byValue := stage.CutBy(func(b byte) int64 { return int64(b) })
	for _, test := range []struct {
		want    string
		opts    []stage.Option
		declare func(p *stage.Pipeline)
	}{
		{"Depth(0)", []stage.Option{stage.Depth(0)}, nil},
		{"Depth(1000000000)", []stage.Option{stage.Depth(1e9)}, nil},
		{"device is nil", []stage.Option{stage.Also(nil)}, nil},
		{"given twice", []stage.Option{stage.Also(dev)}, nil},
		{"Delimiter and Overlap", nil, func(p *stage.Pipeline) { bytesOf(p, stage.Delimiter('\n'), stage.Overlap(1)) }},
		{"stream of bytes", nil, func(p *stage.Pipeline) { stage.FromReader[uint16](p, input, 4, stage.Delimiter(0)) }},
		{"Overlap(-1)", nil, func(p *stage.Pipeline) { bytesOf(p, stage.Overlap(-1)) }},
		{"Linger(-1s)", nil, func(p *stage.Pipeline) { bytesOf(p, stage.Linger(-time.Second)) }},
		{"0 elements", nil, func(p *stage.Pipeline) { stage.FromFunc(p, 0, fill, stage.Overlap(3)) }},
		{"-2 elements", nil, func(p *stage.Pipeline) { stage.NewStream[byte](p, -2) }},
		{"-1 elements", nil, func(p *stage.Pipeline) { stage.FromFunc(p, stage.AnyLength, fill) }},
		{"larger than", nil, func(p *stage.Pipeline) { stage.FromReader[uint64](p, input, 1<<62) }},
		{"no size", nil, func(p *stage.Pipeline) { stage.NewStream[struct{}](p, 1) }},
		{"FromReader: string has", nil, func(p *stage.Pipeline) { stage.FromReader[string](p, input, 4) }},
		{"Reader is nil", nil, func(p *stage.Pipeline) { stage.FromReader[byte](p, nil, 4) }},
		{"channel is nil", nil, func(p *stage.Pipeline) { stage.FromChan[byte](p, nil, 4) }},
		{"Writer is nil", nil, func(p *stage.Pipeline) { stage.ToWriter(bytesOf(p), nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { stage.FromFunc[byte](p, 4, nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { stage.ToFunc(bytesOf(p), nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { stage.Apply[byte, byte](bytesOf(p), "f", nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { p.Step("f", nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { p.AfterSinks(nil) }},
		{"not a stream of this", nil, func(p *stage.Pipeline) { bytesOf(p).Trim(stage.NewStream[uint32](stage.New(dev), 1)) }},
		{"New: option 2 is nil", []stage.Option{stage.Depth(1), nil}, nil},
		{"FromReader: option 1 is nil", nil, func(p *stage.Pipeline) { bytesOf(p, nil) }},
		{"look: option 1 is nil", nil, func(p *stage.Pipeline) { stage.Visit(bytesOf(p), "look", look, nil) }},
		{"look: Workers(0)", nil, func(p *stage.Pipeline) { stage.Visit(bytesOf(p), "look", look, stage.Workers(0)) }},
		{"look: it is given what is not a stream", nil, func(p *stage.Pipeline) {
			stage.Visit(bytesOf(p), "look", look, stage.Reads[byte](nil))
		}},
		{"source 3: Reads", nil, func(p *stage.Pipeline) { ramps(p, slices.Values([]int{1}), stage.Reads(bytesOf(p))) }},
		{"iterator", nil, func(p *stage.Pipeline) { ramps(p, nil) }},
		{"function is nil", []stage.Option{stage.OnError(nil)}, nil},
		{"function is nil", nil, func(p *stage.Pipeline) { stage.Visit(bytesOf(p), "look", nil) }},
		{"function is nil", nil, func(p *stage.Pipeline) { bytesOf(p, stage.CutBy[byte](nil)) }},
		{"at least 1", nil, func(p *stage.Pipeline) { stage.Windows(bytesOf(p), "w", stage.Window{Size: 1, Hop: 1}, window) }},
		{"below 2³¹", nil, func(p *stage.Pipeline) {
			stage.Windows(bytesOf(p), "w", stage.Window{Size: math.MaxInt, Hop: 1, Out: 1}, window)
		}},
		{"remove the Overlap", nil, func(p *stage.Pipeline) {
			stage.Windows(copied(bytesOf(p, stage.Overlap(1))), "w", stage.Window{Size: 1, Hop: 1, Out: 1}, window)
		}},
		{"takes uint32", nil, func(p *stage.Pipeline) { bytesOf(p, stage.CutBy(groupKey)) }},
		{"CutBy cannot be combined with Overlap", nil, func(p *stage.Pipeline) { bytesOf(p, byValue, stage.Overlap(1)) }},
		{"or Delimiter", nil, func(p *stage.Pipeline) { bytesOf(p, byValue, stage.Delimiter(1)) }},
		{"with FromFunc", nil, func(p *stage.Pipeline) { stage.FromFunc(p, 4, fill, byValue) }},
		{"CutBy cannot be combined with a second", nil, func(p *stage.Pipeline) { bytesOf(p, byValue) }},
		{"Serve cannot be combined with a second", nil, func(p *stage.Pipeline) { stage.Serve(p, 1, 0, copied[byte]) }},
		{"maxBatch is 1 and linger -1ns", nil, func(p *stage.Pipeline) { stage.Serve(p, 1, -1, copied[byte]) }},
		{"answers are not", nil, func(p *stage.Pipeline) {
			stage.Serve(p, 1, 0, func(*stage.Stream[byte]) *stage.Stream[byte] { return nil })
		}},
		{"Emit cannot be combined with Also", []stage.Option{stage.Also(cltest.Open(t))}, func(p *stage.Pipeline) {
			stage.Emit(p, "e", 1, func(*stage.Chunk, clmem.View[byte]) flow.Command { return nil })
		}},
		{"Map(x): source 2 has Overlap", nil, func(p *stage.Pipeline) { stage.Map[byte](bytesOf(p, stage.Overlap(1)), "x") }},
		{"Filter(x > y): the variable y is a region", nil, func(p *stage.Pipeline) {
			stage.Filter(bytesOf(p), "x > y", ops.Vars{"y": table})
		}},
		{"y is not a stream of this", nil, func(p *stage.Pipeline) {
			stage.Filter(bytesOf(p), "y", ops.Vars{"y": bytesOf(stage.New(dev))})
		}},
		{"Table t", []stage.Option{stage.Also(cltest.Open(t))}, func(p *stage.Pipeline) {
			stage.Map[byte](bytesOf(p), "t(x)", ops.Vars{"t": ops.Table(table)})
		}},
		{"given twice", nil, func(p *stage.Pipeline) { stage.Map[byte](bytesOf(p), "y", ops.Vars{"y": 1}, ops.Vars{"y": bytesOf(p)}) }},
		{"Filter(x), Map(x + i)", nil, func(p *stage.Pipeline) { stage.Map[byte](stage.Filter(bytesOf(p), "x"), "x + i") }},
		{"x + unknown", nil, func(p *stage.Pipeline) { stage.Map[byte](bytesOf(p), "x + unknown") }},
		{"trimmed twice", nil, func(p *stage.Pipeline) {
			s, n := bytesOf(p), stage.NewStream[uint32](p, 1)
			s.Trim(n)
			s.Trim(n)
		}},
	} {
		t.Run(test.want, func(t *testing.T) {
			p := stage.New(dev, test.opts...)
			batches := stage.ToChan(bytesOf(p))
			if test.declare != nil {
				test.declare(p)
			}
			_, err := run(t, p)
			wantError(t, err, clmem.ErrInvalid, test.want)
			equal(t, "unread bytes", int64(input.Len()), input.Size())
			equal(t, "batch", receive(t, batches), nil)
		})
	}
	_, err = run(t, stage.New(dev))
	wantError(t, err, clmem.ErrInvalid, "no source")
}

func TestAPipelineRunsOnce(t *testing.T) {
	p := stage.New(cltest.Open(t))
	in := stage.FromReader[byte](p, strings.NewReader("text"), 4)
	mustRun(t, p)
	_, err := run(t, p)
	wantError(t, err, clmem.ErrInvalid, "only once")
	defer func() {
		if recover() == nil {
			t.Error("a sink that can never run was accepted")
		}
	}()
	stage.ToWriter(in, new(bytes.Buffer))
}
