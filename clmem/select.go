package clmem

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
)

// DeviceInfo describes a device.
type DeviceInfo struct {
	ID       string // unique, such as "nvidia-0", and the same in each run while the installed drivers are
	Name     string
	Kind     string // "gpu", "cpu" or "accelerator"
	Vendor   string
	Platform string
	Version  string // of OpenCL, in the driver's words
	Driver   string // its version

	Unified bool // it shares the host's memory, so that mapping copies nothing
	Images  bool
	Doubles bool // kernels may use double

	Align        int   // bytes; sub-buffers, and views given to kernels, start at multiples of it
	ComputeUnits int   // cores or multiprocessors
	MaxLocal     int   // work-items in a group; a kernel may allow fewer
	MaxAlloc     int64 // bytes in one buffer
	Memory       int64 // bytes in all
	LocalMemory  int64 // bytes for each work-group
}

// Devices lists the devices of every platform, best first. If there are none, the
// error matches [ErrNoDevice] and says what to install.
func Devices() ([]DeviceInfo, error) {
	found, _, err := discover(nil)
	if err != nil {
		return nil, fmt.Errorf("clmem: %w", err)
	}
	infos := make([]DeviceInfo, len(found))
	for i, c := range found {
		infos[i] = c.DeviceInfo
	}
	return infos, nil
}

type candidate struct {
	DeviceInfo
	raw cl.DeviceInfo
}

// discover lists the devices, best first. A nil driver stands for the system's, which is returned.
func discover(driver cl.Driver) (_ []candidate, _ cl.Driver, err error) {
	if driver == nil {
		driver, err = cl.Load()
		if err != nil {
			return nil, nil, fmt.Errorf("%w: %w", ErrNoDevice, err)
		}
	}
	devices, err := driver.Devices()
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoDevice, err)
	}
	if len(devices) == 0 {
		return nil, nil, fmt.Errorf("%w: %s", ErrNoDevice, cl.InstallAdvice())
	}
	// Loaders disagree on the order of platforms, and IDs should not depend on it.
	devices = slices.Clone(devices)
	slices.SortStableFunc(devices, func(a, b cl.DeviceInfo) int { return cmp.Compare(a.Platform, b.Platform) })
	found, counts := make([]candidate, len(devices)), map[string]int{}
	for i, raw := range devices {
		raw.Unified = raw.Unified && !raw.Quirks().Has(cl.FalselyUnified)
		prefix := idPrefix(raw.Platform)
		found[i] = candidate{describe(fmt.Sprintf("%s-%d", prefix, counts[prefix]), raw), raw}
		counts[prefix]++
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.width(), a.width()))
	})
	return found, driver, nil
}

func describe(id string, raw cl.DeviceInfo) DeviceInfo {
	kind := "accelerator"
	switch {
	case raw.Type&cl.TypeCPU != 0: // first, because simulators claim to be everything
		kind = "cpu"
	case raw.Type&cl.TypeGPU != 0:
		kind = "gpu"
	}
	return DeviceInfo{
		ID: id, Name: raw.Name, Kind: kind, Vendor: raw.Vendor, Platform: raw.Platform, Version: raw.Version, Driver: raw.Driver,
		Unified: raw.Unified, Images: raw.Images, Doubles: raw.Doubles,
		Align: raw.Align, ComputeUnits: raw.ComputeUnits, MaxLocal: raw.MaxLocal,
		MaxAlloc: raw.MaxAlloc, Memory: raw.Memory, LocalMemory: raw.LocalMemory,
	}
}

var firstWord = regexp.MustCompile(`[a-z0-9]+`)

func idPrefix(platform string) string {
	if platform == "Portable Computing Language" {
		return "pocl"
	}
	return cmp.Or(firstWord.FindString(strings.ToLower(platform)), "device")
}

// rank is lower for a better kind of device.
func (c candidate) rank() int {
	switch {
	case c.Kind == "gpu" && !c.Unified:
		return 0
	case c.Kind == "gpu":
		return 1
	case c.Kind == "accelerator":
		return 2
	case c.raw.Type&cl.TypeGPU != 0: // a simulator
		return 5
	case strings.Contains(c.Name, "llvmpipe"): // a graphics driver's fallback, far slower than a CPU runtime
		return 4
	default:
		return 3
	}
}

// rdnaName is what AMD's own driver calls a GPU whose compute units it counts in pairs.
var rdnaName = regexp.MustCompile(`^gfx1\d{3}`)

// width estimates how many work-items the device runs at once. Each maker of GPUs means something else by a compute unit.
func (c candidate) width() int {
	switch vendor := strings.ToLower(c.Vendor); {
	case c.Kind != "gpu":
		return c.ComputeUnits
	case strings.Contains(vendor, "intel"):
		return 8 * c.ComputeUnits
	case strings.Contains(vendor, "nvidia"), strings.Contains(vendor, "apple"), rdnaName.MatchString(c.Name):
		return 128 * c.ComputeUnits
	default:
		return 64 * c.ComputeUnits
	}
}

// pick returns the best device that matches. An ID counts before a kind, and that before a name.
func pick(found []candidate, match string) (candidate, error) {
	want := strings.ToLower(strings.TrimSpace(match))
	contains := func(s string) bool {
		return want != "gpu" && want != "cpu" && strings.Contains(strings.ToLower(s), want)
	}
	for _, matches := range []func(candidate) bool{
		func(c candidate) bool { return c.ID == want },
		func(c candidate) bool { return c.Kind == want },
		func(c candidate) bool { return contains(c.Name) },
		func(c candidate) bool { return contains(c.Platform) || contains(idPrefix(c.Platform)) },
	} {
		if i := slices.IndexFunc(found, matches); i >= 0 {
			return found[i], nil
		}
	}
	names := make([]string, len(found))
	for i, c := range found {
		names[i] = fmt.Sprintf("%s (%s, %s)", c.ID, c.Name, c.Kind)
	}
	return candidate{}, fmt.Errorf("%w matches %q; the devices are %s", ErrNoDevice, match, strings.Join(names, ", "))
}
