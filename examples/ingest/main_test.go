package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
)

var awkwardFiles = []string{
	"an error\r\nfine\r\n\r\nerror\r\n",
	"\xef\xbb\xbferror after a byte-order mark\n",
	"",
	"error\x00with NUL\n\x00\n\xff\xc3 error in no encoding\n",
	"no newline, err", "or, nor here: error", "\n\n",
	"\x1f", "\xff",
	strings.Repeat("a longer line, with an error\nand one without\n", 20),
}

func TestOutputIsGreps(t *testing.T) {
	files := writeFiles(t, awkwardFiles...)
	for match, chunk := range map[string]string{"error": "40", "": "4MiB", "fine\n\xc3\n-x": "300"} {
		want := grep(t, match, files...)
		lines := strings.Count(grep(t, "", files...), "\n")
		size := int64(len(strings.Join(awkwardFiles, "")))
		totals := fmt.Sprintf("%d lines, %d matches, %s bytes\n", lines, strings.Count(want, "\n"), humanize.Comma(size))
		r := start(t, nil, append([]string{"-match", match, "-chunk", chunk}, files...)...)
		r.want(t, want)
		wantText(t, r.stderr.String(), totals)
	}
}

func TestBothKernelsEqualGrepOnLogsAsPeopleSaveThem(t *testing.T) {
	clean := "error first\n" + strings.Repeat("all is well\n\nan error in the middle\n", 30) + "last comes an error\n"
	var logs []string
	for _, log := range []string{clean, strings.ReplaceAll(clean, "\n", "\r\n")} {
		for _, log := range []string{log, "\ufeff" + log} {
			logs = append(logs, log, strings.TrimRight(log, "\r\n"))
		}
	}
	files := writeFiles(t, logs...)
	piped := logs[len(logs)-1] // with all three at once
	for name, build := range map[string]builder{"for CPUs": buildStrips, "for GPUs": buildBlocks} {
		t.Run(name, func(t *testing.T) {
			for match, chunk := range map[string]string{"error": "64K", "error\r\n\ufefferror": "300"} {
				var r running
				c := &command{stdin: strings.NewReader(piped), stdout: &r.stdout, stderr: &r.stderr, build: build}
				r.start(t, c, append([]string{"-match", match, "-chunk", chunk, "-"}, files...)...)
				r.want(t, grep(t, match, files[len(files)-1])+grep(t, match, files...), "828 lines")
			}
		})
	}
}

func TestDevicesShareTheChunksAndTheTotals(t *testing.T) {
	infos, err := clmem.Devices()
	clitest.Check(t, err)
	if os.Getenv("CLFLOW_TEST_DEVICES") == "2" && len(infos) < 2 {
		t.Fatalf("%d devices; want 2", len(infos))
	}
	var log strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&log, "line %03d\n", i)
	}
	files := writeFiles(t, log.String())
	start(t, nil, "-match", "7", "-chunk", "1k", "-device", infos[0].ID+","+infos[len(infos)-1].ID, "-trace", "t.json", "1").
		want(t, grep(t, "7", files...), "1,000 lines, 271 matches, 9,000 bytes")
	trace, err := os.ReadFile("t.json")
	clitest.Check(t, err)
	clitest.WantParts(t, string(trace), "search", "compact")
}

func TestBadFilesAreReportedAndTheRestRead(t *testing.T) {
	whole := clitest.Gzipped(t, "x cut\nx before its checksum")
	writeFiles(t,
		clitest.Gzipped(t, "x one\nx spl")+clitest.Gzipped(t, "it\nother\n"),
		whole[:len(whole)-3],
		"\xff\xfex\x00\n\x00",
		clitest.Gzipped(t, "\xfe\xff\x00x\x00\n"),
		"\xff\xfe\x00\x00x\x00\x00\x00",
		strings.Repeat("a\x00", 8),
		clitest.Gzipped(t, "x checked\n")+"trailing rubbish",
		"\x1f\x8b\x08",
	)
	piped := strings.NewReader(clitest.Gzipped(t, "x piped"))
	start(t, piped, "-match", "x", "1", "missing", "2", ".", "3", "4", "5", "6", "7", "8", "-").
		wantFailure(t, "x one\nx split\nx cut\nx before its checksum\nx checked\nx piped\n",
			"ingest: missing: ", "ingest: .: ", "2: the gzip data is cut off", "3: the text is UTF-16", "4: the text is UTF-16",
			"5: the text is UTF-32", "7: gzip: invalid header", "8: the gzip data is cut off", "6 matches")
}

func TestNoMatchInBinaryInputIsAnError(t *testing.T) {
	writeFiles(t, "a\x00n\x00 \x00e\x00r\x00r\x00o\x00r\x00\n\x00", strings.Repeat("\x00", 5000)+"an error after a hole\n")
	start(t, nil, "-match", "error", "1").wantFailure(t, "", "1 is binary", "iconv -f UTF-16LE")
	start(t, nil, "-match", "error", "2").want(t, grep(t, "error", "2"))
}

func TestLongLineCostsAConnectionOnlyThatLine(t *testing.T) {
	r := start(t, nil, "-match", "x", "-chunk", "100", "-listen", ":0")
	address := "127.0.0.1:" + r.stderr.WaitFor(t, "listening on 127.0.0.1:")
	text := "x 1\n" + strings.Repeat("x", 101) + "\nx 2\n" + strings.Repeat("x", 100_000) + "\nx 3\n"
	dial(t, address, text)
	r.stdout.WaitFor(t, "x 3\n")
	dial(t, address, clitest.Gzipped(t, text+"x 4\n"))
	r.stdout.WaitFor(t, "x 4\n")
	r.interrupt()
	r.want(t, "x 1\nx 2\nx 3\nx 1\nx 2\nx 3\nx 4\n", "the line at offset 4 ", "the line at offset 110 ", "raise -chunk")
}

