package engine

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/google/uuid"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// Spec describes memory to allocate.
type Spec struct {
	Name          string
	Element       *layout.Element
	Dims          [3]int
	Flags         cl.MemFlags
	Properties    []uint64
	Uninitialized bool
	Optional      bool // it only speeds up transfers, so it takes no room in a Budget from what is needed
	ImageRank     int  // 0 for a buffer
	Normalized    bool
}

// BufferConfig is a Spec while options change it.
type BufferConfig struct {
	Spec
	KernelOption, HostOption string // the options that have set each group of flags
	Err                      error
}

// Memory is a buffer, a sub-buffer, a Temp, an image or pinned host memory. Its exported fields never change.
type Memory struct {
	Spec
	resource
	ID        uuid.UUID
	Bytes     int
	Buffer    *backend.Buffer
	Parent    *Memory // nil unless this is a sub-buffer
	Root      *Memory // the whole allocation, which may be this
	Offset    int     // bytes from the start of Root
	WrappedAt uintptr // the address of the slice that Root wraps, or 0
	Released  chan struct{}

	namesake *Memory // the ancestor whose name its own starts with
	charge   charge
	mappings int
	openSubs int   // used only in a Root
	space    Space // used only in a Root
	hostPart
}

// Owner stands for the program's interest in a Memory: buffers, views and commands
// point to it, and the engine does not. When it is collected, the memory is closed.
type Owner struct{ *Memory }

func (m *Memory) newOwner() *Owner {
	o := &Owner{m}
	closeWhenUnreachable(&m.resource, o)
	return o
}

// describe makes a Memory that has no memory yet. It needs no lock.
func (d *Device) describe(spec Spec, noun string) (*Memory, error) {
	m := &Memory{Spec: spec, ID: uuid.New(), Released: make(chan struct{})}
	m.Device, m.memory, m.Root = d, m, m
	m.Name = cmp.Or(m.Name, noun+"-"+m.ID.String()[:8])
	var err error
	m.Bytes, err = layout.Volume(spec.Dims, spec.Element.Size)
	if err != nil {
		err = errs.Invalidf("%w", err)
	}
	m.Buffer = &backend.Buffer{Size: m.Bytes, Flags: spec.Flags, Properties: spec.Properties}
	if err == nil && spec.Properties != nil && d != nil && !d.Backend.Info.Properties {
		err = errs.Unsupportedf("buffer properties need OpenCL 3.0, and the device has %s", d.Backend.Info.Version)
	}
	return m, err
}

// NewBuffer allocates a buffer. With cl.CopyHostPtr or cl.UseHostPtr, data is its contents.
func (d *Device) NewBuffer(spec Spec, data unsafe.Pointer) (*Owner, error) {
	m, err := d.describe(spec, "buffer")
	if err != nil {
		return nil, err
	}
	if m.wrapped() && m.Bytes > 0 {
		m.host, m.WrappedAt = data, uintptr(data)
	}
	return m.allocate(func() error {
		return d.Backend.Allocate(m.Buffer, backend.Contents{Data: data, Zeros: !spec.Uninitialized})
	})
}

// NewImage allocates an image of zero pixels, whose format and size have been checked.
func (d *Device) NewImage(spec Spec, format cl.ImageFormat) (*Owner, error) {
	m, err := d.describe(spec, "image")
	if err != nil {
		return nil, err
	}
	image := cl.ImageSpec{Flags: spec.Flags, Format: format, PixelSize: spec.Element.Size, Rank: spec.ImageRank, Size: spec.Dims}
	return m.allocate(func() error { return d.Backend.AllocateImage(m.Buffer, image, spec.Element.Type.String()) })
}

// NewTemp describes a buffer that has memory only within a job. It returns one even with an error, or on a nil device.
func (d *Device) NewTemp(spec Spec) (*Owner, error) {
	m, err := d.describe(spec, "temp")
	if err == nil && d != nil {
		err = d.CheckSize(m.Bytes)
	}
	m.Buffer.Pooled = true
	close(m.Released)
	return &Owner{m}, err
}

// allocate takes the lock, and makes the memory the device's, around a create that runs without it.
func (m *Memory) allocate(create func() error) (*Owner, error) {
	d := m.Device
	lock()
	defer unlock()
	if d.closed {
		return nil, d.closedError()
	}
	err := d.lost
	if err == nil && (!m.Optional || !d.HasBudget()) {
		err = d.reserve(m)
	}
	if err == nil {
		err = m.takeOverHost()
	}
	if err == nil && m.Bytes > 0 {
		err = d.useDriverUnlocking(create)
		if refusedForRoom(err) {
			freed := d.pool.Trim(0)
			if freed {
				err = d.useDriverUnlocking(create)
			}
		}
	}
	if err != nil {
		m.giveBackHost()
		d.refund(&m.charge)
		return nil, err
	}
	d.budget.notePeak()
	d.adopt(&m.resource, m.dispose)
	if m.Buffer.Pinned {
		m.lendPinned()
		return &Owner{m}, nil // slices of it do not keep it reachable
	}
	return m.newOwner(), nil
}

