package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// photos runs the program, and returns what it said.
func photos(interrupt context.Context, args ...string) (string, error) {
	var said strings.Builder
	c := command{log: log.New(&said, "", 0)}
	err := c.run(interrupt, args, io.Discard)
	return said.String(), err
}

func folderOf(t testing.TB, files map[string][]byte) string {
	t.Helper()
	folder := t.TempDir()
	for name, data := range files {
		clitest.Check(t, os.WriteFile(filepath.Join(folder, name), data, 0o600))
	}
	return folder
}

func namesIn(t testing.TB, folder string) (names []string) {
	t.Helper()
	files, err := os.ReadDir(folder)
	clitest.Check(t, err)
	for _, f := range files {
		names = append(names, f.Name())
	}
	return names
}

func encoded(t testing.TB, img image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	clitest.Check(t, jpeg.Encode(&data, img, &jpeg.Options{Quality: 85}))
	return data.Bytes()
}

func decoded(t testing.TB, data []byte) image.Image {
	t.Helper()
	img, err := jpeg.Decode(bytes.NewReader(data))
	clitest.Check(t, err)
	return img
}

func segment(marker byte, data ...byte) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(2+len(data))), data...)
}

// withExif puts EXIF data, a TIFF structure, after a JPEG's first marker.
func withExif(photo, tiff []byte) []byte {
	return slices.Concat(photo[:2], segment(0xe1, append([]byte("Exif\x00\x00"), tiff...)...), photo[2:])
}

// orientationTag is a TIFF structure with that one tag. Cameras use either byte order.
func orientationTag(bigEndian bool, orientation byte) []byte {
	if bigEndian {
		return []byte{'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0, 0, 0, 0, 0}
	}
	return []byte{'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 0x01, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0, 0, 0, 0, 0}
}

// flatJPEG makes the kinds of JPEG that Go cannot encode, out of flat blocks. Each component has its sampling
// factors. Each block's mean differs from the last of its component by a step of 64 to 127, up or down.
func flatJPEG(width, height byte, sampling []byte, steps ...int) []byte {
	frame := []byte{8, 0, height, 0, width, byte(len(sampling))}
	scan := []byte{byte(len(sampling))}
	for i, factors := range sampling {
		frame = append(frame, byte(i+1), factors, 0)
		scan = append(scan, byte(i+1), 0)
	}
	var adobe []byte
	if len(sampling) == 4 {
		adobe = segment(0xee, 'A', 'd', 'o', 'b', 'e', 0, 100, 0, 0, 0, 0, 0) // CMYK, with the inks inverted
	}
	data := make([]byte, (9*len(steps)+7)/8+1)
	for i, step := range steps { // nine bits: the only code for a mean, the step, and the only code for the rest
		if step < 0 {
			step += 127
		}
		at := data[9*i/8:]
		binary.BigEndian.PutUint16(at, binary.BigEndian.Uint16(at)|uint16(step)<<(8-i%8))
	}
	scan = append(scan, 0, 63, 0)
	oneCode := func(table, symbol byte) []byte {
		return slices.Concat([]byte{table, 1}, make([]byte, 15), []byte{symbol})
	}
	codes := slices.Concat(oneCode(0x00, 7), oneCode(0x10, 0))
	quantizers := append([]byte{0}, bytes.Repeat([]byte{16}, 64)...)
	return slices.Concat(
		[]byte(startOfImage),
		adobe,
		segment(0xdb, quantizers...),
		segment(0xc0, frame...),
		segment(0xc4, codes...),
		segment(0xda, scan...),
		data[:len(data)-1],
		[]byte{0xff, 0xd9},
	)
}

func cyanJPEG() []byte { return flatJPEG(8, 8, []byte{0x11, 0x11, 0x11, 0x11}, -127, 64, 64, 64) }

// plainShrink is the device's job in plain Go: each new pixel is the mean of the area that it covers.
func plainShrink(img image.Image, size image.Point) *image.RGBA {
	return plainShrinkRows(plainShrinkRows(img, size.X), size.Y)
}

// plainShrinkRows shrinks the rows, and makes them columns.
func plainShrinkRows(img image.Image, width int) *image.RGBA {
	full := img.Bounds().Size()
	out := image.NewRGBA(image.Rect(0, 0, full.Y, width))
	for y := range full.Y {
		sums := make([][3]int, width)
		for part := range full.X * width { // each old pixel is width parts, and each new one full.X
			c := color.RGBAModel.Convert(img.At(part/width, y)).(color.RGBA)
			sum := &sums[part/full.X]
			sum[0], sum[1], sum[2] = sum[0]+int(c.R), sum[1]+int(c.G), sum[2]+int(c.B)
		}
		mean := func(sum int) uint8 { return uint8((sum + full.X/2) / full.X) }
		for x, sum := range sums {
			out.SetRGBA(y, x, color.RGBA{mean(sum[0]), mean(sum[1]), mean(sum[2]), 255})
		}
	}
	return out
}

// upright follows EXIF's own table, which says which side of the scene the first row and column are.
func upright(img image.Image, orientation byte) image.Image {
	table := strings.Fields("top-left top-right bottom-right bottom-left left-top right-top right-bottom left-bottom")
	sides := table[orientation-1]
	size := img.Bounds().Size()
	turned := strings.HasPrefix(sides, "left") || strings.HasPrefix(sides, "right")
	if turned {
		size.X, size.Y = size.Y, size.X
	}
	out := image.NewRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		for x := range size.X {
			at := image.Pt(x, y)
			if strings.Contains(sides, "right") {
				at.X = size.X - 1 - x
			}
			if strings.Contains(sides, "bottom") {
				at.Y = size.Y - 1 - y
			}
			if turned {
				at.X, at.Y = at.Y, at.X
			}
			out.Set(x, y, img.At(at.X, at.Y))
		}
	}
	return out
}
