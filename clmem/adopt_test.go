package clmem_test

import (
	"context"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/engine"
)

// foreigner is other code that works in a device's context. Its handles are in the ledger of leaks too.
type foreigner struct {
	*testing.T
	dev     *clmem.Device
	quirks  cl.Quirks
	driver  cl.Driver
	context cl.Context
}

func newForeigner(t *testing.T, opts ...clmem.Option) foreigner {
	t.Helper()
	dev := cltest.Open(t, opts...)
	handle, _, err := dev.Handles()
	check(t, err)
	quirks := must(engine.DeviceOf(dev)).Backend.Quirks
	return foreigner{t, dev, quirks, quirks.Guard(must(cl.Load())), cl.Context(uintptr(handle))}
}

// keep has the handle released when the test ends.
func (f foreigner) keep(handle cl.Mem, err error) unsafe.Pointer {
	f.Helper()
	check(f.T, err)
	f.Cleanup(func() { check(f.T, f.driver.Release(cl.KindMem, cl.Handle(handle))) })
	return cl.Pointer(uintptr(handle))
}

func (f foreigner) buffer(flags cl.MemFlags, size int) unsafe.Pointer {
	f.Helper()
	return f.keep(f.driver.CreateBuffer(f.context, cl.BufferSpec{Flags: flags, Size: size}))
}

func TestAnAdoptedBufferKeepsItsContentsAndOutlivesItsMaker(t *testing.T) {
	f := newForeigner(t)
	n := f.dev.Info().Align / 4
	want := make([]int32, 2*n)
	want[0], want[n] = 7, 8
	handle := must(f.driver.CreateBuffer(f.context, cl.BufferSpec{Flags: cl.CopyHostPtr, Size: 8 * n, Host: unsafe.Pointer(&want[0])}))
	x := must(clmem.Adopt[int32](f.dev, cl.Pointer(uintptr(handle)), clmem.Name("x")))
	check(t, f.driver.Release(cl.KindMem, cl.Handle(handle)))

	equal(t, "Dims", x.Dims(), [3]int{2 * n, 1, 1})
	equal(t, "the usage", f.dev.Usage().Buffers["x"], int64(8*n))
	holds(t, x, want)
	program := must(flow.Build(f.dev, `kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }`))
	check(t, flow.Run(cltest.Context(t), flow.Fill(x.Slice(n+1, n+2), 5), program.Kernel("twice").Over(n).With(must(x.Sub(n, 2*n)))))
	want[n], want[n+1] = 16, 10
	holds(t, x, want)
}

func TestAHandleOutlivesItsBufferAndMayBeAdoptedAgain(t *testing.T) {
	f := newForeigner(t, clmem.Budget(12))
	handle := f.buffer(0, 8)
	x := must(clmem.Adopt[uint32](f.dev, handle))
	fails(t, errorOf(clmem.Adopt[uint32](f.dev, f.buffer(0, 8))), clmem.ErrBudget)
	check(t, flow.Run(cltest.Context(t), flow.Fill(x, 0x01010101)))
	check(t, x.Close())
	equal(t, "the usage", f.dev.Usage().Live, 0)
	holds(t, must(clmem.Adopt[uint16](f.dev, handle)), []uint16{257, 257, 257, 257})
}

func TestAnAdoptedBufferHasTheDriversFlagsOrStricterOnes(t *testing.T) {
	f := newForeigner(t)
	handle := f.buffer(cl.KernelReadOnly|cl.HostReadOnly|cl.AllocHostPtr, 36)
	fails(t, errorOf(clmem.Adopt[byte](f.dev, handle, clmem.KernelAccess(clmem.ReadWrite))), clmem.ErrInvalid,
		"allows what the cl_mem forbids")
	fails(t, errorOf(clmem.Adopt[byte](f.dev, handle, clmem.Uninitialized())), clmem.ErrInvalid, "the only options are")
	x := must(clmem.Adopt[[3]byte](f.dev, handle, clmem.Name("x")))
	equal(t, "x", x.String(), "x (12 [3]uint8, 36 bytes, KernelAccess(ReadOnly), HostAccess(ReadOnly), HostMemory)")
	fails(t, flow.Run(cltest.Context(t), flow.Write(x, make([][3]byte, 12))), clmem.ErrInvalid, "HostAccess(ReadOnly)")
	check(t, flow.Run(cltest.Context(t), flow.Fill(x, [3]byte{1, 2, 3})))
	holds(t, x.Slice(11, 12), [][3]byte{{1, 2, 3}})

	y := must(clmem.Adopt[byte](f.dev, f.buffer(0, 4), clmem.Name("y"), clmem.NoHostAccess()))
	equal(t, "y", y.String(), "y (4 uint8, 4 bytes, NoHostAccess)")
}

