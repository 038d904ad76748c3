package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// Write adds a sink that writes a stream to the named file as it comes, or with "-" to standard output. It replaces the
// file once the pipeline is ready to read. It refuses, with [clmem.ErrInvalid], a file that the pipeline reads or writes already,
// and a name that ends in .gz or .zst, since it does not pack.
func Write(in *stage.Stream[byte], name string) {
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".gz" || extension == ".zst" {
		in.Pipeline().Refuse("files.Write: %s would not be packed; give stage.ToWriter a writer that packs", name)
	}
	o := &output{name: name, file: os.Stdout, used: bridge.Of(in).Files()}
	bridge.Of(in).AddOutput(bridge.Output{Open: o.open, Begin: o.empty, Close: o.close})
	stage.ToFunc(in, func(_ context.Context, _ *stage.Chunk, text []byte) error {
		if len(text) == 0 {
			return nil
		}
		_, err := o.file.Write(text)
		return err
	})
}

type output struct {
	name string
	file *os.File
	info fs.FileInfo
	used *[]fs.FileInfo // by the pipeline
}

func (o *output) open() (err error) {
	if o.name != standard {
		o.file, err = os.OpenFile(o.name, os.O_WRONLY|os.O_CREATE, 0o666)
	}
	if err == nil {
		o.info, err = o.file.Stat()
	}
	if err == nil && o.info.Mode().IsRegular() && slices.ContainsFunc(*o.used, func(other fs.FileInfo) bool { return os.SameFile(o.info, other) }) {
		err = fmt.Errorf("%w: %s is also an input or another output of the pipeline; write to another file", clmem.ErrInvalid, o.name)
	}
	if err != nil {
		_ = o.close() // nothing is written yet
		return fmt.Errorf("files.Write: %w", err)
	}
	*o.used = append(*o.used, o.info)
	return nil
}

func (o *output) empty() error {
	if o.name == standard || !o.info.Mode().IsRegular() { // the shell may have opened the first to append
		return nil
	}
	return o.file.Truncate(0)
}

func (o *output) close() error {
	if o.name == standard {
		return nil
	}
	return o.file.Close()
}
