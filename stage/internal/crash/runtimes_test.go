//go:build unix

package crash

import (
	"os"
	"strings"
	"testing"
)

func TestAnotherRuntimeResumesACheckpoint(t *testing.T) {
	other := os.Getenv("CLFLOW_OTHER_RUNTIME")
	if other == "" {
		t.Skip("set CLFLOW_OTHER_RUNTIME to a runtime that scripts/runtime knows, such as rusticl")
	}
	warmUp(t)
	l := newLab(t)
	in := l.input(inFiles, shapes, newRandom(t))
	launchers := [][]string{nil, {"../../../scripts/runtime", other}}
	resumes := map[string]int{} // that have read on, by platform
	for lives := 0; len(resumes) < 2 || lives < 12; {
		if lives > 60 {
			t.Fatalf("two runtimes must resume, and only these have: %v", resumes)
		}
		tr := l.trial(in, inFiles)
		for isFirst, isDone := true, false; !isDone; isFirst = false {
			w := startWorker(t, tr.job, launchers[lives%2]...)
			lives++
			if w.until(stepChunk) && !isFirst {
				resumes[strings.TrimPrefix(w.past[0], stepOpened)]++
			}
			w.until("write results") // so it has saved
			wasAlive, err := w.kill()
			must(t, err)
			isDone = !wasAlive
		}
		must(t, tr.check())
	}
	t.Logf("lives that have gone on from the other runtime's checkpoint: %v", resumes)
}