func TestAdoptedHostMemoryIsGuardedAsAWrappedSliceIs(t *testing.T) {
	f := newForeigner(t)
	data := make([]uint32, 1<<14) // large enough to get pages of its own
	t.Cleanup(func() { clear(data) })
	over := func(flags cl.MemFlags) unsafe.Pointer {
		return f.keep(f.driver.CreateBuffer(f.context,
			cl.BufferSpec{Flags: flags | cl.UseHostPtr, Size: 64, Host: unsafe.Pointer(&data[0])}))
	}
	data[1] = 9
	x, y := must(clmem.Adopt[uint32](f.dev, over(cl.HostNoAccess), clmem.Name("x"))), must(clmem.New[uint32](f.dev, 2))
	check(t, flow.Run(cltest.Context(t), flow.Copy(y, x.Slice(0, 2))))
	holds(t, y, []uint32{0, 9})
	fails(t, flow.Run(cltest.Context(t), flow.Read(data[:2], y)), clmem.ErrInvalid, "x")
	fails(t, errorOf(clmem.Adopt[uint32](f.dev, over(0))), clmem.ErrInvalid, "overlaps")
	check(t, x.Close())
	receive(t, x.Released())
	check(t, flow.Run(cltest.Context(t), flow.Read(data[32:34], y)))
}

func TestAdoptRefusesWhatItCouldNotOrder(t *testing.T) {
	f := newForeigner(t)
	refused := func(handle unsafe.Pointer, words string) {
		t.Helper()
		fails(t, errorOf(clmem.Adopt[uint32](f.dev, handle)), clmem.ErrInvalid, "adopt", words)
	}
	refused(nil, "the handle is nil")
	refused(newForeigner(t).buffer(0, 4), "another context")
	refused(f.buffer(0, 6), "6 bytes are no whole number")
	fails(t, errorOf(clmem.Adopt[int](f.dev, f.buffer(0, 8))), clmem.ErrInvalid, "int")
	fails(t, errorOf(clmem.Adopt[byte](nil, f.buffer(0, 8))), clmem.ErrInvalid, "the device is nil")
	if !f.quirks.Has(cl.NoSubBuffers) {
		refused(f.keep(f.driver.CreateSubBuffer(cl.Mem(uintptr(f.buffer(0, 8))), 0, 4)), "adopt its parent")
	}
	if f.dev.Info().Images {
		format := cl.ImageFormat{Order: cl.OrderRGBA, Type: cl.UnsignedInt8}
		refused(f.keep(f.driver.CreateImage(f.context, cl.ImageSpec{Format: format, Rank: 2, Size: [3]int{2, 2, 1}})), "image")
	}

	handle := f.buffer(0, 4)
	x := must(clmem.Adopt[uint32](f.dev, handle))
	refused(handle, "already one of the device's buffers")
	for _, ours := range []*clmem.Buffer[uint32]{x, must(clmem.New[uint32](f.dev, 1)), clmem.Temp[uint32](f.dev, 1)} {
		check(t, flow.Run(context.Background(), flow.Native("adopt", func(_ unsafe.Pointer, mem []flow.Mem) error {
			refused(mem[0].Handle, "already one of the device's buffers")
			return nil
		}, ours)))
	}
}

func TestAFailedAdoptionLeavesNothingBehind(t *testing.T) {
	var refuse string
	f := newForeigner(t, refusing(cl.OutOfResources, func(call string) bool { return call == refuse }))
	handle := f.buffer(0, 4)
	for _, refuse = range []string{"clGetMemObjectInfo", "clRetainMemObject"} {
		equal(t, "the code", cl.Code(errorOf(clmem.Adopt[uint32](f.dev, handle))), cl.OutOfResources)
		equal(t, "the usage", f.dev.Usage().Live, 0)
	}
	refuse = ""
	equal(t, "Len", must(clmem.Adopt[uint32](f.dev, handle)).Len(), 1)
}

func TestAClosedDeviceHasNoHandles(t *testing.T) {
	dev := cltest.Open(t)
	check(t, dev.Close())
	_, _, err := dev.Handles()
	fails(t, err, clmem.ErrClosed)
	fails(t, errorOf(clmem.Adopt[byte](dev, unsafe.Pointer(new(int)))), clmem.ErrClosed)
	_, _, err = (*clmem.Device)(nil).Handles()
	fails(t, err, clmem.ErrInvalid)
}
