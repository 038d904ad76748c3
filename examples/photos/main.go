// Photos makes thumbnails of a folder of JPEGs.
//
//	photos -size 256 -o thumbnails ~/Pictures
//
// Several workers decode, the device scales and turns each photo, and several workers encode. Each photo
// is one chunk, of its own length. Start reading at the method shrink. The manual is docs/examples.md.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/bep/imagemeta"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed shrink.cl
var source string

// A command is one run of the program.
type command struct {
	cli.Flags
	in, out                   string
	size, workers, megapixels int
	log                       *log.Logger
	photos                    stage.Var[photo]
}

// A photo is what goes along with a chunk of pixels.
type photo struct {
	name        string
	full, small image.Point // as stored, before any turn
	planes      [4]uint32   // see shrink_rows
	orientation uint16      // EXIF's: from 5 on, rows become columns
}

func main() {
	debug.SetGCPercent(10) // or one large photo lets as much garbage again pile up
	interrupt, _ := cli.Interrupt()
	c := command{log: log.New(os.Stderr, "photos: ", 0)}
	if err := c.run(interrupt, os.Args[1:], os.Stdout); err != nil {
		c.log.Fatal(err)
	}
}

func (c *command) run(interrupt context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("photos", flag.ContinueOnError)
	flags.StringVar(&c.out, "o", "thumbnails", "write to `FOLDER`, under the photos' own names")
	flags.IntVar(&c.size, "size", 256, "make the longer side at most `N` pixels")
	flags.IntVar(&c.workers, "workers", min(runtime.GOMAXPROCS(0), 1024), "decode and encode `N` photos at once")
	flags.IntVar(&c.megapixels, "max", 120, "skip photos of more than `N` megapixels")
	demo := flags.Bool("demo", false, "make up some photos, in the folder originals within that of -o")
	folders, done, err := c.Parse(flags, args, "Usage: photos [flags] FOLDER\n\nMakes thumbnails of the JPEGs in a folder.\n\n", stdout)
	switch {
	case done:
		return err
	case c.size < 8 || c.size > 4096 || c.workers < 1 || c.workers > 1024 || c.megapixels < 1 || c.megapixels > 500:
		return errors.New("-size must be from 8 to 4096, -max from 1 to 500, and -workers from 1 to 1024")
	case *demo == (len(folders) > 0) || len(folders) > 1:
		return errors.New("name one folder, or give -demo; -h lists the flags")
	case *demo:
		folders, err = writeDemo(c.out)
	}
	c.in = folders[0]
	files, listErr := listPhotos(c.in)
	if err != nil || listErr != nil {
		return cmp.Or(err, listErr)
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()
	return cmp.Or(c.shrink(interrupt, dev, files), c.WriteTrace())
}

// shrink is the pipeline. When interrupt ends, it finishes the photos that it has begun.
func (c *command) shrink(interrupt context.Context, dev *clmem.Device, files []os.DirEntry) error {
	prog, err := flow.Build(dev, source)
	if err = cmp.Or(err, os.MkdirAll(c.out, 0o777)); err != nil {
		return err
	}
	p := stage.New(dev, stage.OnError(func(chunk *stage.Chunk, err error) error {
		c.log.Printf("skipped %q: %v", c.photos.At(chunk).name, cmp.Or(errors.Unwrap(err), err))
		return nil
	}))
	pixels := stage.FromEach(p, slices.Values(files), c.decode, stage.Workers(c.workers))
	thumbnails := stage.NewStream[byte](p, stage.AnyLength)
	p.Step("shrink", func(chunk *stage.Chunk) flow.Command {
		ph := c.photos.At(chunk)
		narrow, out := clmem.Temp[[4]byte](dev, ph.small.X*ph.full.Y), thumbnails.Resize(chunk, 4*ph.small.X*ph.small.Y)
		return flow.Group("",
			prog.Kernel("shrink_rows").Each(narrow.Len()).With(pixels.At(chunk), ph.planes, ph.full.X, ph.small.X, flow.Out(narrow)),
			prog.Kernel("shrink_columns").Each(out.Len()/4).With(narrow, ph.small.X, ph.full.Y, ph.small.Y, ph.orientation, flow.Out(out)))
	})
	stage.Visit(thumbnails, "encode", c.encode, stage.Workers(c.workers))

	defer context.AfterFunc(interrupt, p.Stop)()
	stats, err := p.Run(c.Context(context.WithoutCancel(interrupt)))
	if err != nil || stats.Chunks < int64(len(files)) {
		return cmp.Or(err, fmt.Errorf("made only %d of %d thumbnails in %s", stats.Chunks, len(files), c.out))
	}
	c.log.Printf("made %d thumbnails in %s", stats.Chunks, c.out)
	return nil
}

// decode returns a photo's pixels, in dst if they fit. It looks at the dimensions before it allocates.
func (c *command) decode(_ context.Context, chunk *stage.Chunk, file os.DirEntry, dst []byte) ([]byte, error) {
	ph := c.photos.At(chunk)
	ph.name = file.Name()
	f, err := os.Open(filepath.Join(c.in, ph.name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	header, err := jpeg.DecodeConfig(io.NewSectionReader(f, 0, 1<<62))
	if pixels := float64(header.Width) * float64(header.Height); err != nil || pixels < 1 || pixels > float64(c.megapixels)*1e6 {
		return nil, cmp.Or(err, fmt.Errorf("it claims to be %d by %d pixels, and -max is %d megapixels", header.Width, header.Height, c.megapixels))
	}
	img, err := jpeg.Decode(io.NewSectionReader(f, 0, 1<<62))
	if err != nil {
		return nil, err
	}
	var tags imagemeta.Tags // a photo whose EXIF is damaged stays as it is stored
	_, _ = imagemeta.Decode(imagemeta.Options{R: f, ImageFormat: imagemeta.JPEG, Sources: imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error { tags.Add(tag); return nil }})
	ph.orientation, _ = tags.EXIF()["Orientation"].Value.(uint16)
	ph.full = img.Bounds().Size()
	scale := float64(c.size) / float64(max(ph.full.X, ph.full.Y, c.size))
	ph.small = image.Pt(max(int(float64(ph.full.X)*scale+0.5), 1), max(int(float64(ph.full.Y)*scale+0.5), 1))

	if ycc, ok := img.(*image.YCbCr); ok { // nearly all photos, which as RGBA would be up to 2.7 times as large
		ph.planes = [4]uint32{uint32(ycc.YStride), uint32(len(ycc.Y)), uint32(ycc.CStride), uint32(len(ycc.Cb))}
		return append(append(append(slices.Grow(dst, len(ycc.Y)+2*len(ycc.Cb)), ycc.Y...), ycc.Cb...), ycc.Cr...), nil
	}
	size := 4 * ph.full.X * ph.full.Y
	rgba := &image.RGBA{Pix: slices.Grow(dst, size)[:size], Stride: 4 * ph.full.X, Rect: img.Bounds()}
	draw.Draw(rgba, rgba.Rect, img, image.Point{}, draw.Src)
	return rgba.Pix, nil
}

func (c *command) encode(_ context.Context, chunk *stage.Chunk, pixels []byte) error {
	ph := c.photos.At(chunk)
	img := &image.RGBA{Pix: pixels, Stride: 4 * ph.small.X, Rect: image.Rectangle{Max: ph.small}}
	if ph.orientation >= 5 && ph.orientation <= 8 {
		img.Stride, img.Rect.Max = 4*ph.small.Y, image.Pt(ph.small.Y, ph.small.X)
	}
	path := filepath.Join(c.out, ph.name)
	original, err := os.Stat(filepath.Join(c.in, ph.name))
	if err = cmp.Or(err, cli.CheckOutputs(original, path)); err != nil {
		return err
	}
	return writeThumbnail(path, img)
}
