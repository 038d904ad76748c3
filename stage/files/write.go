package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// Write adds a sink that writes a stream to the named file as it comes, or with "-" to standard output. It replaces the
// file once the pipeline is ready to read. It refuses, with [clmem.ErrInvalid], a file that the pipeline reads or writes already.
func Write(in *stage.Stream[byte], name string) {
	file, stream := os.Stdout, bridge.Of(in)
	open := func() (err error) {
		if name != standard {
			file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
		}
		if err != nil {
			return fmt.Errorf("files.Write: %w", err)
		}
		return claim(file, name, stream.Files())
	}
	stream.Around(open, func() error { return release(file, name) })
	stage.ToFunc(in, func(_ context.Context, _ *stage.Chunk, text []byte) error {
		if len(text) == 0 {
			return nil
		}
		_, err := file.Write(text)
		return err
	})
}

// claim empties a regular file, unless it is among those that are used.
func claim(file *os.File, name string, used *[]fs.FileInfo) error {
	info, err := file.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
	case slices.ContainsFunc(*used, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		err = fmt.Errorf("%w: %s is also an input or another output of the pipeline; write to another file", clmem.ErrInvalid, name)
	case name != standard: // the shell may have opened that to append
		err = file.Truncate(0)
	}
	if err != nil {
		_ = release(file, name) // nothing is written yet
		return fmt.Errorf("files.Write: %w", err)
	}
	*used = append(*used, info)
	return nil
}

func release(file *os.File, name string) error {
	if name == standard {
		return nil
	}
	return file.Close()
}
