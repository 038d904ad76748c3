package command

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// ArgKind says which fields of an Arg are set.
type ArgKind uint8

// The kinds of argument.
const (
	ValueArg   ArgKind = iota // Value
	RefArg                    // Value, which is read at each Start
	MemoryArg                 // Use and Whole
	ScratchArg                // Element and Count
	HostArg                   // Host, which only a Func takes
)

// Arg is an argument of a kernel, or a use of a Native or a Func.
type Arg struct {
	Kind  ArgKind
	Value reflect.Value
	Use   Use
	// Whole means that the kernel gets a pointer to the start of the buffer, and finds the region at
	// its StartByte. The region then needs no alignment, and is still all that the command reads or writes.
	Whole   bool
	Element reflect.Type
	Count   int
	Host    HostUse
}

// Argument is a value that embeds an Arg.
type Argument interface{ argument() Arg }

func (a Arg) argument() Arg { return a }

// Sealed is an Arg for flow's type to embed, without the fields.
type Sealed struct{ arg Arg }

// Seal hides the Arg's fields.
func Seal(a Arg) Sealed { return Sealed{a} }

func (s Sealed) argument() Arg { return s.arg }

// ArgOf returns what a value means as an argument.
func ArgOf(value any) Arg {
	switch v := value.(type) {
	case Regional:
		return Arg{Kind: MemoryArg, Use: Use{Region: RegionOf(v)}}
	case Argument:
		if !isNil(v) {
			return v.argument()
		}
	}
	return Arg{Kind: ValueArg, Value: reflect.ValueOf(value)}
}

func (a Arg) describe() string {
	switch {
	case a.Kind == MemoryArg:
		return Describe(a.Use.Region)
	case a.Kind == ScratchArg:
		return "Scratch"
	case a.Kind == HostArg:
		return "a host slice"
	case a.Value.IsValid():
		return a.Value.Type().String()
	}
	return "nil"
}

type paramKind uint8

const (
	unknownParam paramKind = iota // the driver gave no information
	valueParam
	pointerParam
	localParam
	imageParam
	samplerParam
)

func kindOf(p cl.Param) paramKind {
	switch {
	case p.Space == 0:
		return unknownParam
	case strings.HasPrefix(p.Type, "image") && strings.HasSuffix(p.Type, "_t"):
		return imageParam
	case p.Type == "sampler_t":
		return samplerParam
	case p.Space == cl.Local:
		return localParam
	case p.Space == cl.Private:
		return valueParam
	}
	return pointerParam
}

func (l *launcher) bind(i int, arg *Arg) error {
	kind := kindOf(l.launch.Kernel.Params[i])
	accepts := func(kinds ...paramKind) bool { return kind == unknownParam || slices.Contains(kinds, kind) }
	switch {
	case kind == samplerParam:
		return errs.Unsupportedf("samplers cannot be passed; declare a constant sampler_t in the source")
	case arg.Kind == MemoryArg && accepts(pointerParam, imageParam):
		return l.bindMemory(i, arg)
	case arg.Kind == ScratchArg && accepts(localParam):
		return l.bindScratch(i, arg)
	case arg.Kind <= RefArg && accepts(valueParam):
		return l.bindValue(i, arg)
	}
	want := [...]string{
		unknownParam: "a value or device memory", valueParam: "a value", pointerParam: "a buffer or a view",
		localParam: "Scratch", imageParam: "an image",
	}[kind]
	return fmt.Errorf("it takes %s, not %s", want, arg.describe())
}

func (l *launcher) bindValue(i int, arg *Arg) (err error) {
	if !arg.Value.IsValid() {
		return errors.New("it is nil")
	}
	k, a, value := l.launch.Kernel, &l.launch.Args[i], arg.Value
	a.Ref = arg.Kind == RefArg
	if a.Ref {
		value = reflect.Zero(value.Type()) // only the type can be checked now: the variable is not ours to read until Start
	}
	l.values = append(l.values, make([]byte, -len(l.values)&7)...) // a driver may read a number where it lies
	start := len(l.values)
	l.values, err = k.Types[i].AppendValue(l.values, value)
	a.Value = slices.Clip(l.values[start:])
	a.Size = len(a.Value)
	if a.Ref {
		l.Refs = append(l.Refs, engine.Ref{Value: arg.Value, Type: &k.Types[i], Size: a.Size, Param: describeParam(k, i)})
	}
	return err
}

