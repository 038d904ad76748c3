package clmem_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestNewBuffersAreZeroEvenInRecycledMemory(t *testing.T) {
	d := cltest.Open(t)
	for _, option := range []clmem.BufferOption{nil, clmem.HostMemory()} {
		for _, n := range []int{0, 1, 127, 128, 129, 5000} {
			dirty := must(clmem.From(d, slices.Repeat([]byte{0xff}, n), option))
			check(t, dirty.Close())
			receive(t, dirty.Released())
			holds(t, must(clmem.New[byte](d, n, option)), make([]byte, n))
		}
	}
}

func TestFromCopiesItsData(t *testing.T) {
	data := []int16{1, 2, 3}
	b := must(clmem.From(cltest.Open(t), data))
	clear(data)
	holds(t, b, []int16{1, 2, 3})
}

func TestShapes(t *testing.T) {
	d := cltest.Open(t)
	for want, b := range map[[3]int]*clmem.Buffer[[3]float32]{
		{7, 1, 1}: must(clmem.New[[3]float32](d, 7, clmem.Uninitialized())),
		{4, 3, 1}: must(clmem.New2D[[3]float32](d, 4, 3)),
		{4, 3, 2}: must(clmem.New3D[[3]float32](d, 4, 3, 2)),
		{4, 0, 2}: must(clmem.New3D[[3]float32](d, 4, 0, 2)),
		{0, 1, 1}: must(clmem.Wrap[[3]float32](d, nil)),
	} {
		n := want[0] * want[1] * want[2]
		equal(t, "Dims", b.Dims(), want)
		equal(t, "Len", b.Len(), n)
		equal(t, "Bytes", b.Info().Bytes, int64(12*n))
		equal(t, "the Dims of its like", must(clmem.Like(b)).Dims(), want)
	}
}

func TestInfoAndStringShowTheFlags(t *testing.T) {
	d, name := cltest.Open(t), clmem.Name("x")
	plain := func(opts ...clmem.BufferOption) *clmem.Buffer[float32] {
		return must(clmem.New[float32](d, 2, append(opts, name)...))
	}
	for _, c := range []struct {
		buffer *clmem.Buffer[float32]
		flags  string
		info   clmem.BufferInfo
	}{
		{plain(nil, clmem.KernelAccess(clmem.ReadWrite)), "", clmem.BufferInfo{}},
		{plain(clmem.KernelAccess(clmem.ReadOnly)), ", KernelAccess(ReadOnly)", clmem.BufferInfo{KernelAccess: clmem.ReadOnly}},
		{plain(clmem.HostAccess(clmem.WriteOnly)), ", HostAccess(WriteOnly)", clmem.BufferInfo{HostAccess: clmem.WriteOnly}},
		{
			plain(clmem.KernelAccess(clmem.WriteOnly), clmem.HostAccess(clmem.ReadOnly), clmem.HostAccess(clmem.ReadOnly)),
			", KernelAccess(WriteOnly), HostAccess(ReadOnly)", clmem.BufferInfo{KernelAccess: clmem.WriteOnly, HostAccess: clmem.ReadOnly},
		},
		{plain(clmem.NoHostAccess(), clmem.HostMemory()), ", NoHostAccess, HostMemory",
			clmem.BufferInfo{NoHostAccess: true, HostMemory: true}},
		{must(clmem.Wrap(d, make([]float32, 2), name)), ", wrapped", clmem.BufferInfo{Wrapped: true}},
	} {
		c.info.ID, c.info.Name, c.info.Bytes = c.buffer.Info().ID, "x", 8
		equal(t, "Info", c.buffer.Info(), c.info)
		equal(t, "String", c.buffer.String(), "x (2 float32, 8 bytes"+c.flags+")")

		like := must(clmem.Like(c.buffer, name)).Info()
		c.info.ID, c.info.Wrapped = like.ID, false
		equal(t, "the Info of its like", like, c.info)
	}
	equal(t, "a bad Access", clmem.Access(7).String(), "Access(7)")
}

