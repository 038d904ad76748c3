package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clflow/clflow/stage/internal/disk"
)

const (
	savedName = "checkpoint"
	draftName = "checkpoint.new"
	lockName  = "lock"
)

// A Folder is one that this run holds.
type Folder struct {
	path string
	lock *os.File
}

// Open makes the folder if need be, and holds it until Close or the end of the process.
func Open(name string) (*Folder, error) {
	path, err := filepath.Abs(name) // the process may change its folder
	if err != nil {
		return nil, err
	}
	if err := makeFolder(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	taken, err := tryLock(file)
	if !taken {
		_ = file.Close() // it is empty
		return nil, cmp.Or(err, errors.New("another run holds its folder; give each process its own"))
	}
	return &Folder{path, file}, nil
}

// makeFolder syncs the folders above, or a loss of power could take a new one with all that was saved in it.
// An earlier run may have made them and died.
func makeFolder(path string) error {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(path, savedName)); err == nil {
		return nil
	}
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		err := disk.SyncFolder(filepath.Dir(path))
		if err != nil && !errors.Is(err, fs.ErrPermission) { // then no run has made it
			return err
		}
	}
	return nil
}

// Owns reports whether a name is that of one of the folder's own files.
func Owns(folder, name string) bool {
	own, err := os.Stat(folder)
	parent, _ := os.Stat(filepath.Dir(name))
	return err == nil && os.SameFile(own, parent) &&
		slices.Contains([]string{savedName, draftName, lockName}, strings.ToLower(filepath.Base(name)))
}

// Close lets another run have the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// Load returns the last save, or nil if there has been none.
func (f *Folder) Load() ([]Section, error) {
	file, err := os.ReadFile(filepath.Join(f.path, savedName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The run that saved it may have died before this, and its results are about to be delivered.
	if err := disk.SyncFolder(f.path); err != nil {
		return nil, err
	}
	return Decode(file)
}

// Save replaces the last save. After an error, or a crash, the folder has the old one or the new.
func (f *Folder) Save(sections []Section) error {
	draft := filepath.Join(f.path, draftName)
	err := writeDraft(draft, Encode(sections))
	if err == nil {
		err = disk.Rename(draft, filepath.Join(f.path, savedName))
	}
	if err != nil {
		_ = os.Remove(draft) // the disk may be full of it
		return err
	}
	return disk.SyncFolder(f.path)
}

func writeDraft(name string, pieces [][]byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // it holds the user's data
	if err != nil {
		return err
	}
	err = disk.Write(file, pieces...)
	if err == nil {
		err = disk.Sync(file)
	}
	return cmp.Or(err, file.Close())
}
