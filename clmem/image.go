package clmem

import (
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// Image is a 2D or 3D array of pixels that kernels read and write through OpenCL's image
// functions. flow.CopyToImage and flow.CopyFromImage move pixels between it and buffers.
//
// The pixel type sets the format. It has one, two or four channels (R, RG or RGBA) of float32
// or of one integer type up to 32 bits, such as float32 or [4]uint8. See also [Normalized].
// Every device with images has the four-channel formats; one that it lacks is [ErrUnsupported].
type Image[T any] struct {
	region
	memory *engine.Memory
}

// NewImage2D allocates an image2d_t of zero pixels.
func NewImage2D[T any](d *Device, w, h int, opts ...BufferOption) (*Image[T], error) {
	return newImage[T](d, engine.Spec{Dims: [3]int{w, h, 1}, ImageRank: 2}, opts)
}

// NewImage3D allocates an image3d_t of zero pixels.
func NewImage3D[T any](d *Device, w, h, depth int, opts ...BufferOption) (*Image[T], error) {
	return newImage[T](d, engine.Spec{Dims: [3]int{w, h, depth}, ImageRank: 3}, opts)
}

func newImage[T any](d *Device, spec engine.Spec, opts []BufferOption) (*Image[T], error) {
	device, spec, err := configure[T](d, spec, opts)
	if err != nil {
		return nil, allocationError[T]("image", spec, err)
	}
	format, err := checkImage(spec, &device.Backend.Info)
	if err != nil {
		return nil, allocationError[T]("image", spec, err)
	}
	owner, err := device.NewImage(spec, format)
	if err != nil {
		return nil, allocationError[T]("image", spec, err)
	}
	return &Image[T]{region: command.Whole(owner), memory: owner.Memory}, nil
}

// Dims returns the width, height and depth in pixels. A 2D image has depth 1.
func (im *Image[T]) Dims() [3]int { return command.Size(command.RegionOf(im)) }

// Info returns the image's description.
func (im *Image[T]) Info() BufferInfo { return infoOf(im.memory) }

// String gives the name, shape, type, size and flags.
func (im *Image[T]) String() string {
	if im == nil || im.memory == nil {
		return "nil image"
	}
	return describeMemory(im.memory)
}

// Close is as for [Buffer.Close].
func (im *Image[T]) Close() error {
	if im != nil && im.memory != nil {
		im.memory.Close()
	}
	return nil
}

// Released returns a channel that is closed once the image has been closed and freed.
func (im *Image[T]) Released() <-chan struct{} { return im.memory.Released }
