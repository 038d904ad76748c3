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

	"github.com/clflow/clflow/stage/internal/bridge"
)

// A position is how far a file has been read.
type position struct {
	Path       string // without links
	Modified   int64  // in nanoseconds since 1970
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
	moved, err := s.checkLeftOut(leftOut)
	if err != nil {
		return fmt.Errorf("files.Read: %w; name it as before", err)
	}
	var unread []string
	for _, name := range s.names {
		at, isKnown := saved[name]
		hasMore, err := true, error(nil)
		if isKnown {
			hasMore, err = at.checkFile(name)
		} else if len(moved) > 0 {
			err = checkNew(name, moved)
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

// checkLeftOut returns those of the files that are no longer where they were.
func (s *source) checkLeftOut(leftOut map[string]position) (moved map[string]position, _ error) {
	inputs, moved := *bridge.Of(s.out).Files(), map[string]position{}
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		at := leftOut[name]
		if !at.Finished {
			return nil, fmt.Errorf("the checkpoint is within %s, which is left out", name)
		}
		info, err := os.Stat(at.Path)
		if err == nil && slices.ContainsFunc(inputs, func(input fs.FileInfo) bool { return os.SameFile(info, input) }) {
			return nil, fmt.Errorf("%s would count twice, since it now has another name or is read by another source", name)
		}
		if at.Source.Length > 0 && (err != nil || info.ModTime().UnixNano() != at.Modified) {
			moved[name] = at
		}
	}
	return moved, nil
}

// checkNew refuses a file that has been read under an earlier name. Short files may just be alike, so those must be unchanged too.
func checkNew(name string, moved map[string]position) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	start, err := markOf(file, min(info.Size(), markLen))
	for earlier, at := range moved {
		hasGrown := at.Source.Length >= markLen && info.Size() > at.Source.Length
		if start.Head == at.Source.Head && (hasGrown || info.ModTime().UnixNano() == at.Modified) && at.Source.check(file) == nil {
			return fmt.Errorf("it was read as %s, and would count twice; leave it out, or name it as before", earlier)
		}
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
func (p *position) advance(in *input, text []byte, ends bool) error {
	p.Text += int64(len(text))
	if len(text) > 0 {
		last := text[len(text)-1]
		p.WithinLine = last != '\n' && last != '\r' && (p.Text > 3 || string(text) != "\uFEFF")
	}
	p.Finished = ends
	info, err := in.file.Stat()
	if err != nil {
		return err
	}
	p.Modified = info.ModTime().UnixNano()
	length := p.Text
	if !in.isPlain {
		length, err = in.file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		p.Source, err = markOf(in.file, length)
	}
	return err
}
