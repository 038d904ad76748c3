package files

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// markLen is how much of a file a mark covers, at either end.
const markLen = 4 << 10

// A mark tells whether a file still has the bytes that it had, without reading them all.
type mark struct {
	Length     int64
	Head, Tail uint32 // the checksums of the first of them, and of the last
}

func markOf(file *os.File, length int64) (mark, error) {
	ends := make([]byte, min(length, markLen))
	if _, err := file.ReadAt(ends, 0); err != nil {
		return mark{}, tooShort(err, length)
	}
	m := mark{Length: length, Head: checkpoint.Checksum(ends)}
	if _, err := file.ReadAt(ends, length-int64(len(ends))); err != nil {
		return mark{}, tooShort(err, length)
	}
	m.Tail = checkpoint.Checksum(ends)
	return m, nil
}

func tooShort(err error, length int64) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("it is shorter than the %d bytes that it had", length)
	}
	return err
}

func (m mark) check(file *os.File) error {
	now, err := markOf(file, m.Length)
	switch {
	case err != nil:
		return err
	case now.Head != m.Head && m.Length > markLen:
		return errors.New("it has changed: it differs at its start")
	case now != m:
		return fmt.Errorf("it has changed: it differs just before byte %d", m.Length)
	}
	return nil
}
