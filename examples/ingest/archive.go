package main

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// An archive reads the lines of each file in a tar archive, compressed or not. A file that cannot be read
// fails it only at the end, so that it hides no other.
type archive struct {
	outer   *text
	raw     *bufio.Reader
	files   *tar.Reader
	file    *text // nil between files
	failure error // the first
}

func (a *archive) Read(p []byte) (n int, err error) {
	for n == 0 {
		if a.file == nil {
			if err := a.next(); err != nil {
				return 0, cmp.Or(a.failure, err)
			}
		}
		n, err = a.file.Read(p)
		if err == nil {
			continue
		}
		if err != io.EOF { //nolint:errorlint // one that wraps it is a failure
			a.failure = cmp.Or(a.failure, fmt.Errorf("%s in the tar archive: %w", a.file.name, err))
		}
		a.file = nil
	}
	return n, nil
}

// next opens the next entry. Folders and links read as empty files.
func (a *archive) next() error {
	header, err := a.files.Next()
	for errors.Is(err, io.EOF) { // padding may follow, or another archive
		if err := skipZeros(a.raw); err != nil {
			return err
		}
		a.files = tar.NewReader(a.raw)
		header, err = a.files.Next()
	}
	if err != nil {
		return fmt.Errorf("the tar archive is damaged: %w", err)
	}
	entry := input{Reader: a.files, name: header.Name, connection: a.outer.connection}
	a.file = &text{input: entry, console: a.outer.console}
	kind, err := a.file.decompress()
	if kind == tarArchive {
		err = errors.New("the data is another tar archive; unpack it first")
	}
	a.file.end = err
	a.outer.isBinary = a.outer.isBinary || a.file.isBinary
	return nil
}
