package clsim_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
)

const size = 8

// fixture drives the simulator directly. It ignores errors, since misuse is what its tests look for.
type fixture struct {
	*clsim.Sim
	context cl.Context
	a, b    cl.Queue
	x, y    cl.Mem
}

func open(seed uint64, model clsim.Model) *fixture {
	f := &fixture{Sim: clsim.New(seed)}
	devices, _ := f.Devices()
	f.context, _ = f.CreateContext(devices[model].Handle)
	f.a, _ = f.CreateQueue(f.context, 0, false)
	f.b, _ = f.CreateQueue(f.context, 0, false)
	f.x, _ = f.CreateBuffer(f.context, cl.BufferSpec{Size: size})
	f.y, _ = f.CreateBuffer(f.context, cl.BufferSpec{Size: size})
	return f
}

func (f *fixture) enqueue(q cl.Queue, c cl.Command, waits ...cl.Event) cl.Enqueued {
	c.Size[0], c.Waits, c.WantEvent = size, waits, true
	result, _ := f.Enqueue(q, &c)
	return result
}

func (f *fixture) send(q cl.Queue, c cl.Command, waits ...cl.Event) cl.Enqueued {
	defer func() { _ = f.Flush(q) }()
	return f.enqueue(q, c, waits...)
}

func (f *fixture) run(q cl.Queue, c cl.Command) cl.Enqueued {
	result := f.send(q, c)
	_ = f.Wait(result.Event)
	return result
}

func fill(m cl.Mem, value byte) cl.Command {
	return cl.Command{Op: cl.OpFill, Dst: m, Pattern: []byte{value}}
}

func read(host []byte, m cl.Mem) cl.Command {
	return cl.Command{Op: cl.OpRead, Src: m, Host: unsafe.Pointer(&host[0])}
}

func mapOf(m cl.Mem, flags cl.MapFlags) cl.Command {
	return cl.Command{Op: cl.OpMap, Dst: m, Map: flags}
}

func unmap(m cl.Mem, mapped cl.Enqueued) cl.Command {
	return cl.Command{Op: cl.OpUnmap, Dst: m, Host: mapped.Mapped}
}

func want(t *testing.T, what string, got []byte, value byte) {
	t.Helper()
	if !bytes.Equal(got, bytes.Repeat([]byte{value}, size)) {
		t.Errorf("%s is %v, want all %d", what, got, value)
	}
}

func TestMisuseIsReported(t *testing.T) {
	host := make([]byte, size)
	for _, test := range []struct {
		report string
		model  clsim.Model
		do     func(*fixture)
	}{
		{"stale handle", clsim.Discrete, func(f *fixture) { _ = f.Release(cl.KindMem, cl.Handle(f.x)); f.send(f.a, fill(f.x, 1)) }},
		{"unfinished command uses", clsim.Discrete, func(f *fixture) {
			f.enqueue(f.a, fill(f.x, 1))
			_ = f.Release(cl.KindMem, cl.Handle(f.x))
		}},
		{"unflushed", clsim.Discrete, func(f *fixture) { _ = f.Wait(f.enqueue(f.a, fill(f.x, 1)).Event) }},
		{"unflushed", clsim.Discrete, func(f *fixture) { f.send(f.b, fill(f.x, 2), f.enqueue(f.a, fill(f.x, 1)).Event) }},
		{"unordered", clsim.Discrete, func(f *fixture) { f.send(f.a, read(host, f.x)); f.send(f.b, fill(f.x, 2)) }},
		{"unordered", clsim.Discrete, func(f *fixture) { f.send(f.a, read(host, f.x)); f.send(f.b, read(host, f.y)) }},
		{"use while mapped", clsim.Unified, func(f *fixture) { f.run(f.a, mapOf(f.x, cl.MapRead)); f.send(f.a, fill(f.x, 1)) }},
		{"still mapped", clsim.Unified, func(f *fixture) { f.run(f.a, mapOf(f.x, cl.MapRead)); _ = f.Release(cl.KindMem, cl.Handle(f.x)) }},
		{"early unmap", clsim.Discrete, func(f *fixture) {
			first := f.run(f.a, mapOf(f.x, cl.MapRead))
			f.send(f.b, mapOf(f.x, cl.MapRead))
			f.send(f.a, unmap(f.x, first))
		}},
		{"not mapped", clsim.Discrete, func(f *fixture) {
			mapped := f.run(f.a, mapOf(f.x, cl.MapRead))
			f.run(f.a, unmap(f.x, mapped))
			f.run(f.a, unmap(f.x, mapped))
		}},
		{"failed event", clsim.Discrete, func(f *fixture) { f.FailCommand(1); f.send(f.b, fill(f.y, 1), f.run(f.a, fill(f.x, 1)).Event) }},
		{"PoCL-Remote", clsim.Remote, func(f *fixture) { _, _ = f.CreateSubBuffer(f.x, 0, 4) }},
	} {
		f := open(1, test.model)
		test.do(f)
		if err := f.Misuse(); err == nil || !strings.Contains(err.Error(), test.report) {
			t.Errorf("got %v, want a report with %q", err, test.report)
		}
	}
}

