package clsim_test

import (
	"bytes"
	"strings"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
)

func write(m cl.Mem, host []byte) cl.Command {
	return cl.Command{Op: cl.OpWrite, Dst: m, Host: unsafe.Pointer(&host[0])}
}

// whole runs a command that has its own size.
func (f *fixture) whole(c cl.Command) cl.Enqueued {
	result, _ := f.Enqueue(f.a, &c)
	_ = f.Finish(f.a)
	return result
}

func (f *fixture) buffer(flags cl.MemFlags, host []byte) cl.Mem {
	m, _ := f.CreateBuffer(f.context, cl.BufferSpec{Flags: flags, Size: len(host), Host: unsafe.Pointer(&host[0])})
	return m
}

func (f *fixture) contents(m cl.Mem, n int) []byte {
	host := make([]byte, n)
	c := read(host, m)
	c.Size[0] = n
	f.whole(c)
	return host
}

// pinned returns the mapping of a new host buffer of the context.
func (f *fixture) pinned(context cl.Context) []byte {
	q, _ := f.CreateQueue(context, 0, false)
	m, _ := f.CreateBuffer(context, cl.BufferSpec{Flags: cl.AllocHostPtr, Size: size})
	return unsafe.Slice((*byte)(f.run(q, mapOf(m, cl.MapWrite)).Mapped), size)
}

func (f *fixture) blocks(c cl.Command, waits ...cl.Event) bool {
	calls := f.Record()
	_ = f.Wait(f.send(f.b, c, waits...).Event)
	return calls().Commands()[0].Blocks
}

func TestVendorsRejectWhatBreaksThem(t *testing.T) {
	for _, test := range []struct {
		report string
		model  clsim.Model
		do     func(*fixture)
	}{
		{"2 GiB", clsim.NVIDIA, func(f *fixture) {
			m, _ := f.CreateBuffer(f.context, cl.BufferSpec{Size: 2 << 30})
			f.whole(cl.Command{Op: cl.OpFill, Dst: m, Pattern: []byte{0}, Size: [3]int{2 << 30}})
		}},
		{"abort clvk", clsim.CLVK, func(f *fixture) { f.run(f.a, mapOf(f.x, cl.MapRead)); f.run(f.a, mapOf(f.x, cl.MapRead)) }},
		{"crashes Apple", clsim.Apple, func(f *fixture) { f.run(f.a, cl.Command{Op: cl.OpCopyRect, Dst: f.x, Src: f.y}) }},
	} {
		f := open(1, test.model)
		test.do(f)
		if err := f.Misuse(); err == nil || !strings.Contains(err.Error(), test.report) {
			t.Errorf("got %v, want a report with %q", err, test.report)
		}
	}
}

func TestIntelTakesAWritesBytesAtOnceUnlessItHasAWaitList(t *testing.T) {
	f, host := open(1, clsim.IntelXe), bytes.Repeat([]byte{1}, size)
	f.Pause(true)
	f.send(f.a, write(f.y, host), f.send(f.a, write(f.x, host)).Event)
	clear(host)
	f.Pause(false)
	want(t, "the write with no wait list", f.contents(f.x, size), 1)
	want(t, "the write with one", f.contents(f.y, size), 0)
}

func TestOnlyTheContextsOwnPinnedMemoryIsReadWithoutBlocking(t *testing.T) {
	for _, model := range []clsim.Model{clsim.NVIDIA, clsim.IntelXe, clsim.IntelArc} {
		f := open(1, model)
		other, _ := f.CreateContext(cl.Device(model + 1))
		own := f.blocks(read(f.pinned(f.context), f.x))
		foreign := f.blocks(read(f.pinned(other), f.x))
		pageable := f.blocks(read(make([]byte, size), f.x))
		if own || !foreign || !pageable {
			t.Errorf("%v blocks for its own pinned memory: %t, for another context's: %t, for pageable: %t", model, own, foreign, pageable)
		}
	}
}

