package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// ArgKind says which fields of an Arg are set.
type ArgKind uint8

// The kinds of argument.
const (
	ValueArg   ArgKind = iota // Value
	RefArg                    // Value, which is read at each Start
	MemoryArg                 // Use
	ScratchArg                // Element and Count
)

// Arg is a kernel argument.
type Arg struct {
	Kind    ArgKind
	Value   reflect.Value
	Use     Use
	Element reflect.Type
	Count   int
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

// Sizes is what Over, Local and Offset were given.
type Sizes struct{ Global, Local, Offset []int }

// Launch runs the named kernel.
func (p *Program) Launch(name string, sizes Sizes, args []Arg) *Command {
	c := &Command{verb: name}
	k, err := p.find(name)
	if err != nil {
		c.err = err
		return c
	}
	d := p.device
	space, err := layout.CheckLaunch(sizes.Global, sizes.Local, sizes.Offset, k.Limits)
	if err != nil {
		return c.invalid(err)
	}
	if len(args) != len(k.Params) {
		return c.invalid(fmt.Errorf("got %d arguments, but %s takes %d", len(args), k.signature(), len(k.Params)))
	}
	l := &launch{owner: p, kernel: k, space: cl.Range(space), args: make([]argument, len(args)), localBytes: k.LocalMemory}
	c.device, c.launch, c.accesses = d, l, make([]access, 0, len(args))
	for i, arg := range args {
		if err := c.bind(i, arg); err != nil {
			if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrUnsupported) {
				err = Invalidf("%w", err)
			}
			c.err = fmt.Errorf("%s: %w", k.describeParam(i), err)
			return c
		}
	}
	if l.localBytes > d.Info.LocalMemory {
		return c.invalid(fmt.Errorf("it needs %d bytes of local memory, and the device has %d", l.localBytes, d.Info.LocalMemory))
	}
	if err := l.separateWindows(); err != nil {
		return c.invalid(err)
	}
	if space.Empty() {
		for i := range c.accesses {
			c.accesses[i].span.Hi = 0
		}
		return c
	}
	c.send = l.send
	return c
}

func (k *kernel) signature() string {
	params := make([]string, len(k.Params))
	for i, p := range k.Params {
		params[i] = cmp.Or(strings.TrimSpace(p.Type+" "+p.Name), "?")
	}
	return fmt.Sprintf("%s(%s)", k.Name, strings.Join(params, ", "))
}

func (k *kernel) describeParam(i int) string {
	if p := k.Params[i]; p.Type != "" {
		return fmt.Sprintf("argument %d (%s %s)", i, p.Type, p.Name)
	}
	return fmt.Sprint("argument ", i)
}

func (c *Command) bind(i int, arg Arg) error {
	l := c.launch
	kind := kindOf(l.kernel.Params[i])
	accepts := func(kinds ...paramKind) bool {
		return kind == unknownParam || kind == kinds[0] || kind == kinds[len(kinds)-1]
	}
	switch {
	case kind == samplerParam:
		return unsupportedf("samplers cannot be passed; declare a constant sampler_t in the source")
	case arg.Kind == MemoryArg && accepts(pointerParam, imageParam):
		return c.bindMemory(i, arg.Use)
	case arg.Kind == ScratchArg && accepts(localParam):
		return l.bindScratch(i, arg)
	case arg.Kind <= RefArg && accepts(valueParam):
		return l.bindValue(i, arg)
	}
	got := [...]string{MemoryArg: Describe(arg.Use.Region), ScratchArg: "Scratch"}[arg.Kind]
	if arg.Kind <= RefArg {
		if got = "nil"; arg.Value.IsValid() {
			got = arg.Value.Type().String()
		}
	}
	want := [...]string{valueParam: "a value", pointerParam: "a buffer or a view", localParam: "Scratch", imageParam: "an image"}[kind]
	return fmt.Errorf("it takes %s, not %s", want, got)
}

