package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/term"
)

// WriteFile creates the file, or empties it, and fills it with write.
func WriteFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	writeErr := write(w)
	flushErr := w.Flush()
	return cmp.Or(writeErr, flushErr, f.Close())
}

// OpenInput opens the named file, or returns stdin for "-". It refuses an input that -trace would overwrite.
func (f *Flags) OpenInput(name string, stdin io.Reader) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(stdin), CheckOutputs(Stat(stdin), f.Trace)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if err := CheckOutputs(Stat(file), f.Trace); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}

// IsTerminal reports whether stream is an [*os.File] that is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Stat returns nil unless stream is an [*os.File].
func Stat(stream any) fs.FileInfo {
	file, _ := stream.(*os.File)
	info, _ := file.Stat()
	return info
}

// CheckOutputs finds out, before any work is done, whether writing the files would overwrite the
// input or one another, under whatever name, or fail for want of a folder. Empty paths are left
// out, and input may be nil.
func CheckOutputs(input fs.FileInfo, paths ...string) error {
	var seen []output
	for _, path := range paths {
		if path == "" {
			continue
		}
		out, err := locate(path)
		if err != nil {
			return err
		}
		if out.file != nil && !out.file.Mode().IsRegular() {
			continue // such as /dev/null, which loses nothing
		}
		if os.SameFile(out.file, input) {
			return fmt.Errorf("%s is the input: write to another file", path)
		}
		if slices.ContainsFunc(seen, out.isSame) {
			return fmt.Errorf("two outputs would both go to %s", path)
		}
		seen = append(seen, out)
	}
	return nil
}

// An output is a file that may not exist yet.
type output struct {
	folder, file fs.FileInfo
	name         string
}

func (o output) isSame(other output) bool {
	samePlace := o.name == other.name && os.SameFile(o.folder, other.folder)
	return samePlace || os.SameFile(o.file, other.file)
}

func locate(path string) (output, error) {
	dir, name := filepath.Split(path)
	folder, err := os.Stat(cmp.Or(dir, "."))
	if err != nil {
		return output{}, fmt.Errorf("cannot write %s: %w", path, err)
	}
	file, err := os.Stat(path)
	if err == nil && file.IsDir() {
		return output{}, fmt.Errorf("cannot write %s: it is a folder", path)
	}
	return output{folder: folder, file: file, name: name}, nil
}
