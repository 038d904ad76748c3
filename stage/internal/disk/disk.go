// Package disk has the calls on which a checkpoint's promises rest, so that tests can fail each of them, or die in it.
package disk

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// A Call is one that changes a file or a folder, or makes a change last.
type Call struct {
	Verb string // write, truncate, sync or rename
	Name string // of the file or the folder; after a rename, the new one
	From string // the name before a rename
	Data []byte // of a write
}

// Intercept makes every Call, by way of do, whose argument is the data to write. Only tests replace it.
var Intercept = func(c Call, do func(data []byte) error) error { return do(c.Data) }

// Write writes the pieces at the file's position.
func Write(file *os.File, pieces ...[]byte) error {
	for _, piece := range pieces {
		if len(piece) == 0 {
			continue
		}
		err := Intercept(Call{Verb: "write", Name: file.Name(), Data: piece}, func(data []byte) error {
			_, err := file.Write(data)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Empty cuts the file to nothing.
func Empty(file *os.File) error {
	return Intercept(Call{Verb: "truncate", Name: file.Name()}, func([]byte) error { return file.Truncate(0) })
}

// Sync makes the file's contents outlast a loss of power.
func Sync(file *os.File) error {
	return Intercept(Call{Verb: "sync", Name: file.Name()}, func([]byte) error { return file.Sync() })
}

// SyncFolder does so for the names in a folder.
func SyncFolder(name string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call, and NTFS logs its changes of names in order
	}
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	err = Sync(folder)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil // as on some network file systems, whose servers do it anyway
	}
	return err
}

// Rename replaces a file by another.
func Rename(from, to string) error {
	return Intercept(Call{Verb: "rename", Name: to, From: from}, func([]byte) error { return os.Rename(from, to) })
}
