//go:build unix

package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// snapshot returns the content and the time of each of the job's files.
func (tr *trial) snapshot() map[string]string {
	all := map[string]string{}
	must(tr.t, filepath.WalkDir(tr.Dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			all[name] = info.ModTime().String() + contentOf(tr.t, name)
		}
		return err
	}))
	return all
}

func TestADamagedCheckpointIsRefusedAndChangesNoFile(t *testing.T) {
	warmUp(t)
	l, random := newLab(t), newRandom(t)
	r := newRig(l.trial(l.input(inFiles, briefShapes, random), inFiles), cltest.Open(t))
	r.dieOwing()
	must(t, os.WriteFile(filepath.Join(r.folder(), "lock"), nil, 0o600)) // which the rig does not keep
	sound := []byte(contentOf(t, r.saved()))
	refuse := func(damage string, file []byte) {
		must(t, os.WriteFile(r.saved(), file, 0o600))
		before := r.snapshot()
		err := r.newLife().run(cltest.Context(t), r.dev)
		if !errors.Is(err, checkpoint.ErrDamaged) || !strings.Contains(err.Error(), "is damaged") {
			t.Fatalf("%s: got %v", damage, err)
		}
		if !maps.Equal(r.snapshot(), before) {
			t.Fatalf("%s: a file has changed", damage)
		}
	}
	const ends = 32 // which have the header and the checksum
	tried := 0
	for i := range sound {
		if !*everywhere && i >= ends && i < len(sound)-ends && random.IntN(len(sound)) >= 500 {
			continue
		}
		changed := []byte(string(sound))
		changed[i] ^= byte(1 + random.IntN(255))
		refuse(fmt.Sprint("a change of byte ", i), changed)
		refuse(fmt.Sprint("a cut to the length ", i), sound[:i])
		tried++
	}
	t.Logf("it is changed and cut at %d of %d bytes", tried, len(sound))
	must(t, os.WriteFile(r.saved(), sound, 0o600))
	r.finish()
}

func TestAFolderIsHeldUntilItsProcessIsKilled(t *testing.T) {
	warmUp(t)
	l := newLab(t)
	tr := l.trial(l.input(inFiles, briefShapes, newRandom(t)), inFiles)
	frozen := tr.job
	frozen.Freezes = true
	first := startWorker(t, frozen)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(first.cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("the first worker has not stopped: %v, %v", err, first.wait())
	}

	before := tr.snapshot()
	if err := startWorker(t, tr.job).wait(); err == nil || !strings.Contains(err.Error(), "another run holds its folder") {
		t.Errorf("the second worker has got %v", err)
	}
	if !maps.Equal(tr.snapshot(), before) {
		t.Error("the second worker has changed a file")
	}

	if wasAlive, err := first.kill(); !wasAlive {
		t.Fatalf("the first worker had ended, with %v", err)
	}
	must(t, startWorker(t, tr.job).wait())
	must(t, tr.check())
}
