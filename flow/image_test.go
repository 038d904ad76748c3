package flow_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

const imageSource = `
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void transpose(write_only image2d_t dst, read_only image2d_t src) {
	int2 at = (int2)(get_global_id(0), get_global_id(1));
	write_imagef(dst, at.yx, read_imagef(src, nearest, at));
}
kernel void column(global uint4 *dst, read_only image3d_t src, int x, int y) {
	int z = get_global_id(0);
	dst[z] = read_imageui(src, nearest, (int4)(x, y, z, 0));
}`

func setUpImages(t *testing.T, opts ...clmem.Option) *fixture {
	t.Helper()
	f := setUp(t, opts...)
	if !f.dev.Info().Images {
		t.Skip("the device has no images")
	}
	return f
}

func newTestImage[T any](f *fixture, dims [3]int, opts ...clmem.BufferOption) (*clmem.Image[T], error) {
	if dims[2] == 1 {
		return clmem.NewImage2D[T](f.dev, dims[0], dims[1], opts...)
	}
	return clmem.NewImage3D[T](f.dev, dims[0], dims[1], dims[2], opts...)
}

// imageCopies moves random boxes between a new image and slices, rectangles and sub-buffers.
func imageCopies[T comparable](f *fixture, required bool, opts ...clmem.BufferOption) {
	rng := seeded(1)
	for _, dims := range [][3]int{{7, 5, 1}, {5, 4, 3}} {
		image, err := newTestImage[T](f, dims, opts...)
		if !required && errors.Is(err, clmem.ErrUnsupported) {
			continue
		}
		f.check(err)
		pixels := make([]T, dims[0]*dims[1]*dims[2])
		align := f.dev.Info().Align
		grid := newGridMirror[T](f, rng, [3]int{16, align / 16, 4})
		sub := grid.sub(f, align, 3*align)
		for round := range 12 {
			size := randomBoxSize(rng, dims)
			origin := randomOrigin(rng, dims, size)
			box := mirrorPart[T]{model: pixels, indices: boxIndices(origin, size, dims[0], dims[0]*dims[1])}
			n := len(box.indices)
			part := []mirrorPart[T]{grid.randomSlice(rng, n), grid.randomRect(rng, size), sub.randomSlice(rng, n)}[round%3]
			if round%2 == 0 {
				box.set(part.get())
				f.start(flow.CopyToImage(image, origin, size, part.View))
			} else {
				part.set(box.get())
				f.start(flow.CopyFromImage(part.View, image, origin, size))
			}
		}
		grid.verify(f, fmt.Sprint("boxes of ", image))
		f.run(flow.CopyFromImage(grid.Slice(0, len(pixels)), image, [3]int{}, dims))
		sameElements(f, fmt.Sprint("all of ", image), fetch(f, grid.Slice(0, len(pixels))), pixels)
	}
}

func TestImageCopiesEqualTheHostModel(t *testing.T) {
	f := setUpImages(t)
	imageCopies[[4]uint8](f, true)
	imageCopies[[4]uint8](f, true, clmem.Normalized())
	imageCopies[[4]int16](f, true)
	imageCopies[[4]uint32](f, true)
	imageCopies[[4]float32](f, true)
	imageCopies[uint8](f, false)
	imageCopies[int8](f, false, clmem.Normalized())
	imageCopies[[2]uint16](f, false)
	imageCopies[float32](f, false)
	imageCopies[complex64](f, false)
	imageCopies[[4]uint8](setUpImages(t, cltest.Discrete()), true)
}

// The host reaches an image only through copies, which no flag binds.
func TestImageCopiesIgnoreAccessFlags(t *testing.T) {
	f := setUpImages(t)
	for _, flag := range hostFlags {
		imageCopies[[4]uint8](f, true, flag.option)
	}
	imageCopies[[4]uint8](f, true, clmem.KernelAccess(clmem.ReadOnly))
	imageCopies[[4]uint8](f, false, clmem.KernelAccess(clmem.WriteOnly))
}

