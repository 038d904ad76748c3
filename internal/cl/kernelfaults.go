package cl

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// KernelFaults is what a driver gets wrong in building or launching kernels.
type KernelFaults struct {
	QuotedFolders     bool // it takes the quotes in -I "my kernels" for part of the name
	StrayFlags        bool // it crashes on a flag that is not an option
	PartlyQuotedFlags bool // it crashes on -DNAME="text"
	FalseVariables    bool // under -cl-std=CL2.0 it compiles variables at program scope, and then aborts
	CopiedVariables   bool // each kernel, and each shape of launch, gets its own copy of the variables at program scope
	NestedArrays      bool // it miscounts the size of an array of arrays in a struct
	UnseenCopies      bool // it drops a store to a struct's member that only a copy of the whole struct reads, unless it is volatile
	MaxGroups         int  // it counts the work-groups of a launch in 32 bits; 0 if not
	MaxIndex          int  // or the work-items in each dimension
	SafeLocal         int  // the work-items whose private arrays are likely to fit on one of its stacks; 0 if all do
}

const poclPlatform = "Portable Computing Language"

func (d *DeviceInfo) isRemote() bool { return strings.Contains(d.Version, "pocl-remote") }

// majorVersion takes a driver whose version cannot be read for a new one.
func (d *DeviceInfo) majorVersion() int {
	version := math.MaxInt
	_, _ = fmt.Sscanf(d.Driver, "%d.", &version)
	return version
}

// KernelFaults returns those of the device's driver.
func (d *DeviceInfo) KernelFaults() KernelFaults {
	version := d.majorVersion()
	var faults KernelFaults
	switch d.Platform {
	case poclPlatform:
		faults = KernelFaults{QuotedFolders: version < 7, CopiedVariables: version < 4, MaxGroups: math.MaxUint32}
		if d.isRemote() || affordableStack() == 0 {
			faults.SafeLocal = 256 // 32 KiB each, of the usual 8 MiB
		}
	case "rusticl":
		faults = KernelFaults{StrayFlags: true, PartlyQuotedFlags: version <= 25, FalseVariables: version <= 25, NestedArrays: version < 25}
		faults.UnseenCopies = version <= 26 // it is gone by 26.2
		if version < 24 {
			faults.MaxIndex = math.MaxUint32
		}
	case "Oclgrind":
		faults.StrayFlags = true
	}
	return faults
}

// CheckCache returns an error if the driver needs a folder for compiled kernels, and cannot write to it.
func (d *DeviceInfo) CheckCache() error {
	if d.Platform != poclPlatform || runtime.GOOS == "windows" || d.isRemote() {
		return nil
	}
	folder := os.Getenv("POCL_CACHE_DIR")
	if folder == "" {
		home := "/tmp"
		if os.Getenv("HOME") != "" {
			home = filepath.Join(os.Getenv("HOME"), ".cache")
		}
		folder = filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), home), "pocl", "kcache")
	}
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		var trial string
		trial, err = os.MkdirTemp(folder, "trial")
		if err == nil {
			return os.Remove(trial)
		}
	}
	return fmt.Errorf("PoCL cannot write to its cache folder %s; set POCL_CACHE_DIR to one that can be written: %w", folder, err)
}