func TestOrderedCommandsAreNoMisuse(t *testing.T) {
	f, host := open(1, clsim.Discrete), make([]byte, size)
	_ = f.Wait(f.send(f.b, read(host, f.x), f.send(f.a, fill(f.x, 1)).Event).Event)
	f.send(f.a, fill(f.x, 2)) // the host has seen the read end
	if want(t, "the slice", host, 1); f.Misuse() != nil {
		t.Error(f.Misuse())
	}
}

func TestSeedsReorderQueues(t *testing.T) {
	winners := map[byte]bool{}
	for seed := range uint64(20) {
		f, host := open(seed, clsim.Discrete), make([]byte, size)
		f.Pause(true)
		first, second := f.send(f.a, fill(f.x, 1)), f.send(f.b, fill(f.x, 2))
		f.Pause(false)
		_ = f.Wait(f.send(f.a, read(host, f.x), first.Event, second.Event).Event)
		winners[host[0]] = true
	}
	if len(winners) != 2 {
		t.Errorf("the last fill was always %v", winners)
	}
}

func TestNothingRunsUnflushedOrHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, host := open(1, clsim.Discrete), make([]byte, size)
		f.run(f.a, fill(f.x, 1))
		f.enqueue(f.a, read(host, f.x))
		f.Step(10)
		want(t, "the slice before the flush", host, 0)
		_ = f.Finish(f.a)

		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpFill })
		f.send(f.a, fill(f.x, 2))
		go f.run(f.a, read(host, f.x))
		synctest.Wait()
		want(t, "the slice behind the held fill", host, 1)
		release()
		synctest.Wait()
		want(t, "the slice at the end", host, 2)
	})
}

func TestDiscreteMemoryIsApart(t *testing.T) {
	f, host, wrapped := open(1, clsim.Discrete), make([]byte, size), make([]byte, size)
	f.run(f.a, fill(f.x, 1))
	mapped := f.enqueue(f.a, mapOf(f.x, cl.MapWrite))
	data := unsafe.Slice((*byte)(mapped.Mapped), size)
	want(t, "the mapping before its map has run", data, clsim.Poison)
	_ = f.Finish(f.a)
	want(t, "the mapping", data, 1)
	clear(data)
	f.run(f.a, unmap(f.x, mapped))
	want(t, "the mapping after its unmap", data, clsim.Poison)
	f.run(f.a, read(host, f.x))
	want(t, "the buffer", host, 0)

	m, _ := f.CreateBuffer(f.context, cl.BufferSpec{Flags: cl.UseHostPtr, Size: size, Host: unsafe.Pointer(&wrapped[0])})
	f.run(f.a, fill(m, 3))
	want(t, "the wrapped slice before a map", wrapped, 0)
	f.run(f.a, mapOf(m, cl.MapRead))
	want(t, "the wrapped slice", wrapped, 3)
}

func TestFailureReachesDependants(t *testing.T) {
	f := open(1, clsim.Discrete)
	f.FailCommand(1)
	dependant := f.send(f.b, fill(f.y, 1), f.send(f.a, fill(f.x, 1)).Event)
	if err := f.Wait(dependant.Event); cl.Code(err) != clsim.Injected {
		t.Errorf("the dependant ended with %v", err)
	}
	f.FailCall(f.Stats().Calls + 2)
	if first, second := f.Flush(f.a), f.Flush(f.a); first != nil || cl.Code(second) != clsim.Injected {
		t.Errorf("two calls returned %v and %v; want the second to fail", first, second)
	}
}
