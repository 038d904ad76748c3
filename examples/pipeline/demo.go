package main

import (
	"bufio"
	"fmt"
	"image"
	"image/color"
	"io"
	"math"
)

// A clip is a generated video: a slow pan across a Julia set.
type clip struct{ width, height, frames int }

// open returns the clip as a Y4M stream. Closing it ends the goroutine that writes it.
func (c clip) open() io.ReadCloser {
	scene := julia(c.width+c.frames, c.height)
	r, w := io.Pipe()
	go func() { w.CloseWithError(c.write(w, scene)) }()
	return r
}

func (c clip) write(to io.Writer, scene *image.YCbCr) error {
	w := bufio.NewWriterSize(to, 1<<20)
	fmt.Fprintf(w, "YUV4MPEG2 W%d H%d F30:1 Ip A1:1 C444 XCOLORRANGE=FULL\n", c.width, c.height)
	for left := range c.frames {
		fmt.Fprintln(w, "FRAME")
		for _, plane := range [][]byte{scene.Y, scene.Cb, scene.Cr} {
			for y := range c.height {
				start := scene.YOffset(left, y)
				if _, err := w.Write(plane[start : start+c.width]); err != nil {
					return err
				}
			}
		}
	}
	return w.Flush()
}

func julia(width, height int) *image.YCbCr {
	img := image.NewYCbCr(image.Rect(0, 0, width, height), image.YCbCrSubsampleRatio444)
	scale := 1.8 / float64(height)
	for y := range height {
		for x := range width {
			z := complex(float64(x-width/2)*scale, float64(y-height/2)*scale)
			turns := escapeTime(z)
			// Three waves out of step run from dark blue through white to orange.
			wave := func(phase float64) uint8 { return uint8(127.5 - 127.5*math.Cos(turns/22+phase)) }
			i := img.YOffset(x, y)
			img.Y[i], img.Cb[i], img.Cr[i] = color.RGBToYCbCr(wave(0), wave(0.4), wave(0.8))
		}
	}
	return img
}

// escapeTime counts the turns of z*z + c until z is far away, with a fraction that hides the steps.
func escapeTime(z complex128) float64 {
	const c, limit = -0.79 + 0.15i, 270
	for turn := range limit {
		if r := real(z)*real(z) + imag(z)*imag(z); r > 256 {
			return float64(turn) - math.Log2(math.Log2(r))
		}
		z = z*z + c
	}
	return limit
}
