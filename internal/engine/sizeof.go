package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

const sizeKernel = "clflow_sizeof"

// measureTypes learns the sizes of the typedefs and structs that kernels take by value, by
// having the device run sizeof. OpenCL has no query for them, and some drivers take an argument
// of any size, so that a float64 given for a typedef of float would silently be garbage.
// It runs without the lock, and builds a second time only if there are such parameters.
func (d *Device) measureTypes(p *program, source, options string) error {
	var names []string
	for _, k := range p.kernels {
		for i, param := range k.Params {
			if kindOf(param) == valueParam && !k.types[i].Known() && !slices.Contains(names, param.Type) {
				names = append(names, param.Type)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names) // so that the driver's cache finds the program again
	var probe strings.Builder
	fmt.Fprintf(&probe, "%s\n\nkernel void %s(global uint *clflow_sizes) {\n", source, sizeKernel)
	for i, name := range names {
		fmt.Fprintf(&probe, "clflow_sizes[%d] = sizeof(%s);\n", i, name)
	}
	sizes, err := d.runProbe(probe.String()+"}\n", options, len(names))
	if cl.Code(err) == cl.BuildProgramFailure {
		return nil // a type that cannot be named from outside is trusted
	}
	if err != nil {
		return fmt.Errorf("measuring %s: %w", strings.Join(names, ", "), err)
	}
	for _, k := range p.kernels {
		for i, param := range k.Params {
			if at := slices.Index(names, param.Type); at >= 0 {
				k.types[i].Size = int(sizes[at])
			}
		}
	}
	return nil
}

func (d *Device) runProbe(source, options string, count int) ([]uint32, error) {
	probe, _, err := d.compile(source, options)
	if err != nil {
		return nil, err
	}
	sizes := make([]uint32, count)
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&sizes[0])
	if k := probe.kernels[sizeKernel]; k != nil {
		_, err = d.runNow(d.side, func(s *sender) {
			out := s.temporary(4*count, nil)
			s.zero(out.handle, 4*count)
			s.setArg(k, 0, setArg{serial: serials.Add(1), size: handleSize}, binary.NativeEndian.AppendUint64(nil, uint64(out.handle)))
			call := s.next(cl.OpKernel)
			call.Kernel, call.Range = k.Handle, &cl.Range{Rank: 1, Global: [3]int{1}}
			s.transfer(downloadLane, out, unsafe.Pointer(&sizes[0]), out.shape)
		})
	}
	for _, g := range probe.handles() {
		err = errors.Join(err, d.release(g.kind, g.handle))
	}
	return sizes, err
}
