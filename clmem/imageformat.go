package clmem

import (
	"reflect"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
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
		return cl.ImageFormat{}, errs.Invalidf("a pixel is 1, 2 or 4 channels of float32 or of one integer type up to 32 bits, not %s",
			pixel.Type)
	}
	format := cl.ImageFormat{Order: channelOrders[pixel.Size/channel.size], Type: channel.plain}
	if normalized {
		format.Type = channel.normalized
		if format.Type == 0 {
			return format, errs.Invalidf("only channels of 8 or 16 bits can be Normalized, not %s", pixel.Type)
		}
	}
	return format, nil
}

// checkImage returns the image's format, if the device could have it.
func checkImage(spec engine.Spec, info *cl.DeviceInfo) (cl.ImageFormat, error) {
	if _, err := layout.Volume(spec.Dims, spec.Element.Size); err != nil {
		return cl.ImageFormat{}, errs.Invalidf("%w", err)
	}
	format, err := imageFormat(spec.Element, spec.Normalized)
	if err != nil {
		return format, err
	}
	if !info.Images {
		return format, errs.Unsupportedf("it has no images")
	}
	limit := info.MaxImage2D
	if spec.ImageRank == 3 {
		limit = info.MaxImage3D
	}
	for axis, side := range spec.Dims {
		if side < 1 || side > limit[axis] {
			return format, errs.Invalidf("size %s must lie between 1 and %s", layout.FormatDims(spec.Dims), layout.FormatDims(limit))
		}
	}
	return format, nil
}
