// Package algo has the kernels behind package ops, and lays out their launches. There are two
// families, in kernels/cpu and kernels/gpu. No work-group ever waits for another, and nothing is read back.
//
// Which programs an operation compiles depends on its shape alone, never on lengths or offsets.
package algo

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/expr"
)

var uint32Type = reflect.TypeFor[uint32]()

// operation collects the launches of one command. After a mistake it launches nothing, so its users need not look.
type operation struct {
	*device // nil if dst is bad
	verb    string
	dst     expr.Array
	count   expr.Array // the second output of a Pack
	parts   []flow.Command
	args    []command.Arg // of the next launch
	err     error

	gaps   []gap
	checks []check
}

// spareOperations keeps the slices, which are larger than the commands made with them.
var spareOperations = sync.Pool{New: func() any { return new(operation) }}

// begin checks dst, and the mistakes that the operation's other operands carry.
func begin(verb string, dst command.Regional, mistakes ...error) (o *operation, ok bool) {
	o = spareOperations.Get().(*operation)
	o.verb = verb
	o.dst, o.err = operand("dst", dst)
	if o.err != nil {
		return o, false
	}
	o.device = deviceOf(o.dst.Device)
	o.err = cmp.Or(mistakes...)
	o.needs(o.dst, expr.Writes)
	return o, o.err == nil
}

// operand checks a region that an operation takes beside dst.
func operand(name string, r command.Regional) (expr.Array, error) {
	a, err := expr.ArrayOf(r)
	if err != nil {
		return a, errs.Chain(name, err)
	}
	return a, nil
}

// command returns all the launches as one command. It is the last use of o.
func (o *operation) command() flow.Command {
	defer func() {
		clear(o.parts)
		*o = operation{parts: o.parts[:0], args: o.args, gaps: o.gaps[:0]}
		spareOperations.Put(o)
	}()
	name := o.verb
	if o.device != nil {
		name += " " + o.dst.String()
	}
	if o.err != nil {
		return command.Invalid(name, o.err)
	}
	return command.Operation(name, o.withChecks()...)
}

func (o *operation) refuse(format string, args ...any) {
	if o.err == nil {
		o.err = errs.Invalidf(format, args...)
	}
}

// needs checks that the operation's kernels can use a in that way.
func (o *operation) needs(a expr.Array, mode engine.Mode) {
	switch {
	case a.Device != nil && a.Device != o.Device:
		o.refuse("%s is on another device than %s; Copy it there first", a, o.dst)
	case !a.Allows(mode & expr.Reads):
		o.refuse("%s is read, but was made with KernelAccess(WriteOnly)", a)
	case !a.Allows(mode & expr.Writes):
		o.refuse("%s is written, but was made with KernelAccess(ReadOnly)", a)
	}
}

// needsWhole checks that in has an element for each of dst's.
func (o *operation) needsWhole(in *expr.Expr) {
	if in.Filtered() {
		o.refuse("the input is filtered, so its length is not known; Pack it first")
	} else if in.Len() != o.dst.Len {
		o.refuse("dst has %d elements, and the input %d", o.dst.Len, in.Len())
	}
}

// readsInPlace checks the plan's inputs, and reports whether dst is one of them.
func (o *operation) readsInPlace(plan *expr.Plan) (inPlace bool) {
	for input, isTable := range plan.Inputs() {
		o.needs(input, expr.Reads)
		switch {
		case !o.dst.Overlaps(input):
		case isTable:
			o.refuse("dst overlaps %s, which is a Table; write to another buffer", input)
		case !o.dst.Same(input):
			o.refuse("dst overlaps the input %s; they must be the same elements, or apart", input)
		default:
			inPlace = true
		}
	}
	return inPlace
}

// readsApart checks the plan's inputs, of which none may overlap output.
func (o *operation) readsApart(plan *expr.Plan, output expr.Array) {
	for input := range plan.Inputs() {
		o.needs(input, expr.Reads)
		if output.Overlaps(input) {
			o.refuse("%s is written, and overlaps the input %s", output, input)
		}
	}
}