func TestLikeIsZeroedAndItsOptionsOverride(t *testing.T) {
	b := must(clmem.From(cltest.Open(t), []int32{1, 2}, clmem.NoHostAccess(), clmem.KernelAccess(clmem.ReadOnly), clmem.Name("b")))
	check(t, b.Close())
	like := must(clmem.Like(b, clmem.HostAccess(clmem.ReadWrite)))
	holds(t, like, []int32{0, 0})
	info := like.Info()
	equal(t, "Info", info, clmem.BufferInfo{ID: info.ID, Name: "buffer-" + info.ID.String()[:8], Bytes: 8, KernelAccess: clmem.ReadOnly})
}

func TestEachBufferHasItsOwnID(t *testing.T) {
	d, seen := cltest.Open(t), map[uuid.UUID]bool{uuid.Nil: true}
	for range 5 {
		b := must(clmem.New[byte](d, 0, clmem.Name("same")))
		seen[b.Info().ID], seen[must(b.Sub(0, 0)).Info().ID] = true, true
	}
	equal(t, "the number of IDs", len(seen), 11)
}

func TestInfoCountsOpenMappings(t *testing.T) {
	b := must(clmem.New[byte](cltest.Open(t), 8, clmem.Name("b")))
	ctx := cltest.Context(t)
	first, second := receive(t, flow.Map(ctx, b, flow.ForRead)), receive(t, flow.Map(ctx, b.Slice(2, 4), flow.ForRead))
	equal(t, "Mappings", b.Info().Mappings, 2)
	first.Unmap()
	equal(t, "String", b.String(), "b (8 uint8, 8 bytes, mapped)")
	second.Unmap()
	equal(t, "Mappings", b.Info().Mappings, 0)
}

func TestViewsKnowTheirLengthAndName(t *testing.T) {
	b := must(clmem.New2D[int32](cltest.Open(t), 4, 3, clmem.Name("b")))
	for want, v := range map[string]clmem.View[int32]{
		"b 12": b.Slice(0, 12), "b[3:5] 2": b.Slice(2, 9).Slice(1, 3), "b[rect 2x3] 6": b.Rect([3]int{1}, [3]int{2, 3, 1}),
		"b 0": b.Slice(5, 13), "nil 0": {},
	} {
		equal(t, "the view", fmt.Sprint(v, " ", v.Len()), want)
	}
}

func TestBadAllocationsGetTheSameErrorEverywhere(t *testing.T) {
	d, x := cltest.Open(t), clmem.Name("x")
	with := func(opts ...clmem.BufferOption) error { return errorOf(clmem.New[byte](d, 4, append(opts, x)...)) }
	type node struct {
		Value float32
		Next  [2]*node
	}
	for want, err := range map[string]error{
		"x of -1 uint8: invalid argument: size -1 is negative": errorOf(clmem.New[byte](d, -1, x)),
		"size -2x-2 is negative":                               errorOf(clmem.New2D[byte](d, -2, -2, x)),
		"elements of 8 bytes overflows":                        errorOf(clmem.New[uint64](d, 1<<61, x)),
		"4294967296x4294967296 elements of 1 bytes overflows":  errorOf(clmem.New2D[byte](d, 1<<32, 1<<32, x)),
		"x0 elements of 1 bytes overflows":                     errorOf(clmem.New3D[byte](d, math.MaxInt, 2, 0, x)),
		"more than the device's MaxAlloc":                      errorOf(clmem.New[byte](d, int(d.Info().MaxAlloc)+1, x)),

		"uses int, which has no fixed size in OpenCL; use int32 or int64": errorOf(clmem.New[int](d, 1, x)),
		"uses bool, which has no fixed size in OpenCL; use uint8":         errorOf(clmem.From(d, []bool{true}, x)),
		"field Next uses *clmem_test.node, which holds a pointer":         errorOf(clmem.New[node](d, 1, x)),
		"uses string, which holds a pointer":                              errorOf(clmem.Wrap(d, []string{""}, x)),
		"it has no size":                                                  errorOf(clmem.New[struct{}](d, 1, x)),

		"KernelAccess(WriteOnly) contradicts KernelAccess(ReadOnly)": with(clmem.KernelAccess(clmem.ReadOnly),
			clmem.KernelAccess(clmem.WriteOnly)),
		"NoHostAccess contradicts HostAccess(ReadWrite)": with(clmem.HostAccess(clmem.ReadWrite), clmem.NoHostAccess()),
		"HostAccess(Access(3)) is not ReadWrite":         with(clmem.HostAccess(3)),
		"Normalized is for images":                       with(clmem.Normalized()),
		"Properties[0x1] are not pairs":                  with(clmem.Properties(1)),
		"Properties[0x0 0x0] are not pairs":              with(clmem.Properties(0, 0)),
		"HostMemory contradicts Wrap":                    errorOf(clmem.Wrap(d, []byte{1}, x, clmem.HostMemory())),
		"Uninitialized contradicts giving the data":      errorOf(clmem.From(d, []byte{1}, x, clmem.Uninitialized())),
		"the device is nil":                              errorOf(clmem.New[byte](nil, 1, x)),
		"get one from Open":                              errorOf(clmem.New[byte](new(clmem.Device), 1, x)),
	} {
		fails(t, err, clmem.ErrInvalid, "clmem: new buffer x of ", want)
	}
	fails(t, errorOf(clmem.Like[byte](nil)), clmem.ErrInvalid, "nil")
	equal(t, "Peak", d.Usage().Peak, 0)
}

