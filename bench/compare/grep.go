package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
)

var ingestAgainstGrep = experiment{
	name: "grep", rounds: 5,
	contenders: []contender{
		{name: clflow, measure: func(ctx context.Context, s *session) (figures, error) {
			return s.search(ctx, s.program("ingest"), "-match")
		}},
		{name: "grep", measure: func(ctx context.Context, s *session) (figures, error) {
			return s.search(ctx, "env", "LC_ALL=C", "grep", "-ahF")
		}},
		{name: "ripgrep", peer: true, measure: func(ctx context.Context, s *session) (figures, error) {
			return s.search(ctx, "rg", "--no-config", "-aNF")
		}},
	},
	rows: []row{
		{"A common text in a 1 GiB log, whole process", "s", ours("common"), ref{"grep", "common"}, atMost(1).on(isPoCL)},
		{"The same", "s", ours("common"), ref{"ripgrep", "common"}, target{}},
		{"An absent text", "s", ours("absent"), ref{"grep", "absent"}, atMost(1).on(isPoCL)},
		{"The same", "s", ours("absent"), ref{"ripgrep", "absent"}, target{}},
	},
}

const (
	logSize    = 1 << 30
	commonText = "status installed"
	absentText = "no such text"
)

// A logFile repeats one part, of which kept are the lines with commonText.
type logFile struct {
	path    string
	repeats int
	kept    []byte
	checked map[string]bool // by program
}

// logPart returns about 1 MiB of lines like a package manager's. One in seven has commonText.
func logPart() (part, kept []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	events := []string{
		"install", "configure", "status unpacked", "status unpacked",
		"status half-installed", "status half-configured", commonText,
	}
	words := strings.Fields("lib python3- x perl- crypt ssl gcc font -dev -common -utils z mesa -data net core")
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	for at := time.Unix(1.7e9, 0).UTC(); len(part) < 1<<20; at = at.Add(time.Second) {
		event := pick(events)
		line := fmt.Sprintf("%s %s %s%s%s:amd64 %d.%d.%d-%d\n", at.Format(time.DateTime), event, pick(words), pick(words), pick(words),
			random.IntN(12), random.IntN(40), random.IntN(200), random.IntN(9))
		if part = append(part, line...); event == commonText {
			kept = append(kept, line...)
		}
	}
	return part, kept
}

func (s *session) makeLog() error {
	if s.log != nil {
		return nil
	}
	f, err := os.Create(filepath.Join(s.scratch, "big.log"))
	if err != nil {
		return err
	}
	part, kept := logPart()
	log := &logFile{f.Name(), (logSize + len(part) - 1) / len(part), kept, map[string]bool{}}
	for i := 0; i < log.repeats && err == nil; i++ {
		_, err = f.Write(part)
	}
	// Unless it is on disk now, writing it back would disturb a measurement.
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	s.log = log
	return nil
}

// search times a program that takes a text and a file after args. It first checks the output, in a run
// that is not timed and that fills the driver's cache of compiled kernels.
func (s *session) search(ctx context.Context, program string, args ...string) (figures, error) {
	if err := s.makeLog(); err != nil {
		return nil, err
	}
	// The output is always a pipe: grep stops at the first match if it is /dev/null.
	run := func(text string, stdout io.Writer) error {
		err := s.execute(ctx, stdout, program, append(slices.Clip(args), text, s.log.path)...)
		exit, exited := errors.AsType[*exec.ExitError](err)
		if exited && exit.ExitCode() == 1 && text == absentText && program != s.program("ingest") {
			return nil // no match
		}
		return err
	}
	if !s.log.checked[program] {
		got, want := crc32.NewIEEE(), crc32.NewIEEE()
		for range s.log.repeats {
			_, _ = want.Write(s.log.kept)
		}
		var none bytes.Buffer
		if err := errors.Join(run(commonText, got), run(absentText, &none)); err != nil {
			return nil, err
		}
		if got.Sum32() != want.Sum32() || none.Len() > 0 {
			return nil, fmt.Errorf("%w: these are not the matching lines", work.ErrWrong)
		}
		s.log.checked[program] = true
	}
	common, commonErr := work.Timed(func() error { return run(commonText, drain{}) })()
	absent, absentErr := work.Timed(func() error { return run(absentText, drain{}) })()
	return figures{"common": common.Seconds(), "absent": absent.Seconds()}, errors.Join(commonErr, absentErr)
}

// A drain is io.Discard without its ReadFrom, whose small reads would hold up the writer.
type drain struct{}

func (drain) Write(p []byte) (int, error) { return len(p), nil }
