package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A position is how far a file has been read.
type position struct {
	Path       string // without links, to notice a second name for the file
	Text       int64  // the bytes of its text
	Source     mark   // the bytes of the file that those were made from, and perhaps some more
	WithinLine bool
	Finished   bool
}

// checkResumable takes the paths of the files before this one, and adds its own.
func checkResumable(name string, info fs.FileInfo, paths map[string]bool) error {
	if name == standard || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is standard input, a pipe or a device, so a Checkpoint cannot resume it; save it to a file first", name)
	}
	path, err := pathOf(name)
	if err == nil && paths[path] {
		err = fmt.Errorf("%s is named twice, and a Checkpoint reads each file once", name)
	}
	paths[path] = true
	return err
}

func pathOf(name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// resume checks every file against its position, and leaves out those that have no more.
func (s *source) resume(_ context.Context, saved map[string]position) error {
	s.saved = saved
	leftOut := maps.Clone(saved)
	for _, name := range s.names {
		delete(leftOut, name)
	}
	earlierNames := map[string]string{} // by path
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		if !saved[name].Finished {
			return fmt.Errorf("files.Read: the checkpoint is within %s, which is left out; name it as before", name)
		}
		earlierNames[saved[name].Path] = name
	}
	var unread []string
	for _, name := range s.names {
		at, isKnown := saved[name]
		hasMore, err := true, error(nil)
		if isKnown {
			hasMore, err = at.checkFile(name)
		} else if len(earlierNames) > 0 {
			err = checkNew(name, earlierNames)
		}
		if err != nil {
			return fmt.Errorf("files.Read cannot resume %s: %w", name, err)
		}
		if hasMore {
			unread = append(unread, name)
		}
	}
	s.names = unread
	return nil
}

func checkNew(name string, earlierNames map[string]string) error {
	path, err := pathOf(name)
	if earlier, isKnown := earlierNames[path]; err == nil && isKnown {
		return fmt.Errorf("the checkpoint knows it as %s, and it would count twice; name it as before", earlier)
	}
	return err
}

func (p position) checkFile(name string) (hasMore bool, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return p.check(file)
}

func (p position) check(file *os.File) (hasMore bool, _ error) {
	info, err := file.Stat()
	if err == nil {
		err = p.Source.check(file)
	}
	if err != nil {
		return false, err
	}
	hasGrown := info.Size() > p.Source.Length
	if p.Finished && hasGrown && p.WithinLine {
		return false, errors.New("it had ended within a line, which has counted as a record, and has since grown")
	}
	return hasGrown || !p.Finished, nil
}

// seek takes a file that has just been opened to the position. Packed text must be unpacked again.
func (p *position) seek(ctx context.Context, in *input) (err error) {
	if err := in.open(); err != nil {
		return err
	}
	if _, err := p.check(in.file); err != nil { // it may have been replaced while others were read
		return err
	}
	p.Path, err = pathOf(in.name)
	if err == nil && in.isPlain {
		_, err = in.file.Seek(p.Text, io.SeekStart)
		return err
	}
	for left := p.Text; left > 0 && err == nil; left -= chunkLen {
		_, err = io.CopyN(io.Discard, in, min(left, chunkLen))
		if err == io.EOF { //nolint:errorlint // CopyN gives it as it is
			return fmt.Errorf("it has changed: its text is shorter than the %d bytes that were read", p.Text)
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	return err
}

// advance moves the position past more of the file's text.
func (p *position) advance(in *input, text []byte, ends bool) (err error) {
	p.Text += int64(len(text))
	if len(text) > 0 {
		p.WithinLine = text[len(text)-1] != '\n'
	}
	p.Finished = ends
	length := p.Text
	if !in.isPlain {
		length, err = in.file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		p.Source, err = markOf(in.file, length)
	}
	return err
}
