package algo

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/compile"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/layout"
)

//go:embed kernels
var kernels embed.FS

const (
	localBytes = 1 << 14 // that a group uses at most, so that several fit on a compute unit
	maxShare   = 7       // elements of a tile for each work-item
	foldLength = 16      // entries for each work-item of gpu/groupby.cl

	minParamBytes = 1024 // of arguments, which OpenCL promises
	ownParamBytes = 128  // of those, the most that a kernel needs for its own
)

// program is one file of kernels, compiled for one shape.
type program struct {
	*engine.Program
	group      int      // work-items in a group
	faults     []string // as in expr.Source
	readsTexts bool     // likewise
}

// recipe says what to compile. Two equal ones, with plans of one shape, give the same source.
type recipe struct {
	file      string // in kernels/
	source    string // in place of a file
	variant   string // a macro to define, with its value if it has one
	keys      reflect.Kind
	plan      *expr.Plan // nil for kernels that run none of the user's code
	unaligned bool       // as in expr.Target
}

// family returns the device's own version of a file.
func (d *device) family(cpu, gpu string) string {
	if d.GPU {
		return gpu
	}
	return cpu
}

func (d *device) program(r recipe) (*program, error) {
	var room [512]byte
	shape := append(append(append(room[:0], r.file...), r.source...), 0)
	shape = append(append(shape, r.variant...), 0, byte(r.keys))
	if r.unaligned {
		shape = append(shape, "unaligned"...)
	}
	if r.plan != nil {
		shape = r.plan.AppendShape(shape)
	}
	return d.compiled(shape, func() (*program, error) { return d.build(r) })
}

func (d *device) target() expr.Target {
	return expr.Target{
		Doubles: d.info.Doubles, Extensions: strings.Fields(d.opened.Backend.Info.Extensions),
		GPU: d.GPU, ShortLoops: d.opened.Backend.Quirks.Has(cl.ShortLoops),
	}
}

func (d *device) build(r recipe) (*program, error) {
	generated := &expr.Source{Text: expr.Preamble}
	if r.plan != nil {
		var err error
		target := d.target()
		target.Unaligned = r.unaligned
		generated, err = r.plan.Source(target)
		if err != nil {
			return nil, err
		}
	}
	switch maxParamBytes := max(d.opened.Backend.Info.MaxParameters, minParamBytes) - ownParamBytes; {
	case generated.Doubles && !d.info.Doubles:
		return nil, errs.Unsupportedf("its types hold float64, and %s has no doubles", d.info.ID)
	case generated.ParamBytes > maxParamBytes:
		return nil, errs.Invalidf("its inputs, variables and identity take %d bytes of arguments, and there is room for %d; "+
			"put large values in a buffer, and pass a Table", generated.ParamBytes, maxParamBytes)
	}
	if r.file != "" {
		r.source = expand(r.file)
	}
	for most := d.Group; ; {
		group, macros := d.macros(r, most)
		built, err := d.compile(generated, macros+expand("common.cl")+r.source)
		if err != nil {
			return nil, err
		}
		// A kernel that needs many registers may allow smaller groups than the device does.
		most = group
		for _, k := range built.ByName {
			if k.RequiredLocal[0] != 0 {
				most = min(most, floorPowerOfTwo(k.MaxLocal))
			}
		}
		if most == group {
			describeVariables(built, generated)
			return &program{built, group, generated.Faults, generated.ReadsTexts}, nil
		}
		built.Close()
	}
}

var variablePrefix = regexp.MustCompile(`^var\d+_`)

// describeVariables says which values a float must hold, and gives parameters the user's names for the error if it cannot.
func describeVariables(p *engine.Program, generated *expr.Source) {
	for _, k := range p.ByName {
		for i := range k.Params {
			k.Types[i].AsFloat = generated.Floats[k.Params[i].Name]
			k.Params[i].Name = variablePrefix.ReplaceAllString(k.Params[i].Name, "")
		}
	}
}

func (d *device) compile(generated *expr.Source, kernels string) (*engine.Program, error) {
	source := generated.Text + kernels
	request := compile.Request{Source: source, Types: new(clc.Types)}
	if d.opened.Backend.Info.ExactDivision { // or a quotient could fall in another bin than in Go
		request.Flags = "-cl-fp32-correctly-rounded-divide-sqrt"
	}
	built, err := d.opened.Build(request)
	if rejected, ok := errors.AsType[*compile.SourceError](err); ok {
		err = generated.Explain(rejected.Log)
		if os.Getenv("CLFLOW_OPS_SOURCE") != "" {
			err = fmt.Errorf("%w\n\n%s\n%s", err, rejected.Log, source)
		}
	}
	return built, err
}

// macros defines the sizes and types that the kernels leave open.
func (d *device) macros(r recipe, maxGroup int) (group int, text string) {
	group, share, lanes := maxGroup, maxShare, 1
	if r.plan != nil {
		item := r.plan.Item().Type()
		size, room := int(item.Size()), int(min(d.info.LocalMemory, localBytes))
		for share > 1 && group*(share+1)*size > room {
			share -= 2
		}
		// Only these two keep items in local memory.
		for (r.file == "gpu/reduce.cl" || r.file == "gpu/scan.cl") && group > 1 && group*(share+1)*size > room {
			group /= 2
		}
		// Compilers vectorise the built-in operators on integers unaided, and better.
		if element, _ := layout.ElementOf(item); clc.Lanes(item) > 0 && r.plan.Op() != nil &&
			(r.plan.Op().Builtin() == "" || element.Component == reflect.Float32 || element.Component == reflect.Float64) {
			lanes = min(256/size, 64)
		}
	}
	defines := []string{
		r.variant, fmt.Sprint("GROUP ", group), fmt.Sprint("SHARE ", share), fmt.Sprint("LANES ", lanes),
		fmt.Sprint("BINS ", d.Bins), fmt.Sprint("FOLD ", foldLength), fmt.Sprint("STRETCH ", d.stretch()),
	}
	position := "POSITION(i) (i)"
	if d.opened.Backend.Quirks.Has(cl.WideSums) {
		position = "POSITION(i) ((i) ^ n >> 31)"
	}
	address := "ADDRESS global uchar *"
	if d.opened.Backend.Quirks.Has(cl.NoCastStores) {
		address = "ADDRESS size_t"
	}
	defines = append(defines, position, address)
	if r.plan != nil && r.plan.Op() != nil && rounds(r.plan) {
		defines = append(defines, "ROUNDS")
	}
	if r.keys != reflect.Invalid {
		defines = append(defines, keyMacros(r.keys)...)
	}
	for _, define := range defines {
		if define != "" {
			text += "#define " + define + "\n"
		}
	}
	return group, text
}

// rounds reports whether the plan's Op may lose digits, so that a long run of items must be folded in parts.
func rounds(plan *expr.Plan) bool {
	element, _ := layout.ElementOf(plan.Item().Type())
	return element.HasFloats() && plan.Op().Builtin() != expr.Min && plan.Op().Builtin() != expr.Max
}

var include = regexp.MustCompile(`(?m)^#include "(.*)"$`)

// expand returns a file with those that it includes. Unlike flow.Include it adds no #line, and leaves the user's code alone.
func expand(file string) string {
	text, err := kernels.ReadFile("kernels/" + file)
	if err != nil {
		panic(err) // the files are embedded
	}
	return include.ReplaceAllStringFunc(strings.ReplaceAll(string(text), "\r\n", "\n"), func(line string) string {
		return expand(include.FindStringSubmatch(line)[1])
	})
}
