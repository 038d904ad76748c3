package cli

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clflow/clflow/examples/internal/clitest"
)

func TestProgressFitsTheTerminalAndMakesWay(t *testing.T) {
	var shown clitest.Transcript
	terminal := clitest.OpenTerminal(t, &shown)
	clitest.Check(t, unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 5}))

	c := NewConsole("test", terminal, terminal)
	c.Progress("one")
	c.Progress("one")
	fmt.Fprintln(c, "output")
	c.Progress("très long")
	c.Say("the end")

	shown.WaitFor(t, "the end\r\n")
	const want = eraseLine + "one" + eraseLine + "output\r\n" + eraseLine + "très" + eraseLine + "test: the end\r\n"
	if shown.String() != want {
		t.Errorf("the terminal got %q; want %q", &shown, want)
	}
}
