package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestThumbnailsAreThoseOfPlainGo(t *testing.T) {
	files, want := map[string][]byte{}, map[string]image.Image{}
	add := func(name string, data []byte, width, height int) {
		files[name] = data
		want[name] = plainShrink(decoded(t, data), image.Pt(width, height))
	}
	wide := encoded(t, rings(image.Pt(37, 23)))
	grey := image.NewGray(image.Rect(0, 0, 20, 40))
	draw.Draw(grey, grey.Rect, rings(grey.Rect.Max), image.Point{}, draw.Src)
	add("IMG_0001.JPG", wide, 16, 10)
	add("grey, été.jpeg", encoded(t, grey), 8, 16)
	add("cmyk.Jpg", cyanJPEG(), 8, 8)
	add("444.jpg", flatJPEG(13, 7, []byte{0x11, 0x11, 0x11}, 64, -64, 64, -90, 100, -70), 13, 7)
	add("422.jpg", flatJPEG(29, 7, []byte{0x21, 0x11, 0x11}, 64, -70, -64, 64, -64, 90, 100, -70), 16, 4)
	add("440.jpg", flatJPEG(7, 29, []byte{0x12, 0x11, 0x11}, 64, -70, -64, 64, -64, 90, 100, -70), 4, 16)
	add("strip.jfif", encoded(t, rings(image.Pt(300, 2))), 16, 1)
	add("dot.jpg", encoded(t, rings(image.Pt(1, 1))), 1, 1)
	add("damaged EXIF.jpg", withExif(wide, []byte("MM\x00*\xff\xff\xff\xff")), 16, 10)
	add("no such turn.jpg", withExif(wide, orientationTag(true, 9)), 16, 10)
	for orientation := byte(1); orientation <= 8; orientation++ {
		name := fmt.Sprintf("turn%d.jpg", orientation)
		add(name, withExif(wide, orientationTag(orientation%2 == 0, orientation)), 16, 10)
		want[name] = upright(want[name], orientation)
	}
	if cyan := (color.RGBA{0, 255, 255, 255}); want["cmyk.Jpg"].At(4, 4) != cyan {
		t.Fatalf("the CMYK photo is %v; want %v", want["cmyk.Jpg"].At(4, 4), cyan)
	}
	files["._IMG_0001.JPG"], files["Thumbs.db"] = []byte("macOS"), []byte("Windows")

	out := filepath.Join(t.TempDir(), "new", "folder")
	said, err := photos(cltest.Context(t), "-size", "16", "-workers", "3", "-o", out, folderOf(t, files))
	if err != nil || len(namesIn(t, out)) != len(want) {
		t.Fatalf("%v, after %q; the thumbnails are %q", err, said, namesIn(t, out))
	}
	for name, img := range want {
		got := clitest.ReadFile(t, filepath.Join(out, name))
		if string(got) != mark+string(encoded(t, img)[len(startOfImage):]) {
			t.Errorf("the thumbnail of %s is not that of plain Go", name)
		}
	}
}

func TestBrokenPhotosAreReportedAndCostNothingElse(t *testing.T) {
	good := encoded(t, rings(image.Pt(32, 24)))
	claiming := func(dimensions ...byte) []byte {
		data := slices.Clone(good)
		copy(data[bytes.Index(data, []byte{0xff, 0xc0})+5:], dimensions)
		return data
	}
	in := folderOf(t, map[string][]byte{
		"a.jpg":      good,
		"absurd.jpg": claiming(0xff, 0xff, 0xff, 0xff),
		"cut.jpg":    good[:len(good)-40],
		"empty.jpg":  nil,
		"flat.jpg":   claiming(0, 0),
		"m.jpg":      good,
		"png.jpg":    []byte("\x89PNG\r\n\x1a\n"),
		"z.jpg":      good,
	})
	out := t.TempDir()
	clitest.Check(t, os.Mkdir(filepath.Join(in, "folder.jpg"), 0o700))
	said, err := photos(cltest.Context(t), "-size", "16", "-o", out, in)
	if err == nil || !strings.Contains(err.Error(), "only 3 of 8") {
		t.Errorf("the error is %v; want a count", err)
	}
	for _, want := range []string{
		`"absurd.jpg": it claims to be 65535 by 65535 pixels, and -max is 120 megapixels`,
		`"cut.jpg": `,
		`"empty.jpg": unexpected EOF`,
		`"flat.jpg": it claims to be 32 by 0`,
		`"png.jpg": invalid JPEG format`,
	} {
		if !strings.Contains(said, "skipped "+want) {
			t.Errorf("no %s in\n%s", want, said)
		}
	}
	if got, want := namesIn(t, out), []string{"a.jpg", "m.jpg", "z.jpg"}; !slices.Equal(got, want) {
		t.Errorf("the thumbnails are %q; want %q", got, want)
	}
}