func (o *operation) temp(element reflect.Type, n int) expr.Array {
	return expr.Temp(o.Device, element, n, clmem.Name(o.verb+" temporary"), clmem.Uninitialized())
}

// into has write fill dst, through a temporary if it must not touch dst itself.
func (o *operation) into(dst expr.Array, indirectly bool, write func(expr.Array)) {
	if !indirectly {
		write(dst)
		return
	}
	result := o.temp(dst.Element, dst.Len)
	write(result)
	o.copy(dst, result)
}

func (o *operation) copy(dst, src expr.Array) { o.parts = append(o.parts, src.CopyTo(dst)) }

// compile returns nil after a mistake.
func (o *operation) compile(r recipe) (p *program) {
	if o.err != nil {
		return nil
	}
	if r.plan != nil {
		r.unaligned = o.dst.Unaligned()
		for input := range r.plan.Inputs() {
			r.unaligned = r.unaligned || input.Unaligned()
		}
	}
	p, o.err = o.program(r)
	return p
}

// These add arguments for the next launch, in the order of the kernel's parameters.

func (o *operation) params(plan *expr.Plan) *operation {
	o.args = plan.AppendArgs(o.args)
	o.gaps = append(o.gaps, gap{len(o.args), plan})
	return o
}

func (o *operation) opParams(plan *expr.Plan) *operation {
	o.args = plan.AppendOpArgs(o.args)
	o.gaps = append(o.gaps, gap{at: len(o.args)})
	return o
}

func (o *operation) numbers(values ...int) *operation {
	for _, value := range values {
		o.args = append(o.args, command.ArgOf(value))
	}
	return o
}

func (o *operation) flag(value bool) *operation {
	if value {
		return o.numbers(1)
	}
	return o.numbers(0)
}

func (o *operation) uses(mode engine.Mode, arrays ...expr.Array) *operation {
	for _, a := range arrays {
		o.args = a.AppendArgs(o.args, mode)
	}
	return o
}

func (o *operation) reads(arrays ...expr.Array) *operation   { return o.uses(expr.Reads, arrays...) }
func (o *operation) writes(arrays ...expr.Array) *operation  { return o.uses(expr.Writes, arrays...) }
func (o *operation) updates(arrays ...expr.Array) *operation { return o.uses(expr.Updates, arrays...) }

// launchEach launches a kernel with n independent work-items. See EACH in kernels/common.cl.
func (o *operation) launchEach(p *program, kernel string, n int) {
	o.numbers(n)
	if o.GPU {
		n = command.WholeGroups(n)
	}
	o.launch(p, kernel, command.Sizes{Global: []int{n}, Each: true, OwnKernel: true})
}

// launchGroups launches a kernel with n work-groups.
func (o *operation) launchGroups(p *program, kernel string, n int) {
	group := 1
	if p != nil {
		group = p.group
	}
	o.launch(p, kernel, command.Sizes{Global: []int{n * group}, Local: []int{group}})
}

func (o *operation) launch(p *program, kernel string, sizes command.Sizes) {
	if o.err == nil {
		o.fillGaps(p)
		o.parts = append(o.parts, command.Launch(p.Program, kernel, sizes, o.args))
	}
	clear(o.args)
	clear(o.gaps)
	o.args, o.gaps = o.args[:0], o.gaps[:0]
}

// A gap is a place for the arguments that only some programs take: texts, and the flag for faults.
type gap struct {
	at    int
	texts *expr.Plan // nil after the arguments of an Op
}

func (o *operation) fillGaps(p *program) {
	for _, g := range slices.Backward(o.gaps) {
		if len(p.faults) > 0 {
			o.args = slices.Insert(o.args, g.at, o.flagOf(p))
		}
		if p.readsTexts && g.texts != nil {
			o.args = slices.Insert(o.args, g.at, g.texts.AppendTexts(nil)...)
		}
	}
}