func TestIntelMapsBlockUnlessTheyAreFree(t *testing.T) {
	f, page := open(1, clsim.IntelXe), make([]byte, 4096)
	whole, odd := f.buffer(cl.UseHostPtr, page[:64]), f.buffer(cl.UseHostPtr, page[64:][:size])
	earlier := f.run(f.a, fill(f.y, 1)).Event
	if f.blocks(mapOf(whole, cl.MapRead)) || !f.blocks(mapOf(odd, cl.MapRead)) || !f.blocks(mapOf(f.x, cl.MapRead), earlier) {
		t.Error("want a map to block for an odd size and for a wait list, and not otherwise")
	}
}

func TestArcKeepsHostBuffersOnTheDeviceUnlessForced(t *testing.T) {
	f := open(1, clsim.IntelArc)
	for flags, want := range map[cl.MemFlags]int{cl.AllocHostPtr: size, cl.AllocHostPtr | 1<<20: 0} {
		before := f.Stats().DeviceBytes
		_, _ = f.CreateBuffer(f.context, cl.BufferSpec{Flags: flags, Size: size})
		if got := f.Stats().DeviceBytes - before; got != want {
			t.Errorf("flags %#x took %d bytes of the device, want %d", flags, got, want)
		}
	}
}

// The count is the one seen on Mesa 25.0.7.
func TestRusticlGetsAFullHeightStripOfASquareWrong(t *testing.T) {
	const side, width = 64, 8
	for rows, want := range map[int]int{side: 896, side - 1: 0} {
		f := open(1, clsim.Rusticl)
		dst, src := f.buffer(cl.CopyHostPtr, make([]byte, side*side)), f.buffer(cl.CopyHostPtr, bytes.Repeat([]byte{1}, side*side))
		at := cl.Place{RowPitch: side, SlicePitch: side * side}
		f.whole(cl.Command{Op: cl.OpCopyRect, Dst: dst, Src: src, To: at, From: at, Size: [3]int{width, rows, 1}})
		wrong := 0
		for i, value := range f.contents(dst, side*side) {
			if inside := i%side < width && i/side < rows; inside != (value == 1) {
				wrong++
			}
		}
		if wrong != want {
			t.Errorf("%d rows: %d bytes are wrong, want %d", rows, wrong, want)
		}
	}
}

func TestRusticlCountsAnImageCopysOffsetInPixels(t *testing.T) {
	f, pixel := open(1, clsim.Rusticl), [3]int{1, 1, 1}
	image, _ := f.CreateImage(f.context, cl.ImageSpec{PixelSize: 2, Rank: 2, Size: pixel})
	f.whole(cl.Command{Op: cl.OpZeroImage, Dst: image, Size: pixel})
	f.run(f.a, fill(f.x, 1))
	f.whole(cl.Command{Op: cl.OpCopyFromImage, Dst: f.x, Src: image, To: cl.Place{Offset: 2}, Size: pixel})
	if got := f.contents(f.x, size); !bytes.Equal(got, []byte{1, 1, 1, 1, 0, 0, 1, 1}) {
		t.Errorf("the buffer is %v", got)
	}
}

func TestRusticlKeepsAMappingsModeUntilItsUnmapHasRun(t *testing.T) {
	for unmapped, value := range map[bool]byte{false: 0, true: 1} {
		f, host := open(1, clsim.Rusticl), make([]byte, size)
		m := f.buffer(cl.UseHostPtr, host)
		if f.enqueue(f.a, unmap(m, f.run(f.a, mapOf(m, cl.MapRead)))); unmapped {
			_ = f.Finish(f.a)
		}
		mapped := f.run(f.a, mapOf(m, cl.MapInvalidate))
		copy(host, bytes.Repeat([]byte{1}, size))
		f.run(f.a, unmap(m, mapped))
		want(t, "the buffer", f.contents(m, size), value)
	}
}

func TestAppleFillsLeaveGarbage(t *testing.T) {
	f := open(1, clsim.Apple)
	f.run(f.a, write(f.x, make([]byte, size)))
	f.run(f.a, fill(f.x, 1))
	want(t, "the buffer", f.contents(f.x, size), clsim.Poison)
}
