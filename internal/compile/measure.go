package compile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/layout"
)

// resolveTypes learns what the typedefs and structs among the parameters are. Without that, a
// float64 given for a typedef of float would silently be garbage.
func (t Target) resolveTypes(p *Program, declared *clc.Types, survey clc.Survey, source, options string) error {
	type use struct {
		kernel *Kernel
		index  int
		name   string
	}
	var (
		uses  []use
		names []string
	)
	for i := range p.Kernels {
		k := &p.Kernels[i]
		for j, param := range k.Params {
			if known, ok := declared.Lookup(param.Type); ok {
				k.Types[j] = known
			} else if name, ok := measurable(param, survey); ok && !k.Types[j].Known() {
				uses = append(uses, use{k, j, name})
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names) // so that the driver's cache finds the probe again
	names = slices.Compact(names)
	probe := &clc.Probe{Names: names}
	for _, name := range names {
		probe.Members = append(probe.Members, survey.Describe(name))
	}
	types, err := t.measure(probe, source, options)
	if err != nil {
		return fmt.Errorf("measuring %s: %w", strings.Join(names, ", "), err)
	}
	for _, u := range uses {
		at, _ := slices.BinarySearch(names, u.name)
		param, resolved := u.kernel.Params[u.index], &u.kernel.Types[u.index]
		*resolved = types[at]
		resolved.Name = param.Type
		if resolved.Struct && param.Space == cl.Private {
			resolved.Unsent = t.refusedPadding(u.kernel.Handle, u.index, types[at])
		}
	}
	return nil
}

// measure builds and runs the probe. The text shows every branch's members, so it may take several builds.
func (t Target) measure(probe *clc.Probe, source, options string) ([]layout.Type, error) {
	for {
		text, n := probe.Source()
		built, log, err := t.compile(source+text, options+" -w")
		switch {
		case err == nil:
			measures := make([]clc.Measure, n)
			if err := errors.Join(t.runProbe(built, measures), t.release(built)); err != nil {
				return nil, err
			}
			return probe.Types(measures), nil
		case cl.Code(err) != cl.BuildProgramFailure:
			return nil, err
		case !probe.Reduce(log):
			return slices.Repeat([]layout.Type{{Unmeasured: clc.FirstError(log).Message}}, len(probe.Names)), nil
		}
	}
}

// measurable returns the type of a value or of what a pointer points to, unless it would keep the probe from compiling.
func measurable(param cl.Param, survey clc.Survey) (string, bool) {
	name, isPointer := strings.CutSuffix(param.Type, "*")
	name = clc.Unqualified(name)
	switch {
	case !clc.Measurable(name), survey.Resolve(name) == "void":
		return "", false
	case isPointer:
		return name, !survey.Incomplete(name)
	}
	return name, param.Space == cl.Private && survey.Resolve(name) != "sampler_t"
}

// refusedPadding returns how many bytes at the end of a struct the driver does not count.
// Rusticl 22 leaves out the padding there. More than that would mean that it has moved fields.
func (t Target) refusedPadding(k cl.Kernel, index int, m layout.Type) int {
	value := make([]byte, m.Size)
	for padding := range min(m.Align, m.Size) {
		size := len(value) - padding
		if err := t.Driver.SetArg(k, index, size, value[:size]); err == nil {
			return padding
		}
	}
	return 0
}

// runProbe uses a queue of its own, so that it waits for none of the user's work.
func (t Target) runProbe(probe *Program, measures []clc.Measure) (err error) {
	at := slices.IndexFunc(probe.Kernels, func(k Kernel) bool { return k.Name == clc.ProbeKernel })
	if at < 0 {
		return errors.New("the driver has lost a kernel")
	}
	kernel, size := probe.Kernels[at].Handle, len(measures)*int(unsafe.Sizeof(measures[0]))
	release := func(kind cl.Kind, handle cl.Handle) { err = errors.Join(err, t.Driver.Release(kind, handle)) }

	out, err := t.Driver.CreateBuffer(t.Context, cl.BufferSpec{Size: size})
	if err != nil {
		return err
	}
	defer release(cl.KindMem, cl.Handle(out))
	handle := binary.NativeEndian.AppendUint64(nil, uint64(out))
	if err := t.Driver.SetArg(kernel, 0, len(handle), handle); err != nil {
		return err
	}
	queue, err := t.Driver.CreateQueue(t.Context, t.Device.Handle, false)
	if err != nil {
		return err
	}
	defer release(cl.KindQueue, cl.Handle(queue))

	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&measures[0])
	_, err = t.Driver.Enqueue(queue, &cl.Command{Op: cl.OpKernel, Kernel: kernel, Range: &cl.Range{Rank: 1, Global: [3]int{1}}})
	if err == nil {
		_, err = t.Driver.Enqueue(queue, &cl.Command{Op: cl.OpRead, Src: out, Size: [3]int{size}, Host: unsafe.Pointer(&measures[0])})
	}
	err = errors.Join(err, t.Driver.Finish(queue))
	if err == nil && measures[0].Align == 0 {
		return errors.New("the kernel did not run") // clFinish need not report a command that failed
	}
	return err
}
