package flow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
)

// Program is OpenCL C source, compiled for one device.
type Program struct{ program *engine.Program }

// BuildOption changes how [Build] compiles.
type BuildOption func(*buildConfig)

type buildConfig struct {
	defines strings.Builder
	flags   []string
	err     error
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Define defines a macro. The value is one line of source text. It never reaches the compiler's
// command line, so it may hold spaces and quotes.
func Define(name, value string) BuildOption {
	return func(c *buildConfig) {
		trimmed := strings.TrimSpace(value)
		switch {
		case !identifier.MatchString(name):
			c.err = engine.Invalidf("Define: %q is not an identifier", name)
		case strings.ContainsAny(value, "\r\n\x00") || strings.HasSuffix(trimmed, `\`) || strings.HasSuffix(trimmed, "??/"),
			opensComment(value):
			c.err = engine.Invalidf("Define: the value %q of %s would not end with its line", value, name)
		}
		fmt.Fprintf(&c.defines, "#define %s %s\n", name, value)
	}
}

var literalsAndComments = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//.*|/\*.*?\*/|/\*`)

func opensComment(line string) bool {
	return slices.Contains(literalsAndComments.FindAllString(line, -1), "/*")
}

// Flags passes options to the compiler as they are, such as "-cl-std=CL2.0 -cl-fast-relaxed-math".
func Flags(flags string) BuildOption {
	return func(c *buildConfig) { c.flags = append(c.flags, flags) }
}

// Build compiles source for the device, and blocks until the driver has finished.
// If the compiler rejects the source, the error is a *[BuildError].
func Build(d *clmem.Device, source string, opts ...BuildOption) (*Program, error) {
	var c buildConfig
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	flags := strings.Join(c.flags, " ")
	device, err := engine.DeviceOf(d)
	if strings.Contains(source+flags, "\x00") {
		err = engine.Invalidf("the source or the flags hold a NUL byte; save UTF-16 text as UTF-8")
	}
	if err = cmp.Or(c.err, err); err != nil {
		return nil, fmt.Errorf("flow: build: %w", err)
	}
	program, log, err := device.Build(c.defines.String(), strings.TrimPrefix(source, "\ufeff"), flags)
	switch code := cl.Code(err); {
	case err == nil:
		return &Program{program}, nil
	case code == cl.BuildProgramFailure:
		return nil, &BuildError{Log: log}
	case code == cl.InvalidBuildOptions:
		err = engine.Invalidf("the compiler does not take the flags %q: %w", flags, err)
	}
	return nil, fmt.Errorf("flow: build: %w", err)
}

// Close never blocks. Commands that were started before it still run; later ones fail with
// clmem.ErrClosed. It may be repeated, and returns nil. Closing the device closes its programs too.
func (p *Program) Close() error {
	if p != nil && p.program != nil {
		p.program.Close()
	}
	return nil
}

// BuildError is the compiler's rejection of a program. It matches clmem.ErrInvalid.
type BuildError struct {
	Log string // all that the compiler said
}

// Compilers put "error:" either before the position or after it.
var diagnostic = regexp.MustCompile(`(?m)^(?:.*error: .*?:(\d+):(\d+)(?: <.*?>)?: (.*)|.*?:(\d+):(\d+): (?:fatal )?error: (.*))$`)

// Error returns the first diagnostic, with its line and column in the source.
func (e *BuildError) Error() string {
	if m := diagnostic.FindStringSubmatch(e.Log); m != nil {
		return fmt.Sprintf("flow: build: %s:%s: %s", m[1]+m[4], m[2]+m[5], strings.TrimSpace(m[3]+m[6]))
	}
	// Linkers give no position, and drivers put their own chatter first.
	summary := "the compiler gave no reason"
	for line := range strings.Lines(e.Log) {
		if line = strings.TrimSpace(line); line != "" {
			summary = line
		}
		if strings.Contains(strings.ToLower(line), "error") {
			break
		}
	}
	return "flow: build: " + summary
}

// Unwrap returns clmem.ErrInvalid.
func (e *BuildError) Unwrap() error { return clmem.ErrInvalid }
