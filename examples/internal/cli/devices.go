package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/clmem"
)

// Devices are open devices, in the order in which they were named.
type Devices []*clmem.Device

// Open opens the devices that -device names, which are at least one. The caller closes them.
func (f *Flags) Open(opts ...clmem.Option) (Devices, error) {
	if f.Trace != "" {
		opts = append(slices.Clip(opts), clmem.Profile())
	}
	if f.Device == "" {
		dev, err := clmem.Open(opts...)
		if err != nil {
			return nil, err
		}
		return Devices{dev}, nil
	}

	names, err := deviceNames(f.Device)
	if err != nil {
		return nil, err
	}
	var devs Devices
	for _, name := range names {
		matching := append(slices.Clip(opts), clmem.Match(name))
		dev, err := clmem.Open(matching...)
		if err != nil {
			return nil, errors.Join(err, devs.Close())
		}
		devs = append(devs, dev)
	}
	return devs, nil
}

// OpenOne is Open for a program that works on one device.
func (f *Flags) OpenOne() (*clmem.Device, error) {
	devs, err := f.Open()
	if err != nil {
		return nil, err
	}
	if len(devs) > 1 {
		return nil, errors.Join(errors.New("-device must name one device"), devs.Close())
	}
	return devs[0], nil
}

// A comma in brackets is part of a name, as in "llvmpipe (LLVM 15.0.6, 256 bits)".
var deviceName = regexp.MustCompile(`(?:\([^()]*\)|[^,])+`)

func deviceNames(list string) ([]string, error) {
	var names []string
	if strings.EqualFold(list, "all") {
		infos, err := allDevices()
		for _, info := range infos {
			names = append(names, info.ID)
		}
		return names, err
	}
	for _, name := range deviceName.FindAllString(list, -1) {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("-device %q names no device; -list shows them", list)
	}
	return names, nil
}

// allDevices returns at least one device, or an error that says what to install.
func allDevices() ([]clmem.DeviceInfo, error) {
	infos, err := clmem.Devices()
	if err == nil && len(infos) == 0 {
		err = clmem.ErrNoDevice
	}
	return infos, err
}

// WorksAsCPU reports whether the device prefers few work-items with much to do. Rusticl's CPU device
// does not: it runs them side by side in vector lanes, as a GPU would.
func WorksAsCPU(info clmem.DeviceInfo) bool {
	return info.Kind == "cpu" && !strings.Contains(info.Platform, "rusticl")
}

// Close closes every device, and waits for its work.
func (devs Devices) Close() error {
	var errs []error
	for _, dev := range devs {
		errs = append(errs, dev.Close())
	}
	return errors.Join(errs...)
}

// String returns the names of the devices.
func (devs Devices) String() string {
	var names []string
	for _, dev := range devs {
		names = append(names, dev.Info().Name)
	}
	return english.WordSeries(names, "and")
}

// listDevices writes a table of the machine's devices. It is an error if there is none.
func listDevices(w io.Writer) error {
	infos, err := allDevices()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tKIND\tMEMORY\tNAME\tPLATFORM")
	for _, d := range infos {
		memory := humanize.IBytesN(uint64(d.Memory), 3)
		if d.Unified {
			memory += ", unified"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", d.ID, d.Kind, memory, d.Name, d.Platform)
	}
	return table.Flush()
}
