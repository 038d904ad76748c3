package engine

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

var channelTypes = map[reflect.Kind]struct {
	size              int
	plain, normalized uint32
}{
	reflect.Int8: {1, cl.SignedInt8, cl.SnormInt8}, reflect.Uint8: {1, cl.UnsignedInt8, cl.UnormInt8},
	reflect.Int16: {2, cl.SignedInt16, cl.SnormInt16}, reflect.Uint16: {2, cl.UnsignedInt16, cl.UnormInt16},
	reflect.Int32: {4, cl.SignedInt32, 0}, reflect.Uint32: {4, cl.UnsignedInt32, 0},
	reflect.Float32: {4, cl.Float, 0},
}

var channelOrders = map[int]uint32{1: cl.OrderR, 2: cl.OrderRG, 4: cl.OrderRGBA}

func imageFormat(pixel *layout.Element, normalized bool) (cl.ImageFormat, error) {
	channel, ok := channelTypes[pixel.Component]
	if !ok || channelOrders[pixel.Size/channel.size] == 0 {
		return cl.ImageFormat{}, Invalidf("a pixel is 1, 2 or 4 channels of float32 or of one integer type up to 32 bits, not %s", pixel.Type)
	}
	format := cl.ImageFormat{Order: channelOrders[pixel.Size/channel.size], Type: channel.plain}
	if normalized {
		if format.Type = channel.normalized; format.Type == 0 {
			return format, Invalidf("only channels of 8 or 16 bits can be Normalized, not %s", pixel.Type)
		}
	}
	return format, nil
}

// NewImage allocates an image of zero pixels.
func (d *Device) NewImage(spec Spec) (Region, error) {
	m, err := newMemory(d, spec, "image")
	if err != nil {
		return Region{}, err
	}
	image := cl.ImageSpec{Flags: spec.Flags, PixelSize: spec.Element.Size, Rank: spec.ImageRank, Size: spec.Dims}
	if image.Format, err = imageFormat(spec.Element, spec.Normalized); err != nil {
		return Region{}, err
	}
	if !d.Info.Images {
		return Region{}, unsupportedf("it has no images")
	}
	limit := d.Info.MaxImage2D
	if spec.ImageRank == 3 {
		limit = d.Info.MaxImage3D
	}
	for axis, side := range spec.Dims {
		if side < 1 || side > limit[axis] {
			return Region{}, Invalidf("size %s must lie between 1 and %s", layout.FormatDims(spec.Dims), layout.FormatDims(limit))
		}
	}
	if err := m.allocate(func() error { return m.createImage(image) }); err != nil {
		return Region{}, err
	}
	return wholeOf(m), nil
}

func (m *Memory) createImage(image cl.ImageSpec) error {
	d := m.device
	formats, err := d.driver.ImageFormats(d.context, image)
	if err != nil {
		return err
	}
	if !slices.Contains(formats, image.Format) {
		return unsupportedf("no %dD images of %s; four channels are the most widely supported", image.Rank, m.Element.Type)
	}
	if m.handle, err = d.driver.CreateImage(d.context, image); err != nil {
		return err
	}
	_, err = d.runNow(d.side, func(s *sender) {
		c := s.next(cl.OpZeroImage)
		c.Dst, c.Size = m.handle, m.Dims
	})
	return err
}

// CopyImage copies between a box of an image and a buffer.
func CopyImage(direction cl.Op, image Region, origin, size [3]int, buffer Region) *Command {
	toImage := direction == cl.OpCopyToImage
	pixels := Rect(image, origin, size)
	c := &Command{verb: "copy", dst: buffer, src: pixels}
	if toImage {
		c.dst, c.src = pixels, buffer
	}
	if !c.checkCopy() {
		return c
	}
	if a, b := pixels.memory(), buffer.memory(); a.device != b.device {
		return c.invalid(fmt.Errorf("%s and %s are on different devices; Copy between buffers first", a.Name, b.Name))
	}
	// The buffer side of an image copy has no pitches.
	indirect := !buffer.shape.Contiguous() || buffer.memory().mishandledInRects()
	return c.enqueues(computeLane, func(s *sender, _ *op) {
		linear := buffer.place()
		if indirect {
			linear = s.temporary(buffer.shape.Bytes(), nil)
		}
		if indirect && toImage {
			s.copy(linear, buffer.place())
		}
		call := s.next(direction)
		call.Origin, call.Size = origin, size
		if toImage {
			call.Dst, call.Src, call.From.Offset = pixels.memory().handle, linear.handle, linear.shape.Offset
		} else {
			call.Dst, call.Src, call.To.Offset = linear.handle, pixels.memory().handle, linear.shape.Offset
		}
		if indirect && !toImage {
			s.copy(buffer.place(), linear)
		}
	})
}
