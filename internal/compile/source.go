package compile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
)

// ErrFlags marks build flags that the driver refuses, or would crash on.
var ErrFlags = errors.New("the compiler does not take the flags")

func flagsError(flags string, reason error) error {
	return fmt.Errorf("%w %q: %w", ErrFlags, flags, reason)
}

func parseFlags(options string, d *cl.DeviceInfo) (clc.Flags, error) {
	flags, err := clc.ParseFlags(options)
	switch faults := d.KernelFaults(); {
	case err != nil:
	case faults.StrayFlags && flags.Stray() != "":
		err = fmt.Errorf("%s is not an option; put quotes around a folder whose name has spaces", flags.Stray())
	case faults.PartlyQuotedFlags && flags.PartlyQuoted() != "":
		err = fmt.Errorf("this driver cannot read the quotes in %s; use Define for such a macro", flags.PartlyQuoted())
	}
	if err != nil {
		return flags, flagsError(options, err)
	}
	return flags, nil
}

// assemble returns the text for the compiler, and a survey that also covers the headers that the compiler will find itself.
func assemble(r Request, flags clc.Flags, d *cl.DeviceInfo) (clc.Unit, clc.Survey) {
	// Types come first, where no macro can rename their fields.
	in := clc.Input{Predefined: flags.Defines, Prelude: r.Types.Source() + r.Defines, Source: r.Source}
	if d.KernelFaults().NestedArrays {
		in.Prelude = "#define " + clc.FlatArrays + "\n" + in.Prelude
	}
	for _, files := range r.Headers {
		in.Folders = append(in.Folders, clc.Folder{Files: files})
	}
	unit := clc.Assemble(in)
	for _, dir := range append(slices.Clip(flags.Dirs), ".") {
		in.Folders = append(in.Folders, clc.Folder{Files: disk{}, Root: filepath.ToSlash(dir)})
	}
	whole := clc.Assemble(in)
	if d.KernelFaults().QuotedFolders && strings.ContainsAny(strings.Join(flags.Dirs, ""), " \t") {
		unit = whole
	}
	return unit, clc.TakeSurvey(flags.Defines + whole.Text)
}

// disk is the machine's files under any path, which os.DirFS would confine.
type disk struct{}

func (disk) Open(name string) (fs.File, error)     { return os.Open(name) }
func (disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