func TestKernelsReadAndWriteImagesInOrder(t *testing.T) {
	f := setUpImages(t)
	program, err := flow.Build(f.dev, imageSource)
	f.check(err)
	wide, tall := [3]int{4, 2, 1}, [3]int{2, 4, 1}
	bytes := newMirror(f, "From", noise[[4]uint8](seeded(2), 8))
	src, err := newTestImage[[4]uint8](f, wide, clmem.Normalized(), clmem.KernelAccess(clmem.ReadOnly))
	f.check(err)
	dst, err := newTestImage[[4]float32](f, tall, clmem.KernelAccess(clmem.WriteOnly))
	f.check(err)
	floats, err := clmem.New[[4]float32](f.dev, 8)
	f.check(err)
	steps := []flow.Command{
		flow.CopyToImage(src, [3]int{}, wide, bytes.Buffer),
		program.Kernel("transpose").Over(4, 2).With(dst, src),
		flow.CopyFromImage(floats, dst, [3]int{}, tall),
	}
	f.start(steps...)
	for i, pixel := range fetch(f, floats) {
		for c, got := range pixel {
			if want := float64(bytes.model[i%2*4+i/2][c]) / 255; math.Abs(float64(got)-want) > 1e-6 {
				f.Fatalf("channel %d of pixel %d is %v, want %v", c, i, got, want)
			}
		}
	}
	graph, err := flow.NewGraph(steps...)
	f.check(err)
	sameElements(f, "the kernel's waits", graph.Steps()[1].WaitsFor, []int{0})
	sameElements(f, "the copy's waits", graph.Steps()[2].WaitsFor, []int{1})

	dims := [3]int{3, 2, 4}
	voxels := newGridMirror[[4]uint32](f, seeded(3), dims)
	volume, err := newTestImage[[4]uint32](f, dims)
	f.check(err)
	column := newMirror(f, "New", make([][4]uint32, 4))
	f.run(flow.CopyToImage(volume, [3]int{}, dims, voxels.Buffer), program.Kernel("column").Over(4).With(column.Buffer, volume, 2, 1))
	sameElements(f, "column", fetch(f, column.Buffer), voxels.rect([3]int{2, 1}, [3]int{1, 1, 4}).get())

	transpose := program.Kernel("transpose").Over(4, 2)
	f.refuses(transpose.With(dst, floats), clmem.ErrInvalid, "it takes an image, not the buffer")
	f.refuses(transpose.With(dst, volume), clmem.ErrInvalid, "is a 3D image")
	f.refuses(transpose.With(src, src), clmem.ErrInvalid, "KernelAccess(ReadOnly)")
	f.refuses(transpose.With(dst, dst), clmem.ErrInvalid, "KernelAccess(WriteOnly)")
	f.refuses(program.Kernel("column").Over(4).With(volume, volume, 0, 0), clmem.ErrInvalid, "is a 3D image")
}

func TestBadImageCopiesGetTheSameErrorEverywhere(t *testing.T) {
	f := setUpImages(t)
	dims := [3]int{4, 2, 1}
	image, err := newTestImage[[4]uint8](f, dims, clmem.Name("picture"))
	f.check(err)
	x := newGridMirror[[4]uint8](f, seeded(4), [3]int{4, 4, 1}, clmem.Name("x"))
	far := newMirror(setUp(t), "New", make([][4]uint8, 8), clmem.Name("far"))
	for want, c := range map[string]struct {
		origin, size [3]int
		buffer       clmem.Region[[4]uint8]
	}{
		"leaves the bounds [4 2 1] in x":             {[3]int{1}, dims, x.Slice(0, 8)},
		"leaves the bounds [4 2 1] in z":             {[3]int{0, 0, 1}, dims, x.Slice(0, 8)},
		"x[0:7] has 7":                               {[3]int{}, dims, x.Slice(0, 7)},
		"differ in shape":                            {[3]int{}, dims, x.Rect([3]int{}, [3]int{2, 4, 1})},
		"picture and far are on different devices":   {[3]int{}, dims, far.Buffer},
		"slice [9:17] is outside the 16 elements of": {[3]int{}, dims, x.Slice(9, 17)},
	} {
		f.refuses(flow.CopyToImage(image, c.origin, c.size, c.buffer), clmem.ErrInvalid, "picture", want)
		f.refuses(flow.CopyFromImage(c.buffer, image, c.origin, c.size), clmem.ErrInvalid, "picture", want)
	}
	f.refuses(flow.CopyToImage(nil, [3]int{}, dims, x.Slice(0, 8)), clmem.ErrInvalid, "nil")
	f.run(flow.CopyToImage(image, [3]int{}, [3]int{}, x.Slice(0, 0)))
	f.check(image.Close())
	f.refuses(flow.CopyToImage(image, [3]int{}, dims, x.Slice(0, 8)), clmem.ErrClosed, "picture")
	x.verify(f, "x")
}