func refusedForRoom(err error) bool { return cl.Code(err) == cl.AllocationFailure }

// Sub makes a sub-buffer of the elements from lo up to hi, with the spec's name, if any, and flags.
func (m *Memory) Sub(lo, hi int, spec Spec) (*Owner, error) {
	d, size := m.Device, m.Element.Size
	switch {
	case m.Buffer.Pooled:
		return nil, errs.Invalidf("a Temp has no sub-buffers; use Slice, or another Temp")
	case lo < 0 || hi < lo || hi > m.Bytes/size:
		return nil, errs.Invalidf("[%d:%d] is outside its %d elements", lo, hi, m.Bytes/size)
	}
	var namesake *Memory
	if spec.Name == "" {
		namesake = cmp.Or(m.namesake, m)
		spec.Name = m.subName(namesake, lo, hi)
	}
	spec.Dims = [3]int{hi - lo, 1, 1}
	sub, err := d.describe(spec, "")
	sub.namesake = namesake
	if err == nil {
		err = m.CheckAligned(lo*size, sub.Bytes)
	}
	if err != nil {
		return nil, err
	}
	sub.Parent, sub.Root = m, m.Root
	sub.Offset = m.Offset + lo*size
	sub.WrappedAt = m.WrappedAt
	// The driver's sub-buffer inherits the allocation's flags. Stricter ones are checked as commands are built.
	sub.Buffer.Root, sub.Buffer.Offset, sub.Buffer.Flags = m.Root.Buffer, sub.Offset, m.Root.Flags

	lock()
	defer unlock()
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	m.users++
	m.Root.openSubs++
	if err := d.useDriverUnlocking(func() error { return d.Backend.Divide(sub.Buffer) }); err != nil {
		m.Root.openSubs--
		m.unuse()
		return nil, err
	}
	d.adopt(&sub.resource, sub.dispose)
	return sub.newOwner(), nil
}

// subName adds the bounds to m's name. A name that has many already starts again from the namesake's, or memory would
// grow with the square of the depth.
func (m *Memory) subName(namesake *Memory, lo, hi int) string {
	const longestBounds = 40
	if len(m.Name)-len(namesake.Name) < longestBounds {
		return fmt.Sprintf("%s[%d:%d]", m.Name, lo, hi)
	}
	before := (m.Offset - namesake.Offset) / m.Element.Size
	return fmt.Sprintf("%s[%d:%d]", namesake.Name, before+lo, before+hi)
}

// CheckAligned checks that a sub-buffer could start at the offset.
func (m *Memory) CheckAligned(offset, size int) error {
	if align := m.Device.Backend.Info.Align; size > 0 && offset%align != 0 {
		return errs.Invalidf("element %d of %s is at byte %d, which is not a multiple of the device's alignment of %d bytes",
			offset/m.Element.Size, m.Name, offset, align)
	}
	return nil
}

// Closed reports whether the memory or its device has been closed.
func (m *Memory) Closed() bool {
	lock()
	defer unlock()
	return m.closed || m.Device.closed
}

// Mappings returns the number of mappings that are open now.
func (m *Memory) Mappings() int {
	lock()
	defer unlock()
	return m.mappings
}

// Extent returns the memory's bytes within its allocation.
func (m *Memory) Extent() hazard.Span {
	return hazard.Span{Lo: uintptr(m.Offset), Hi: uintptr(m.Offset + m.Bytes)}
}

// OneMapPerAddress reports whether readers that map the memory at one offset must share a mapping.
func (m *Memory) OneMapPerAddress() bool {
	quirks := m.Device.Backend.Quirks
	return quirks.Has(cl.OneMapPerAddress) || quirks.Has(cl.OneWrappedMapPerAddress) && m.wrapped()
}

func (m *Memory) checkOpen() error {
	switch {
	case m.Device.closed:
		return fmt.Errorf("%s: %w", m.Name, m.Device.closedError())
	case m.closed:
		return fmt.Errorf("%s is %w", m.Name, errs.ErrClosed)
	}
	return nil
}

func (m *Memory) dispose() {
	d := m.Device
	d.budget.noteClosing(m, false)
	d.refund(&m.charge)
	if m.host != nil {
		d.busy++
		go m.freeHost()
		return
	}
	g := m.Buffer.Garbage()
	g.Done = m.Released
	d.Backend.ReleaseLater(g)
	if m.Parent != nil {
		m.Parent.unuse()
	}
}
