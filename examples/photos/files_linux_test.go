package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestPipesAreNeitherReadNorWrittenAndLinksAreOnlyRead(t *testing.T) {
	in, out := folderOf(t, map[string][]byte{"a.jpg": cyanJPEG()}), t.TempDir()
	clitest.Check(t, syscall.Mkfifo(filepath.Join(in, "pipe.jpg"), 0o600))
	clitest.Check(t, os.Symlink("a.jpg", filepath.Join(in, "link.jpg")))
	said, err := photos(cltest.Context(t), "-o", out, in)
	if got := namesIn(t, out); err != nil || !slices.Equal(got, []string{"a.jpg", "link.jpg"}) {
		t.Errorf("%v, after %q; the thumbnails are %q", err, said, got)
	}

	out = t.TempDir()
	clitest.Check(t, syscall.Mkfifo(filepath.Join(out, "a.jpg"), 0o600))
	clitest.Check(t, os.Symlink("elsewhere", filepath.Join(out, "link.jpg")))
	said, err = photos(cltest.Context(t), "-o", out, in)
	if err == nil || strings.Count(said, "is in the way") != 2 || len(namesIn(t, out)) != 2 {
		t.Errorf("%v, after %q; the folder has %q", err, said, namesIn(t, out))
	}
}