func (l *launch) bindValue(i int, arg Arg) (err error) {
	if !arg.Value.IsValid() {
		return errors.New("it is nil")
	}
	a, value := &l.args[i], arg.Value
	if arg.Kind == RefArg {
		// Only the type can be checked now: the variable is not ours to read until Start.
		a.ref, l.hasRefs, value = value, true, reflect.Zero(value.Type())
	}
	a.value, err = l.kernel.Types[i].AppendValue(nil, value)
	a.size = len(a.value)
	return err
}

func (l *launch) bindScratch(i int, arg Arg) error {
	element, err := layout.ElementOf(arg.Element)
	if err != nil {
		return err
	}
	if err := l.kernel.Types[i].CheckScratch(element); err != nil {
		return err
	}
	size, err := layout.Volume([3]int{arg.Count, 1, 1}, element.Size)
	// Before OpenCL 3.1, a local argument cannot be empty.
	l.args[i].size = max(size, 1)
	l.localBytes += min(int64(size), math.MaxInt64-l.localBytes)
	return err
}

func (c *Command) bindMemory(i int, use Use) error {
	l, r := c.launch, use.Region
	if err := r.check(); err != nil {
		return err
	}
	m, param := r.memory(), l.kernel.Params[i]
	if m.device != c.device {
		return fmt.Errorf("%s is on device %s, and the program on %s; Copy it there first", m.Name, m.device.label, c.device.label)
	}
	mode, err := kernelMode(param, m, use.Mode)
	if err != nil {
		return err
	}
	if err := checkMemoryParam(param, l.kernel.Types[i], r); err != nil {
		return err
	}
	c.uses(r, mode)
	l.bindWindow(i, r, mode, param.Space == cl.Constant)
	return nil
}

// kernelMode combines the signature, the memory's flags and what the caller declared with In or Out.
func kernelMode(param cl.Param, m *Memory, declared Mode) (Mode, error) {
	readOnly, writeOnly := m.Flags&cl.KernelReadOnly != 0, m.Flags&cl.KernelWriteOnly != 0
	switch {
	case writeOnly && (param.ReadOnly || declared == Reads):
		return 0, fmt.Errorf("it is only read, but %s was made with KernelAccess(WriteOnly)", m.Name)
	case readOnly && (param.WriteOnly || declared == Writes):
		return 0, fmt.Errorf("it is overwritten, but %s was made with KernelAccess(ReadOnly)", m.Name)
	case param.ReadOnly && declared == Writes:
		return 0, fmt.Errorf("it is const, so the kernel cannot overwrite %s as Out says", m.Name)
	case declared != 0:
		return declared, nil
	case readOnly || param.ReadOnly:
		return Reads, nil
	}
	return Reads | Writes, nil
}

func checkMemoryParam(param cl.Param, t layout.Type, r Region) error {
	m, kind := r.memory(), kindOf(param)
	switch limit := m.device.Info.MaxConstant; {
	case kind == imageParam && m.ImageRank == 0:
		return fmt.Errorf("it takes an image, not the buffer %s", m.Name)
	case kind == imageParam && param.Type != fmt.Sprintf("image%dd_t", m.ImageRank),
		kind == pointerParam && m.ImageRank != 0 && strings.HasSuffix(param.Type, "*"):
		return fmt.Errorf("%s is a %dD image", m.Name, m.ImageRank)
	case m.ImageRank != 0:
		return nil
	case !r.shape.Contiguous():
		return fmt.Errorf("%s is not contiguous; pass the whole buffer, and use Offset", Describe(r))
	case param.Space == cl.Constant && int64(r.shape.Bytes()) > limit:
		return fmt.Errorf("%s has %d bytes, and constant memory %d; use a global const pointer", Describe(r), r.shape.Bytes(), limit)
	}
	if err := t.CheckPointee(m.Element); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	return r.checkPointer(t)
}
