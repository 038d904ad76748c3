package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
)

func TestTerminalShowsWhatRowsWaitFor(t *testing.T) {
	p := new(process)
	terminal := clitest.OpenTerminal(t, &p.said)
	pipe := pipeToStdin(t)
	p.startOn(t, terminal, terminal, "-idle", "0")
	waitToSee := func(text string) {
		p.waitFor(t, text, func() bool { return strings.Contains(p.said.String(), text) })
	}

	waitToSee("0 rows open; waiting for records")
	clitest.Send(t, pipe, "a title\n")
	waitToSee("no record in CSV yet")
	clitest.Send(t, pipe, asCSV(randomHits(30)))
	waitToSee("3 rows open; the pipe is at 09:00:28 UTC")
	clitest.Check(t, pipe.Close())
	p.wantExit(t, exitOK)
	waitToSee("2026-03-01T09:00:00Z,a.example,")
	if regexp.MustCompile(`rows open;[^\r]*(start,|2026-)`).MatchString(p.said.String()) {
		t.Errorf("a row follows the progress line: %q", &p.said)
	}
}
