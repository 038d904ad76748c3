package stage

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

// planOf plans a pipeline that has no device.
func planOf(declare func(p *Pipeline, source func() *Stream[uint32])) (*plan, error) {
	p := new(Pipeline)
	declare(p, func() *Stream[uint32] { return FromChan(p, make(chan []uint32), 4) })
	planned := &plan{declarations: p.declarations, pipeline: p}
	planned.formCrews()
	planned.fuse()
	planned.layOut()
	return planned, p.mistake
}

func apply(in *Stream[uint32], name string) *Stream[uint32] {
	return Apply(in, name, func(*Chunk, clmem.View[uint32], clmem.View[uint32]) flow.Command { return nil })
}

func TestAPhaseEndsWhereTheHostNeedsALength(t *testing.T) {
	step := func(*Chunk) flow.Command { return nil }
	for want, declare := range map[string]func(p *Pipeline, in *Stream[uint32]){
		"a, b":                     func(_ *Pipeline, in *Stream[uint32]) { apply(apply(in, "a"), "b") },
		"Map(x), Filter(x) | a":    func(_ *Pipeline, in *Stream[uint32]) { apply(Filter(Map[uint32](in, "x"), "x"), "a") },
		"Filter(1), Filter(2) | s": func(p *Pipeline, in *Stream[uint32]) { Filter(in, "1"); Filter(in, "2"); p.Step("s", step) },
		"a | in Go | b": func(_ *Pipeline, in *Stream[uint32]) {
			Visit(apply(in, "a"), "v", func(context.Context, *Chunk, []uint32) error { return nil })
			apply(in, "b")
		},
		"write | a, b, again | c": func(p *Pipeline, _ *Stream[uint32]) {
			kept := NewStream[uint32](p, 4)
			kept.Trim(NewStream[uint32](p, 1))
			p.Step("write", step)
			apply(kept, "a")
			apply(kept, "b")
			p.Step("again", step)
			apply(kept, "c")
		},
	} {
		planned, err := planOf(func(p *Pipeline, source func() *Stream[uint32]) { declare(p, source()) })
		var legs []string
		for _, l := range planned.legs {
			var names []string
			for _, s := range l.steps {
				names = append(names, s.Name)
			}
			if l.host != nil {
				names = []string{"in Go"}
			}
			legs = append(legs, strings.Join(names, ", "))
		}
		if got := strings.Join(legs, " | "); err != nil || got != want {
			t.Errorf("got %q and error %v, want %q", got, err, want)
		}
	}
}

func TestOnlyAMergeMakesSourcesIndependent(t *testing.T) {
	for want, declare := range map[string]func(a, b, c *Stream[uint32]){
		"[[0 1 2]]":                func(_, _, _ *Stream[uint32]) {},
		"[[0] [1] [2]]":            func(a, b, c *Stream[uint32]) { Merge(Merge(a, apply(b, "b")), c) },
		"[[0] [1 2]]":              func(a, _, _ *Stream[uint32]) { Merge(a) },
		"[[0 2] [1]]":              func(a, b, c *Stream[uint32]) { Merge(Map[uint32](a, "x + y", ops.Vars{"y": c}), b) },
		"not of different sources": func(a, _, _ *Stream[uint32]) { Merge(a, apply(a, "again")) },
		"cannot tell which source": func(a, _, _ *Stream[uint32]) { Merge(a, NewStream[uint32](a.pipeline, 1)) },
	} {
		planned, err := planOf(func(_ *Pipeline, source func() *Stream[uint32]) { declare(source(), source(), source()) })
		crews := make([][]int, len(planned.crews))
		for i, c := range planned.crews {
			for _, s := range c.sources {
				crews[i] = append(crews[i], s.index)
			}
		}
		if got := fmt.Sprint(crews); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %s and error %v, want %s", got, err, want)
		}
	}
}