func TestOriginalsAreNeverOverwritten(t *testing.T) {
	original := encoded(t, rings(image.Pt(32, 24)))
	in := folderOf(t, map[string][]byte{"a.jpg": original})
	said, err := photos(cltest.Context(t), "-size", "16", "-o", in+"/.", in)
	after := clitest.ReadFile(t, filepath.Join(in, "a.jpg"))
	if err == nil || !strings.Contains(said, "is the input") || !bytes.Equal(after, original) {
		t.Errorf("%v, after %q; the photo has %d of its %d bytes", err, said, len(after), len(original))
	}
}

func TestOnlyThumbnailsAreReplaced(t *testing.T) {
	photo, other := encoded(t, rings(image.Pt(32, 24))), encoded(t, rings(image.Pt(8, 8)))
	in := folderOf(t, map[string][]byte{"a.jpg": photo, "b.jpg": photo})
	out := folderOf(t, map[string][]byte{"a.jpg": other})
	for _, size := range []int{16, 8} {
		said, err := photos(cltest.Context(t), "-size", fmt.Sprint(size), "-o", out, in)
		if err == nil || !strings.Contains(said, "a.jpg is in the way") {
			t.Errorf("%v, after %q; want a refusal", err, said)
		}
		kept, err := os.ReadFile(filepath.Join(out, "a.jpg"))
		clitest.Check(t, err)
		thumbnail, err := os.ReadFile(filepath.Join(out, "b.jpg"))
		clitest.Check(t, err)
		if width := decoded(t, thumbnail).Bounds().Dx(); width != size || !bytes.Equal(kept, other) {
			t.Errorf("the thumbnail is %d wide, want %d; the other photo has %d of its %d bytes", width, size, len(kept), len(other))
		}
	}
}

func TestInterruptLeavesOnlyWholeThumbnails(t *testing.T) {
	files, out := map[string][]byte{}, t.TempDir()
	for i := range 200 {
		files[fmt.Sprintf("%03d.jpg", i)] = cyanJPEG()
	}
	interrupt, stop := context.WithCancel(t.Context())
	stop()
	_, err := photos(interrupt, "-workers", "1", "-o", out, folderOf(t, files))
	if want := fmt.Sprintf("only %d of 200", len(namesIn(t, out))); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v; want %q", err, want)
	}
	for _, name := range namesIn(t, out) {
		data, err := os.ReadFile(filepath.Join(out, name))
		clitest.Check(t, err)
		decoded(t, data)
	}
}

func TestDemoNeedsNoInput(t *testing.T) {
	defer func(sizes []image.Point) { demoSizes = sizes }(demoSizes)
	demoSizes = []image.Point{{40, 30}, {20, 50}} // Oclgrind would take minutes over the real ones
	out := t.TempDir()
	_, err := photos(cltest.Context(t), "-demo", "-size", "16", "-o", out)
	want := []string{"originals", "rings-20x50.jpg", "rings-40x30.jpg"}
	if got := namesIn(t, out); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v; made %q, want %q", err, got, want)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	t.Chdir(folderOf(t, map[string][]byte{"notes.txt": nil}))
	for args, want := range map[string]string{
		"":                               "name one folder",
		"a b":                            "name one folder",
		"-demo a":                        "name one folder",
		"-size 0 .":                      "-size must",
		"-workers 0 .":                   "-workers",
		"-workers 9223372036854775807 .": "-workers",
		"nowhere":                        "nowhere",
		".":                              "has no JPEG files",
	} {
		_, err := photos(t.Context(), strings.Fields(args)...)
		clitest.WantError(t, err, want)
	}
}