func (l *launcher) bindScratch(i int, arg *Arg) error {
	element, err := layout.ElementOf(arg.Element)
	if err != nil {
		return err
	}
	if err := l.launch.Kernel.Types[i].CheckPointee(element); err != nil {
		return err
	}
	size, err := layout.Volume([3]int{arg.Count, 1, 1}, element.Size)
	// Before OpenCL 3.1, a local argument cannot be empty.
	l.launch.Args[i].Size = max(size, 1)
	l.localBytes += min(int64(size), math.MaxInt64-l.localBytes)
	return err
}

func (l *launcher) bindMemory(i int, arg *Arg) error {
	r := arg.Use.Region
	if err := Check(r); err != nil {
		return err
	}
	m, param, t := r.owner.Memory, l.launch.Kernel.Params[i], l.launch.Kernel.Types[i]
	if m.Device != l.Device {
		return fmt.Errorf("%s is on device %s, and the program on %s; Copy it there first", m.Name, m.Device.Label, l.Device.Label)
	}
	mode, err := kernelMode(param, m, arg.Use.Mode)
	if err == nil {
		err = checkMemoryParam(param, r)
	}
	if err == nil && m.ImageRank == 0 && !arg.Whole {
		err = checkPointer(t, r)
	}
	if err != nil {
		return err
	}
	l.uses = append(l.uses, use{region: r})
	u := &l.uses[len(l.uses)-1]
	l.access(u, mode)
	l.bindWindow(i, &u.region, mode, param.Space == cl.Constant, arg.Whole)
	return nil
}

// kernelMode combines the signature, the memory's flags and what the caller declared with In or Out.
func kernelMode(param cl.Param, m *engine.Memory, declared engine.Mode) (engine.Mode, error) {
	readOnly, writeOnly := m.Flags&cl.KernelReadOnly != 0, m.Flags&cl.KernelWriteOnly != 0
	switch {
	case writeOnly && (param.ReadOnly || declared == engine.Reads):
		return 0, fmt.Errorf("it is only read, but %s was made with KernelAccess(WriteOnly)", m.Name)
	case readOnly && (param.WriteOnly || declared&engine.Writes != 0):
		return 0, fmt.Errorf("it is overwritten, but %s was made with KernelAccess(ReadOnly)", m.Name)
	case param.ReadOnly && declared == engine.Writes && m.ImageRank != 0:
		return 0, fmt.Errorf("it is read_only, so the kernel cannot overwrite %s as OutImage says", m.Name)
	case param.ReadOnly && declared == engine.Writes:
		return 0, fmt.Errorf("it is const, so the kernel cannot overwrite %s as Out says", m.Name)
	case declared != 0:
		return declared, nil
	case readOnly || param.ReadOnly:
		return engine.Reads, nil
	}
	return engine.Reads | engine.Writes, nil
}

func checkMemoryParam(param cl.Param, r Region) error {
	m, kind := r.owner, kindOf(param)
	switch limit := m.Device.Backend.Info.MaxConstant; {
	case kind == imageParam && m.ImageRank == 0:
		return fmt.Errorf("it takes an image, not the buffer %s", m.Name)
	case kind == imageParam && param.Type != fmt.Sprintf("image%dd_t", m.ImageRank),
		kind == pointerParam && m.ImageRank != 0 && strings.HasSuffix(param.Type, "*"):
		return fmt.Errorf("%s is a %dD image", m.Name, m.ImageRank)
	case m.ImageRank != 0:
	case !r.shape.Contiguous():
		return fmt.Errorf("%s is not contiguous; pass the whole buffer, and use Offset", Describe(r))
	case param.Space == cl.Constant && int64(r.shape.Bytes()) > limit:
		return fmt.Errorf("%s has %d bytes, and constant memory %d; use a global const pointer", Describe(r), r.shape.Bytes(), limit)
	}
	return nil
}

// checkPointer checks that a kernel's pointer of type t may point to r. A driver aligns its own
// memory for any type, but on a wrapped slice a misaligned vector load kills the process.
func checkPointer(t layout.Type, r Region) error {
	m := r.owner
	if err := t.CheckPointee(r.element); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	align := uintptr(max(t.Align, 1))
	switch {
	case r.shape.Bytes() == 0:
	case m.WrappedAt%align != 0:
		return errs.Invalidf("%s needs an alignment of %d bytes, and the slice that %s wraps starts %d past it; "+
			"use From, or an aligned slice",
			t.Name, align, m.Name, m.WrappedAt%align)
	case t.Align > m.Device.Backend.Info.Align && (m.Offset+r.shape.Offset)%t.Align != 0:
		return errs.Invalidf("%s needs an alignment of %d bytes, and %s starts at byte %d", t.Name, align,
			Describe(r), m.Offset+r.shape.Offset)
	}
	return m.CheckAligned(r.shape.Offset, r.shape.Bytes())
}
