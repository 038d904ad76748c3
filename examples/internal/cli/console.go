package cli

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// A Console keeps a command's output, its messages and its progress line out of each other's way.
// It is safe for concurrent use.
type Console struct {
	name           string
	stdout, stderr io.Writer
	terminal       *os.File // standard error, if it is one
	isShared       bool     // standard output is a terminal too

	mu    sync.Mutex
	shown string // the progress line on the screen, if any
}

// NewConsole returns the console of the command with that name.
func NewConsole(name string, stdout, stderr io.Writer) *Console {
	c := &Console{name: name, stdout: stdout, stderr: stderr}
	if file, ok := stderr.(*os.File); ok && IsTerminal(file) {
		c.terminal = file
		c.isShared = IsTerminal(stdout)
	}
	return c
}

// Progress replaces the progress line, and "" removes it. It does nothing unless standard error is a terminal.
func (c *Console) Progress(line string) {
	if c.terminal == nil {
		return
	}
	width, _, err := term.GetSize(int(c.terminal.Fd()))
	if err == nil && width > 0 {
		line = fmt.Sprintf("%.*s", width-1, line) // a line that wraps cannot be erased
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw(line)
}

// Say writes a line to standard error, after the command's name.
func (c *Console) Say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw("")
	fmt.Fprintf(c.stderr, "%s: %s\n", c.name, fmt.Sprintf(format, args...))
}

// Write writes to standard output.
func (c *Console) Write(p []byte) (int, error) {
	if c.isShared { // otherwise a slow reader must not hold up the messages
		c.mu.Lock()
		defer c.mu.Unlock()
		c.draw("")
	}
	return c.stdout.Write(p)
}

// draw writes only a change, which leaves alone a line that is being typed.
func (c *Console) draw(line string) {
	if line != c.shown {
		fmt.Fprint(c.stderr, eraseLine, line)
		c.shown = line
	}
}
