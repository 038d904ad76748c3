package flow_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func TestKernelsThatShareAVariableRunInOrder(t *testing.T) {
	const text = `
		#include "state.h"
		kernel void put(global const uint *from) { if (get_global_id(0) == 0) kept = *from; }
		kernel void get(global uint *to) { to[get_global_id(0)] = kept; }`
	onBothKinds(t, func(f *fixture) {
		header := flow.Flags("-I " + f.onDisk("inc", files("state.h", "global uint kept;")))
		program, err := flow.Build(f.dev, text, header, flow.Flags("-cl-std=CL3.0"))
		if err != nil {
			program, err = flow.Build(f.dev, text, header, flow.Flags("-cl-std=CL2.0"))
		}
		if _, refused := errors.AsType[*flow.BuildError](err); refused {
			f.mentions(err.Error(), "program scope variable")
			f.Skip("the driver has no variables at program scope")
		}
		if f.copiesVariables() {
			f.fails(err, clmem.ErrUnsupported, "its own copy")
			return
		}
		f.check(err)

		from, to := f.buffer("from", 7), f.buffer("to", 0)
		m, _ := f.claim(from, flow.ForUpdate)
		f.start(program.Kernel("put").Over(1).With(from))
		get := f.start(program.Kernel("get").Over(size).With(to))
		f.pending(get)
		m.Unmap()
		f.holds(to, 7)
	})
}

func (f *fixture) copiesVariables() bool {
	return f.isPoCL() && strings.HasPrefix(f.dev.Info().Driver, "3.")
}

func TestOneKernelKeepsItsVariable(t *testing.T) {
	f := setUp(t)
	const text = "global uint n; kernel void count(global uint *to) { if (get_global_id(0) == 0) *to = ++n; }"
	program, err := flow.Build(f.dev, text, flow.Flags("-cl-std=CL2.0"))
	if errors.Is(err, clmem.ErrInvalid) {
		f.Skip("the driver has no variables at program scope")
	}
	f.check(err)
	to, count := zeros[uint32](f, "to", 1), program.Kernel("count")
	f.run(count.Over(1).With(to), count.Over(1).With(to))
	sameElements(f, "the count", fetch(f, to), []uint32{2})
	if err := f.try(count.Over(2).With(to)); f.copiesVariables() {
		f.fails(err, clmem.ErrUnsupported, "size of launch")
		_, err = flow.Build(f.dev, "kernel void k(global uint *to) { static global uint n; *to = ++n; }", flow.Flags("-cl-std=CL2.0"))
		f.fails(err, clmem.ErrUnsupported, "static")
	} else {
		sameElements(f, "the count", fetch(f, to), []uint32{3})
	}
}

func TestKernelsThatShareAConstantDoNotWaitForOneAnother(t *testing.T) {
	f := setUp(t)
	k := f.build("constant uint table[] = {5}; kernel void k(global uint *to) { to[get_global_id(0)] = table[0]; }").Kernel("k").Over(size)
	held, free := f.buffer("held", 0), f.buffer("free", 0)
	f.claim(held, flow.ForRead)
	f.start(k.With(held))
	f.run(k.With(free))
	f.holds(free, 5)
}