func TestPropertiesNeedOpenCL3(t *testing.T) {
	old := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Properties = false }))
	fails(t, errorOf(clmem.New[byte](old, 4, clmem.Properties())), clmem.ErrUnsupported, "OpenCL 3.0")

	d := cltest.Open(t)
	b, err := clmem.From(d, []byte{1, 2}, clmem.Properties())
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("the device has %s", d.Info().Version)
	}
	check(t, err)
	holds(t, b, []byte{1, 2})
}

// propertyRefuser is a driver that keeps the properties it is given, and takes none.
type propertyRefuser struct {
	cl.Driver
	given *[]uint64
}

func (d propertyRefuser) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	if len(spec.Properties) == 0 {
		return d.Driver.CreateBuffer(c, spec)
	}
	*d.given = slices.Clone(spec.Properties)
	return 0, &cl.Error{Op: "clCreateBufferWithProperties", Code: cl.InvalidProperty}
}

// Only the driver knows its extensions' properties, and Intel's ignores those that it does not.
func TestPropertiesThatTheDriverRefusesAreInvalid(t *testing.T) {
	var given []uint64
	d := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Properties = true }),
		cltest.Wrap(func(d cl.Driver) cl.Driver { return propertyRefuser{d, &given} }))
	fails(t, errorOf(clmem.New[byte](d, 4, clmem.Properties(0x4242, 1))), clmem.ErrInvalid, "does not take the properties [0x4242 0x1]")
	equal(t, "what the driver got", fmt.Sprintf("%#x", given), "[0x4242 0x1]")
	equal(t, "Live", d.Usage().Live, 0)
}

// Drivers may put off an allocation until the first command that uses it, and refuse that.
func TestMemoryThatCannotBeHadFailsAtOnce(t *testing.T) {
	var refused atomic.Value
	d := cltest.Open(t, refusing(cl.AllocationFailure, func(call string) bool { return call == refused.Load() }))
	handles, data := cltest.Handles(), []byte{1, 2}
	for _, c := range []struct {
		call     string
		allocate func() error
	}{
		{"clCreateBuffer", func() error { return errorOf(clmem.New[byte](d, 200)) }},
		{"clEnqueueFillBuffer", func() error { return errorOf(clmem.New[byte](d, 200)) }},
		{"clEnqueueFillBuffer", func() error { return errorOf(clmem.New[byte](d, 200, clmem.Uninitialized())) }},
		{"clEnqueueCopyBuffer", func() error { return errorOf(clmem.From(d, data)) }},
		{"clEnqueueCopyBuffer", func() error { return errorOf(clmem.Wrap(d, data)) }},
		{"clEnqueueMapBuffer", func() error { return errorOf(clmem.NewPinned[byte](d, 200)) }},
	} {
		refused.Store(c.call)
		equal(t, "the code when "+c.call+" fails", cl.Code(c.allocate()), cl.AllocationFailure)
		equal(t, "Peak", d.Usage().Peak, 0)
		equal(t, "the number of handles", cltest.Handles(), handles)
	}
	refused.Store("")
	holds(t, must(clmem.Wrap(d, data)), []byte{1, 2})
}

