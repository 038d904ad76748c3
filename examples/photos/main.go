// Photos makes thumbnails of a folder of JPEGs.
//
//	photos -size 256 -o thumbnails ~/Pictures
//
// Several workers decode, the device scales and turns each photo, and several workers encode. Each photo
// is one chunk, of its own length. Start reading at shrink.go.
//
// It takes .jpg, .jpeg, .jpe and .jfif files in any case, but nothing that is hidden or no regular file. They may be
// grey, colour or CMYK, and are turned as their EXIF says. Colour profiles are ignored.
//
// A thumbnail has its photo's name, and a JPEG comment that marks it. It replaces only a file with that mark. A photo
// that is broken, claims more than -max megapixels or finds another file in its thumbnail's place is reported and
// skipped, and the exit status is 1.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

const usage = `Usage: photos [flags] FOLDER

Makes thumbnails of the JPEGs in a folder.

`

// A command is one run of the program.
type command struct {
	cli.Flags
	in, out                   string // folders
	size, workers, megapixels int
	demo                      bool

	log    *log.Logger
	photos stage.Var[photo]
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
	folders, done, err := c.Parse(c.flagSet(), args, usage, stdout)
	if done {
		return err
	}
	if err := c.checkFlags(); err != nil {
		return err
	}
	c.in, err = c.inputFolder(folders)
	if err != nil {
		return err
	}
	files, err := listPhotos(c.in)
	if err != nil {
		return err
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	err = c.shrink(interrupt, dev, files)
	return cmp.Or(err, c.WriteTrace())
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("photos", flag.ContinueOnError)
	flags.StringVar(&c.out, "o", "thumbnails", "write to `FOLDER`, under the photos' own names")
	flags.IntVar(&c.size, "size", 256, "make the longer side at most `N` pixels")
	flags.IntVar(&c.workers, "workers", min(runtime.GOMAXPROCS(0), 1024), "decode and encode `N` photos at once")
	flags.IntVar(&c.megapixels, "max", 120, "skip photos of more than `N` megapixels")
	flags.BoolVar(&c.demo, "demo", false, "make up some photos, in the folder originals within that of -o")
	return flags
}

func (c *command) checkFlags() error {
	switch {
	case c.size < 8 || c.size > 4096:
		return errors.New("-size must be from 8 to 4096")
	case c.workers < 1 || c.workers > 1024:
		return errors.New("-workers must be from 1 to 1024")
	case c.megapixels < 1 || c.megapixels > 500:
		return errors.New("-max must be from 1 to 500")
	}
	return nil
}

// inputFolder returns the folder that was named, or makes the demo's.
func (c *command) inputFolder(named []string) (string, error) {
	if c.demo && len(named) == 0 {
		folder := filepath.Join(c.out, "originals")
		return folder, writeDemo(folder)
	}
	if c.demo || len(named) != 1 {
		return "", errors.New("name one folder, or give -demo; -h lists the flags")
	}
	return named[0], nil
}
