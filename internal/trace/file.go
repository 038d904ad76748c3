package trace

import (
	"errors"
	"os"
	"sync"
)

const (
	// fileWindow is how many spans apart the two ends of an arrow may be added.
	fileWindow = 1 << 14
	fileTracks = 1 << 10

	arrayHeader  = "["
	arrayTrailer = "\n]\n"
)

// A File writes Chrome trace JSON as spans come, in bounded memory. It is safe
// for concurrent use.
//
// A Go program has no exit hook, so Close may never be called. A regular file
// is therefore valid JSON after every Add. A pipe cannot be rewritten, and gets
// the format's array form, whose closing bracket is optional.
type File struct {
	mu      sync.Mutex
	file    *os.File // nil once closed
	regular bool
	offset  int64 // where a regular file's trailer starts
	enc     *encoder
	err     error
}

// Create creates or truncates the file at path. For a named pipe, it blocks
// until there is a reader.
func Create(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f := &File{file: file, regular: info.Mode().IsRegular(), enc: newEncoder(fileWindow, fileTracks)}
	if f.regular {
		f.enc.buf.WriteString(objectHeader)
	} else {
		f.enc.buf.WriteString(arrayHeader)
	}
	if err := f.flush(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// Add writes spans before it returns, and keeps no reference to their slices.
// A span may come before those that it waits for. After a failed write, Add
// writes nothing more and returns that error; after Close, os.ErrClosed.
func (f *File) Add(spans ...Span) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return os.ErrClosed
	}
	for i := 0; i < len(spans) && f.err == nil; i++ {
		f.err = f.enc.add(&spans[i])
		if f.err == nil && (i == len(spans)-1 || f.enc.buf.Len() >= flushSize) {
			f.err = f.flush()
		}
	}
	return f.err
}

func (f *File) flush() error {
	buf := &f.enc.buf
	defer buf.Reset()
	if !f.regular {
		_, err := f.file.Write(buf.Bytes())
		return err
	}
	events := buf.Len()
	buf.WriteString(objectTrailer)
	if _, err := f.file.WriteAt(buf.Bytes(), f.offset); err != nil {
		// On a full disk, the old trailer still fits, and saves what came before.
		_, restore := f.file.WriteAt([]byte(objectTrailer), f.offset)
		return errors.Join(err, restore, f.file.Truncate(f.offset+int64(len(objectTrailer))))
	}
	f.offset += int64(events)
	return nil
}

// Close closes the file, and reports any write that failed. It may be repeated.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return f.err
	}
	if !f.regular && f.err == nil {
		_, f.err = f.file.WriteString(arrayTrailer)
	}
	f.err = errors.Join(f.err, f.file.Close())
	f.file, f.enc = nil, nil
	return f.err
}
