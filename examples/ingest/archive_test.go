package main

import (
	"archive/tar"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
)

// tarred returns an archive of a folder, and of files that are named by their index.
func tarred(t *testing.T, files ...string) string {
	t.Helper()
	var data strings.Builder
	w := tar.NewWriter(&data)
	clitest.Check(t, w.WriteHeader(&tar.Header{Name: "logs/", Typeflag: tar.TypeDir}))
	for i, file := range files {
		clitest.Check(t, w.WriteHeader(&tar.Header{Name: "logs/" + strconv.Itoa(i), Size: int64(len(file))}))
		clitest.Send(t, w, file)
	}
	clitest.Check(t, w.Close())
	return data.String()
}

func TestATarArchiveGivesTheLinesOfItsFiles(t *testing.T) {
	data := tarred(t, append(slices.Collect(maps.Values(packedLogs)), "", "no newline", plainLog)...)
	want := strings.Repeat(plainLog, len(packedLogs)) + "no newline\n" + plainLog
	twoWithPadding := data + strings.Repeat("\x00", 1536) + data
	for data, want := range map[string]string{data: want, clitest.Gzipped(t, data): want, twoWithPadding: want + want} {
		if got, err := readLines(data); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAFileThatCannotBeSearchedFailsItsArchiveAtTheEnd(t *testing.T) {
	for want, data := range map[string]string{
		"logs/0 in the tar archive: the data is zip":          tarred(t, "PK\x03\x04\x14\x00", plainLog),
		"logs/0 in the tar archive: the data is another tar":  tarred(t, tarred(t, plainLog), plainLog),
		"logs/0 in the tar archive: the gzip data is cut off": tarred(t, packedLogs["gzip"][:10], plainLog),
		"the tar archive is damaged":                          tarred(t, plainLog, plainLog)[:3*512+100],
	} {
		if got, err := readLines(data); got != plainLog || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %q, %v; want the other file's lines, and %q", got, err, want)
		}
	}
}
