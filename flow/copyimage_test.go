package flow_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// imageMirror is an image with a host model of its pixels.
type imageMirror[T comparable] struct {
	*clmem.Image[T]
	pixels mirror[T] // a buffer of the image's shape, whose model is the image's
}

func newImageMirror[T comparable](f *fixture, seed uint64, dims [3]int, opts ...clmem.BufferOption) imageMirror[T] {
	f.Helper()
	image, err := newTestImage[T](f, dims, opts...)
	f.check(err)
	m := imageMirror[T]{image, newGridMirror[T](f, seeded(seed), dims)}
	f.run(m.load())
	return m
}

func (m imageMirror[T]) load() flow.Command {
	return flow.CopyToImage(m.Image, [3]int{}, m.Dims(), m.pixels.Buffer)
}

func (m imageMirror[T]) save() flow.Command {
	return flow.CopyFromImage(m.pixels.Buffer, m.Image, [3]int{}, m.Dims())
}

func (m imageMirror[T]) verify(f *fixture, what string) {
	f.Helper()
	f.run(m.save())
	m.pixels.verify(f, what)
}

func copiesBetweenImages[T comparable](f *fixture, opts ...clmem.BufferOption) {
	rng := seeded(1)
	images := []imageMirror[T]{
		newImageMirror[T](f, 1, [3]int{7, 5, 1}), newImageMirror[T](f, 2, [3]int{6, 9, 1}, opts...),
		newImageMirror[T](f, 3, [3]int{5, 4, 3}), newImageMirror[T](f, 4, [3]int{4, 6, 4}, opts...),
	}
	for round := range 3 * len(images) * len(images) {
		dst, src := images[round%len(images)], images[round/len(images)%len(images)]
		a, b := dst.Dims(), src.Dims()
		size := randomBoxSize(rng, [3]int{min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])})
		to, from := randomOrigin(rng, a, size), randomOrigin(rng, b, size)
		cmd, toBox, fromBox := flow.CopyImage(dst.Image, to, src.Image, from, size), dst.pixels.rect(to, size), src.pixels.rect(from, size)
		if toBox.overlaps(fromBox) {
			f.refuses(cmd, clmem.ErrInvalid, "overlap")
			continue
		}
		toBox.set(fromBox.get())
		f.run(cmd)
		dst.verify(f, fmt.Sprintf("%v from %v of %v to %v of %v", size, from, src, to, dst))
	}
}

func TestCopyImageEqualsTheHostModel(t *testing.T) {
	f := setUpImages(t)
	copiesBetweenImages[[4]uint8](f, clmem.Normalized())
	copiesBetweenImages[[4]int16](f, clmem.NoHostAccess())
	copiesBetweenImages[[4]float32](f, clmem.KernelAccess(clmem.ReadOnly))
}

func TestBadCopiesBetweenImagesAreRefused(t *testing.T) {
	f := setUpImages(t)
	var none [3]int
	dims := [3]int{4, 2, 1}
	a, b := newImageMirror[[4]uint8](f, 1, dims, clmem.Name("a")), newImageMirror[[4]uint8](f, 2, dims, clmem.Name("b"))
	far := newImageMirror[[4]uint8](setUp(t), 3, dims, clmem.Name("far"))
	for want, cmd := range map[string]flow.Command{
		"a: the rectangle at [1 0 0]":        flow.CopyImage(a.Image, [3]int{1}, b.Image, none, dims),
		"b: the rectangle at [0 -1 0]":       flow.CopyImage(a.Image, none, b.Image, [3]int{0, -1}, dims),
		"a and far are on different devices": flow.CopyImage(a.Image, none, far.Image, none, dims),
		"overlap in a":                       flow.CopyImage(a.Image, none, a.Image, none, dims),
		"is nil":                             flow.CopyImage(nil, none, a.Image, none, dims),
		"nil":                                flow.RecoverImage[[4]uint8](nil),
	} {
		f.refuses(cmd, clmem.ErrInvalid, want)
	}
	f.run(flow.CopyImage(a.Image, none, b.Image, none, none))
	f.check(b.Close())
	f.refuses(flow.CopyImage(a.Image, none, b.Image, none, dims), clmem.ErrClosed, "b is closed")
	f.refuses(flow.RecoverImage(b.Image), clmem.ErrClosed, "b is closed")
	a.verify(f, "a")
}

func TestASpoiledImageIsHealedInEachWay(t *testing.T) {
	type pixel = [4]float32
	f := setUpImages(t)
	program, err := flow.Build(f.dev, imageSource)
	f.check(err)
	var none [3]int
	dims, transpose := [3]int{2, 2, 1}, program.Kernel("transpose").Over(2, 2)
	good, bad := newImageMirror[pixel](f, 1, dims), newMirror(f, "New", make([]pixel, 4))
	f.fails(f.try(flow.MapFunc(bad.Buffer, flow.ForUpdate, func(context.Context, []pixel) error { return errBoom })), errBoom)
	spoiled := func() imageMirror[pixel] {
		m := newImageMirror[pixel](f, 2, dims, clmem.Name("canvas"))
		f.fails(f.try(flow.CopyToImage(m.Image, none, dims, bad.Buffer)), flow.ErrSpoiled)
		f.fails(f.try(flow.CopyFromImage(bad.Buffer, m.Image, none, dims)), flow.ErrSpoiled, "canvas")
		return m
	}
	p := good.pixels.model

	m := spoiled()
	f.run(flow.RecoverImage(m.Image))
	m.verify(f, "RecoverImage")

	m = spoiled()
	f.run(flow.CopyToImage(m.Image, none, dims, good.pixels.Buffer))
	copy(m.pixels.model, p)
	m.verify(f, "CopyToImage")

	m = spoiled()
	f.fails(f.try(transpose.With(m.Image, good.Image)), flow.ErrSpoiled) // it might write only some pixels
	f.run(transpose.With(flow.OutImage(m.Image), good.Image))
	copy(m.pixels.model, []pixel{p[0], p[2], p[1], p[3]})
	m.verify(f, "OutImage")

	m = spoiled()
	column := [3]int{1, 2, 1}
	f.run(flow.CopyImage(m.Image, none, good.Image, none, column))
	f.fails(f.try(m.save()), flow.ErrSpoiled)
	f.run(flow.CopyImage(m.Image, [3]int{1}, m.Image, none, column))
	copy(m.pixels.model, []pixel{p[0], p[0], p[2], p[2]})
	m.verify(f, "CopyImage")

	f.refuses(transpose.With(m.Image, flow.OutImage(good.Image)), clmem.ErrInvalid, "argument 1", "read_only")
	f.refuses(transpose.With(flow.OutImage[pixel](nil), good.Image), clmem.ErrInvalid, "argument 0", "nil")
}
