//go:build unix

package crash

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A journal is the side file to which all lives of a job append what the pipeline tells their Go functions.
type journal struct{ file *os.File }

// The kinds of entry.
const (
	noteRow      = "row"
	noteRejected = "rejected"
	noteRead     = "read" // the first and the last ID of a chunk
	noteSafe     = "safe" // the same, once AfterSinks is told of it
	noteEmptied  = "emptied"
)

func openJournal(name string) (*journal, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return &journal{file}, err
}

// note begins each entry on a new line, since a kill may have torn the one before.
func (j *journal) note(kind string, texts ...string) error {
	var entries []byte
	for _, text := range texts {
		entries = fmt.Appendf(entries, "\n%s %q", kind, text)
	}
	_, err := j.file.Write(entries)
	return err
}

// checkJournal takes that of a job that has ended.
func checkJournal(journal string, want outcome) error {
	entries := map[string][]string{}
	for line := range strings.SplitSeq(journal, "\n") {
		kind, rest, _ := strings.Cut(line, " ")
		text, err := strconv.Unquote(rest)
		if err != nil {
			continue // it is torn
		}
		if kind == noteEmptied && len(entries[noteSafe]) > 0 {
			return fmt.Errorf("%s was emptied after a save", text)
		}
		if kind == noteRead && slices.ContainsFunc(entries[noteSafe], func(safe string) bool { return overlap(safe, text) }) {
			return fmt.Errorf("the events %q were read again, after these were saved: %q", text, entries[noteSafe])
		}
		entries[kind] = append(entries[kind], text)
	}
	if err := atLeastOnce("ToFunc", entries[noteRow], want.rows); err != nil {
		return err
	}
	return atLeastOnce("OnReject", entries[noteRejected], want.rejected)
}

func overlap(a, b string) bool {
	var firstA, lastA, firstB, lastB int
	_, _ = fmt.Sscan(a, &firstA, &lastA) // watch has printed them
	_, _ = fmt.Sscan(b, &firstB, &lastB)
	return firstA <= lastB && firstB <= lastA
}

func atLeastOnce(who string, got, want []string) error {
	for _, text := range want {
		if !slices.Contains(got, text) {
			return fmt.Errorf("%s never got %q", who, text)
		}
	}
	for _, text := range got {
		if !slices.Contains(want, text) {
			return fmt.Errorf("%s got %q, which is wrong", who, text)
		}
	}
	return nil
}