func TestSubBuffersKnowTheirParent(t *testing.T) {
	d := cltest.Open(t)
	unit := d.Info().Align / 4
	parent := must(clmem.New2D[int32](d, unit, 4, clmem.Name("p"), clmem.NoHostAccess(), clmem.KernelAccess(clmem.ReadOnly)))
	child := must(parent.Sub(unit, 4*unit))
	grandchild := must(child.Sub(2*unit, 2*unit+3))
	equal(t, "Dims", child.Dims(), [3]int{3 * unit, 1, 1})
	equal(t, "Info", grandchild.Info(), clmem.BufferInfo{
		ID: grandchild.Info().ID, Name: fmt.Sprintf("p[%d:%d][%d:%d]", unit, 4*unit, 2*unit, 2*unit+3), Bytes: 12,
		KernelAccess: clmem.ReadOnly, NoHostAccess: true, Parent: child.Info().ID, Offset: 2 * unit,
	})
	equal(t, "Live", d.Usage().Live, parent.Info().Bytes)
	equal(t, "the length of an empty one", must(parent.Sub(1, 1)).Len(), 0)

	fails(t, errorOf(child.Sub(1, 2)), clmem.ErrInvalid, "at byte 4", fmt.Sprintf("alignment of %d bytes", 4*unit))
	for _, bounds := range [][2]int{{-unit, 0}, {unit, 0}, {0, 3*unit + 1}, {0, math.MaxInt}} {
		fails(t, errorOf(child.Sub(bounds[0], bounds[1])), clmem.ErrInvalid, "sub-buffer of p[", "is outside")
	}
	check(t, parent.Close())
	fails(t, errorOf(parent.Sub(0, 1)), clmem.ErrClosed, "p is closed")
	check(t, errorOf(child.Sub(0, 1)))
}

func TestImagesCheckTheirFormatAndSize(t *testing.T) {
	none := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Images = false }))
	fails(t, errorOf(clmem.NewImage2D[[4]uint8](none, 1, 1)), clmem.ErrUnsupported, "no images")

	d := cltest.Open(t)
	if !d.Info().Images {
		t.Skip("the device has no images")
	}
	for want, err := range map[string]error{
		"not [3]uint8":                   errorOf(clmem.NewImage2D[[3]uint8](d, 1, 1)),
		"not float64":                    errorOf(clmem.NewImage2D[float64](d, 1, 1)),
		"can be Normalized, not float32": errorOf(clmem.NewImage2D[float32](d, 1, 1, clmem.Normalized())),
		"size 0x2 must lie between":      errorOf(clmem.NewImage2D[[4]uint8](d, 0, 2)),
		"size 1x1x16777216 must lie":     errorOf(clmem.NewImage3D[[4]uint8](d, 1, 1, 1<<24)),
		"size 2x-2 is negative":          errorOf(clmem.NewImage2D[[4]uint8](d, 2, -2)),
		"are for buffers":                errorOf(clmem.NewImage2D[[4]uint8](d, 1, 1, clmem.HostMemory())),
	} {
		fails(t, err, clmem.ErrInvalid, "new image", want)
	}

	for _, depth := range []int{1, 2} {
		image := must(clmem.NewImage3D[[4]uint8](d, 4, 3, depth, clmem.Name("im"), clmem.Normalized()))
		equal(t, "Dims", image.Dims(), [3]int{4, 3, depth})
		equal(t, "its share of Usage", d.Usage().Buffers["im"], image.Info().Bytes)
		if depth == 2 {
			equal(t, "String", image.String(), "im (4x3x2 [4]uint8, 96 bytes, Normalized)")
		}
		check(t, image.Close())
		receive(t, image.Released())
	}
}
