package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/disk"
)

// Write adds a sink that writes a stream to the named file as it comes, or with "-" to standard output. It replaces the
// file once the pipeline is ready to read. It refuses, with [clmem.ErrInvalid], a file that the pipeline reads or writes already,
// and a name that ends in .gz or .zst, since it does not pack.
//
// With a [stage.Checkpoint] it writes after each save, and a run that resumes goes on at the file's end. It is an error
// if the file is then missing, has another length, or differs at either end. Standard output, a pipe or a device may
// get the last save's text again.
func Write(in *stage.Stream[byte], name string) {
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".gz" || extension == ".zst" {
		in.Pipeline().Refuse("files.Write: %s would not be packed; give stage.ToWriter a writer that packs", name)
	}
	o := &output{name: name, used: bridge.Of(in).Files(), saves: bridge.Of(in).Saves()}
	bridge.Of(in).AddOutput(bridge.Output{
		Name: "files.Write to " + filepath.ToSlash(filepath.Clean(name)),
		Open: o.open, Begin: o.begin, Write: o.write, Position: o.position, Close: o.close,
	})
}

type output struct {
	name  string
	used  *[]fs.FileInfo // by the pipeline
	saves bool

	file    *os.File
	isOwn   bool // it is a regular file that it has opened itself. The shell may have opened standard output to append
	resumes bool
	length  int64
}

func (o *output) open(_ context.Context, from bridge.Start) error {
	if checkpoint.Owns(from.Folder, o.name) {
		return fmt.Errorf("files.Write: %w: %s is a file of the Checkpoint; write to another", clmem.ErrInvalid, o.name)
	}
	o.resumes = from.Resumes
	err := o.openFile()
	if err == nil && o.resumes {
		err = o.check(from)
	}
	switch {
	case err == nil:
		return nil
	case o.resumes:
		return fmt.Errorf("files.Write cannot resume %s: %w", o.name, err)
	}
	return fmt.Errorf("files.Write: %w", err)
}

func (o *output) openFile() (err error) {
	flags := os.O_WRONLY
	if info, err := os.Stat(o.name); o.saves && (err != nil || info.Mode().IsRegular()) {
		flags = os.O_RDWR
	}
	if !o.resumes {
		flags |= os.O_CREATE
	}
	if o.name == standard {
		o.file = os.Stdout
	} else {
		o.file, err = os.OpenFile(o.name, flags, 0o666)
	}
	if errors.Is(err, fs.ErrNotExist) && o.resumes {
		return fmt.Errorf("it is missing: %w", err)
	}
	if err != nil {
		return err
	}
	info, err := o.file.Stat()
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() && slices.ContainsFunc(*o.used, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return fmt.Errorf("%w: %s is also an input or another output of the pipeline; write to another file", clmem.ErrInvalid, o.name)
	}
	*o.used = append(*o.used, info)
	o.isOwn, o.length = info.Mode().IsRegular() && o.name != standard, info.Size()
	return nil
}

// check allows for any part of the text that is owed, which a loss of power may also have garbled. It is written again.
func (o *output) check(from bridge.Start) error {
	if wasOwn := len(from.Position) > 0; wasOwn != o.isOwn {
		return errors.New("it has turned from a regular file into something else, or the other way round")
	}
	if !o.isOwn {
		return nil
	}
	saved, err := checkpoint.Unmarshal[mark](from.Position)
	if err != nil {
		return err
	}
	if o.length < saved.Length || o.length > saved.Length+int64(from.Owes) {
		return fmt.Errorf("it has changed: its length is %d bytes, and was %d", o.length, saved.Length+int64(from.Owes))
	}
	o.length = saved.Length
	return saved.check(o.file)
}

func (o *output) begin(context.Context) error {
	switch {
	case !o.isOwn:
		return nil
	case o.resumes:
		_, err := o.file.Seek(o.length, io.SeekStart)
		return err
	}
	o.length = 0
	if err := disk.Empty(o.file); err != nil || !o.saves {
		return err
	}
	path, err := pathOf(o.name)
	if err != nil {
		return err
	}
	return cmp.Or(disk.Sync(o.file), disk.SyncFolder(filepath.Dir(path)))
}

func (o *output) write(ctx context.Context, text [][]byte) error {
	if o.saves && !o.isOwn { // its reader may never come
		return call.Start(func() error { return disk.Write(o.file, text...) }).Result(ctx, call.FuncGrace)
	}
	if err := disk.Write(o.file, text...); err != nil || !o.saves {
		return err
	}
	for _, piece := range text {
		o.length += int64(len(piece))
	}
	return disk.Sync(o.file)
}

func (o *output) position() ([]byte, error) {
	if !o.isOwn {
		return nil, nil
	}
	m, err := markOf(o.file, o.length)
	if err != nil {
		return nil, fmt.Errorf("files.Write: %s: %w", o.name, err)
	}
	return checkpoint.Marshal(&m)
}

func (o *output) close() error {
	if o.name == standard || o.file == nil {
		return nil
	}
	return o.file.Close()
}