func TestLongLineEndsTheRunAfterTheEarlierMatches(t *testing.T) {
	longest := strings.Repeat("x", 100)
	writeFiles(t, longest+"\n"+longest, clitest.Gzipped(t, "x first\n"+longest+"x"), "x never read\n")
	start(t, nil, "-match", "x", "-chunk", "100", "1", "2", "3").
		wantFailure(t, longest+"\n"+longest+"\nx first\n", "2: the line at offset 8 ", "100 bytes", "raise -chunk")
}

func TestQuietStreamComesOutAndAnInterruptDrainsIt(t *testing.T) {
	stdin, feed := io.Pipe()
	defer feed.Close()
	r := start(t, stdin, "-match", "")
	clitest.Send(t, feed, "\n") // shorter than any signature
	r.stdout.WaitFor(t, "\n")
	clitest.Send(t, feed, "whole\nhalf a li")
	r.interrupt()
	r.want(t, "\nwhole\nhalf a li\n", "3 lines, 3 matches, 16 bytes")
}

func TestAnInterruptDrainsWhatMightHaveBeenASignature(t *testing.T) {
	stdin, feed := io.Pipe()
	defer feed.Close()
	r := start(t, stdin, "-match", "")
	clitest.Send(t, feed, "PK")
	r.interrupt()
	r.want(t, "PK\n")
}

func TestNothingIsReadAfterTheEndOfInput(t *testing.T) {
	start(t, &typed{"", "x after Ctrl-D\n"}, "-match", "x").want(t, "", "0 lines, 0 matches, 0 bytes")
}

// typed is a terminal's input: a line for each Read, where "" is Ctrl-D.
type typed []string

func (lines *typed) Read(p []byte) (n int, err error) {
	if len(*lines) > 0 {
		n = copy(p, (*lines)[0])
		*lines = (*lines)[1:]
	}
	if n == 0 {
		err = io.EOF
	}
	return n, err
}

func TestConnectionsNeverMixAndCannotStopEachOther(t *testing.T) {
	r := start(t, nil, "-match", "x", "-chunk", "1K", "-listen", ":0")
	address := "127.0.0.1:" + r.stderr.WaitFor(t, "listening on 127.0.0.1:")
	want := ""
	expect := func(lines string) {
		t.Helper()
		want += lines
		r.stdout.WaitFor(t, want)
	}

	dial(t, address, "") // says nothing, ever
	stalled := dial(t, address, "x stalled\nx to be cont")
	expect("x stalled\n")
	dial(t, address, "x short\n"+strings.Repeat("x", 2000))
	expect("x short\n")
	r.stderr.WaitFor(t, "the line at offset 8 ")
	dial(t, address, "\xff\xfex\x00")
	r.stderr.WaitFor(t, "UTF-16")
	dial(t, address, packedLogs["xz"])
	r.stderr.WaitFor(t, "the data is xz")
	clitest.Check(t, dial(t, address, "x unended").Close())
	expect("x unended\n")
	dial(t, address, clitest.Gzipped(t, "")+clitest.Gzipped(t, "x packed\n"))
	expect("x packed\n")
	reset := dial(t, address, "x reset\n")
	expect("x reset\n")
	clitest.Check(t, reset.SetLinger(0))
	clitest.Check(t, reset.Close())
	clitest.Send(t, stalled, "inued\n")
	expect("x to be continued\n")

	r.interrupt()
	r.want(t, want, "6 lines, 6 matches")
}

func TestListenBindsLoopbackUnlessGivenAHost(t *testing.T) {
	for address, want := range map[string]string{
		"514": "127.0.0.1:514", ":514": "127.0.0.1:514", "[::1]:514": "[::1]:514", "localhost:514": "localhost:514",
	} {
		if got := onLoopback(address); got != want {
			t.Errorf("%s binds %s; want %s", address, got, want)
		}
	}
}

func TestSizesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]size{
		"1": 1, "100B": 100, "64k": 64 << 10, "64KB": 64 << 10, "16MiB": 16 << 20, "512 M": 512 << 20,
		"": 0, "0": 0, "-1": 0, "1.5M": 0, "513M": 0, "1G": 0, "99999999999999999999": 0,
	} {
		var got size
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestMistakesAreNamedBeforeAnythingIsRead(t *testing.T) {
	writeFiles(t, "x\n")
	for part, args := range map[string]string{
		"-match TEXT is missing": "1",
		"-h lists the flags":     "-match x -chunk big",
		"the most is 32768":      "-match " + strings.Repeat("x", maxText+1),
		"need -nats":             "-match x -publish out",
		"needs -subject":         "-match x -nats nats://127.0.0.1:0",
		"cannot be combined":     "-match x -nats nats://127.0.0.1:0 -subject in 1",
		"a wildcard":             "-match x -nats nats://127.0.0.1:0 -subject in -publish out.*",
		"1 is the input":         "-match x -trace 1 1",
		"nonesuch":               "-match x -device nonesuch 1",
	} {
		start(t, nil, strings.Fields(args)...).wantFailure(t, "", part)
	}
}

func TestOutputIsNeverReadAsInput(t *testing.T) {
	writeFiles(t, "x one\n", "x two\n")
	out, err := os.OpenFile("2", os.O_WRONLY|os.O_APPEND, 0)
	clitest.Check(t, err)
	defer out.Close()
	var r running
	r.start(t, &command{stdout: out, stderr: &r.stderr}, "-match", "x", "1", "2")
	r.wantFailure(t, "", "2: it is also the output", "1 line, 1 match, 6 bytes")
}
