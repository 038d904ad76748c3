//go:build unix

package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A trial is a job from its first start to its end.
type trial struct {
	job
	*lab
	want outcome
}

func (l *lab) trial(in input, to medium) *trial {
	dir, err := filepath.EvalSymlinks(l.t.TempDir())
	must(l.t, err)
	j := job{Dir: dir, From: in.place, Depth: 1}
	if to == inFiles {
		j.To = place{Medium: to, Names: []string{filepath.Join(dir, "results", "out.csv")}}
		must(l.t, os.Mkdir(filepath.Join(dir, "results"), 0o700))
	} else {
		j.To = l.create(to, "rows", 1)
	}
	return &trial{j, l, in.want}
}

// output returns the lines or the messages, and those that there must be.
func (tr *trial) output() (got, want []string) {
	switch name := tr.To.Names[0]; tr.To.Medium {
	case inKafka:
		return tr.kafka.Values(name), tr.want.rows
	case inJetStream:
		return tr.nats.Payloads(name), tr.want.rows
	default:
		return strings.SplitAfter(contentOf(tr.t, name), "\n"), strings.SplitAfter(rowHeader+strings.Join(tr.want.rows, ""), "\n")
	}
}

// check is for a job that has ended.
func (tr *trial) check() error {
	got, want := tr.output()
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || got[i] != want[i] {
			return fmt.Errorf("the output has %d lines or messages, and must have %d; number %d is %q, and must be %q",
				len(got), len(want), i+1, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
	return checkJournal(contentOf(tr.t, tr.journalName()), tr.want)
}

// contentOf returns "" for a file that is missing.
func contentOf(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return string(content)
}
