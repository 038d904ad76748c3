package flow

import (
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/errs"
)

// BuildOption changes how [Build] compiles.
type BuildOption func(*buildConfig)

type buildConfig struct {
	types   clc.Types
	defines strings.Builder
	flags   []string
	headers []fs.FS
	err     error
}

// Define defines a macro. The value is one line of source text. It never reaches the compiler's
// command line, so it may hold spaces and quotes.
func Define(name, value string) BuildOption {
	return func(c *buildConfig) {
		trimmed := strings.TrimSpace(value)
		switch {
		case !clc.IsIdentifier(name):
			c.err = errs.Invalidf("Define: %q is not an identifier", name)
		case strings.ContainsAny(value, "\r\n\x00") || strings.HasSuffix(trimmed, `\`) || strings.HasSuffix(trimmed, "??/"),
			opensComment(value):
			c.err = errs.Invalidf("Define: the value %q of %s would not end with its line", value, name)
		}
		fmt.Fprintf(&c.defines, "#define %s %s\n", name, value)
	}
}

var literalsAndComments = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//.*|/\*.*?\*/|/\*`)

func opensComment(line string) bool {
	return slices.Contains(literalsAndComments.FindAllString(line, -1), "/*")
}

// Flags passes options to the compiler, such as "-cl-std=CL2.0 -cl-fast-relaxed-math". A folder
// after -I may be in double quotes.
func Flags(flags string) BuildOption {
	return func(c *buildConfig) { c.flags = append(c.flags, flags) }
}

// Struct declares T to the source as the typedef name, with Go's layout and field names, so that
// the two sides cannot disagree. One Go type is one C type, also where it is a field of another.
//
// Fields may be numbers, structs and arrays, and those named _ are padding. An array stays an array,
// and a complex64 is a float2. A field whose name OpenCL C reserves, such as local or half, gets an
// underscore after it.
//
// A complex field keeps Go's offset, which may be less aligned than C wants, so take no pointer to it. Name the fields
// in an initialiser of a struct that has padding.
func Struct[T any](name string) BuildOption {
	return func(c *buildConfig) {
		if err := c.types.Typedef(name, reflect.TypeFor[T]()); err != nil {
			c.err = errs.Invalidf("Struct: %w", err)
		}
	}
}

// Include has #include find files in fsys, such as an embed.FS. It looks beside the including
// file, then at the root of each fsys in turn, and then leaves the search to the -I options of [Flags].
// The file's name must be written out, or be a macro that is defined as just that.
//
// Headers are put in place before the compiler sees the source. So __has_include is left to -I, a header that -I found
// cannot include one of these, and one without a guard can be open at most twice at once.
func Include(fsys fs.FS) BuildOption {
	return func(c *buildConfig) {
		if fsys == nil {
			c.err = errs.Invalidf("Include: the file system is nil")
		}
		c.headers = append(c.headers, fsys)
	}
}
