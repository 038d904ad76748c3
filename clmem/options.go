package clmem

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Access is what kernels, or the host, may do with a buffer.
type Access int

// The kinds of access.
const (
	ReadWrite Access = iota
	ReadOnly
	WriteOnly
)

// String returns the constant's name.
func (a Access) String() string {
	if a < ReadWrite || a > WriteOnly {
		return fmt.Sprintf("Access(%d)", int(a))
	}
	return [...]string{"ReadWrite", "ReadOnly", "WriteOnly"}[a]
}

// BufferOption changes how a buffer or an image is made. Options that contradict each other are [ErrInvalid].
type BufferOption func(*bufferConfig)

type bufferConfig = engine.BufferConfig

// Name names the memory in errors, graphs and traces. The default is made from its ID.
func Name(name string) BufferOption { return func(c *bufferConfig) { c.Name = name } }

// KernelAccess says what kernels do with the memory. ReadOnly is a promise that none writes it, so they count as its
// readers whatever their signatures say. Transfers, copies and fills are not bound by it.
func KernelAccess(a Access) BufferOption {
	return func(c *bufferConfig) {
		setAccess(c, &c.KernelOption, "KernelAccess", a, cl.KernelReadOnly, cl.KernelWriteOnly)
	}
}

// HostAccess limits the host's reads, writes and maps, so that the driver may place the
// memory better. Kernels, copies and fills are not bound by it, nor is the data given to [From].
func HostAccess(a Access) BufferOption {
	return func(c *bufferConfig) {
		setAccess(c, &c.HostOption, "HostAccess", a, cl.HostReadOnly, cl.HostWriteOnly)
	}
}

// NoHostAccess is the [HostAccess] that allows nothing.
func NoHostAccess() BufferOption {
	return func(c *bufferConfig) { setFlags(c, &c.HostOption, "NoHostAccess", cl.HostFlags, cl.HostNoAccess) }
}

// HostMemory allocates a buffer in host memory that the device can reach. It is
// quick to map, but kernels on a discrete device read it across the bus.
func HostMemory() BufferOption { return func(c *bufferConfig) { c.Flags |= cl.AllocHostPtr } }

// Uninitialized skips zeroing a new buffer.
func Uninitialized() BufferOption { return func(c *bufferConfig) { c.Uninitialized = true } }

// Properties makes a buffer with OpenCL 3.0 properties, which extensions define. They
// are pairs of name and value, without the final zero. Before OpenCL 3.0 it is [ErrUnsupported].
func Properties(pairs ...uint64) BufferOption {
	kept := append([]uint64{}, pairs...)
	return func(c *bufferConfig) {
		c.Properties = kept
		for pair := range slices.Chunk(kept, 2) {
			if len(pair) != 2 || pair[0] == 0 {
				c.Err = errs.Invalidf("Properties%#x are not pairs of a name and a value, without the final zero", kept)
			}
		}
	}
}

// Normalized makes kernels see an image's 8-bit or 16-bit channels as floats: from 0 to 1, or from -1 to 1 if signed.
func Normalized() BufferOption { return func(c *bufferConfig) { c.Normalized = true } }

func setAccess(c *bufferConfig, setBy *string, option string, a Access, readOnly, writeOnly cl.MemFlags) {
	option = fmt.Sprintf("%s(%v)", option, a)
	flag, ok := map[Access]cl.MemFlags{ReadWrite: 0, ReadOnly: readOnly, WriteOnly: writeOnly}[a]
	if !ok {
		c.Err = errs.Invalidf("%s is not ReadWrite, ReadOnly or WriteOnly", option)
	}
	group := readOnly | writeOnly
	if group&cl.HostFlags != 0 {
		group = cl.HostFlags
	}
	setFlags(c, setBy, option, group, flag)
}

func setFlags(c *bufferConfig, setBy *string, option string, group, flag cl.MemFlags) {
	if *setBy != "" && *setBy != option {
		c.Err = errs.Invalidf("%s contradicts %s", option, *setBy)
	}
	*setBy = option
	c.Flags = c.Flags&^group | flag
}

func apply(spec engine.Spec, opts []BufferOption) bufferConfig {
	c := bufferConfig{Spec: spec}
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	return c
}

// restrict applies the options on top of the spec of memory that exists. The noun stands for that in errors.
func restrict(parent engine.Spec, noun string, opts []BufferOption) (engine.Spec, error) {
	inherited := parent
	inherited.Name, inherited.Uninitialized, inherited.Properties = "", false, nil
	c := apply(inherited, opts)
	loosens := func(group, strictest cl.MemFlags) bool {
		return parent.Flags&group != 0 && c.Flags&group != parent.Flags&group && c.Flags&strictest == 0
	}
	switch {
	case c.Err != nil:
	case c.Uninitialized || c.Normalized || c.Properties != nil || c.Flags&cl.AllocHostPtr != parent.Flags&cl.AllocHostPtr:
		c.Err = errs.Invalidf("the memory is %s's, so the only options are Name, KernelAccess, HostAccess and NoHostAccess", noun)
	case loosens(cl.KernelFlags, 0):
		c.Err = errs.Invalidf("%s allows what %s forbids", c.KernelOption, noun)
	case loosens(cl.HostFlags, cl.HostNoAccess):
		c.Err = errs.Invalidf("%s allows what %s forbids", c.HostOption, noun)
	}
	c.Properties = parent.Properties
	return c.Spec, c.Err
}

// configure applies the options on top of spec, for elements of type T.
func configure[T any](d *Device, spec engine.Spec, opts []BufferOption) (*engine.Device, engine.Spec, error) {
	c := apply(spec, opts)
	device, err := engine.DeviceOf(d)
	if err != nil {
		return nil, c.Spec, err
	}
	c.Element, err = layout.ElementOf(reflect.TypeFor[T]())
	if err != nil {
		return device, c.Spec, errs.Invalidf("%w", err)
	}
	switch {
	case c.Err != nil:
	case c.Uninitialized && c.Flags&(cl.CopyHostPtr|cl.UseHostPtr) != 0:
		c.Err = errs.Invalidf("Uninitialized contradicts giving the data")
	case c.Flags&cl.UseHostPtr != 0 && c.Flags&cl.AllocHostPtr != 0:
		c.Err = errs.Invalidf("HostMemory contradicts Wrap, which brings its own")
	case c.ImageRank == 0 && c.Normalized:
		c.Err = errs.Invalidf("Normalized is for images")
	case c.ImageRank != 0 && (c.Flags&cl.AllocHostPtr != 0 || c.Uninitialized || c.Properties != nil):
		c.Err = errs.Invalidf("HostMemory, Uninitialized and Properties are for buffers")
	}
	return device, c.Spec, c.Err
}

// allocationError names what could not be made.
func allocationError[T any](noun string, spec engine.Spec, err error) error {
	if spec.Name != "" {
		noun += " " + spec.Name
	}
	return fmt.Errorf("clmem: new %s of %s %s: %w", noun, layout.FormatDims(spec.Dims), reflect.TypeFor[T](), err)
}
