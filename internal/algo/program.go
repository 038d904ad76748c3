package algo

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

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
	group int // work-items in a group
}

// recipe says what to compile. Two equal ones, with plans of one shape, give the same source.
type recipe struct {
	file    string // in kernels/
	variant string // a macro to define, with its value if it has one
	keys    reflect.Kind
	plan    *expr.Plan // nil for kernels that run none of the user's code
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
	shape := append(append(room[:0], r.file...), 0)
	shape = append(append(shape, r.variant...), 0, byte(r.keys))
	if r.plan != nil {
		shape = r.plan.AppendShape(shape)
	}
	return d.compiled(shape, func() (*program, error) { return d.build(r) })
}

func (d *device) build(r recipe) (*program, error) {
	generated := &expr.Source{Text: expr.Preamble}
	if r.plan != nil {
		var err error
		if generated, err = r.plan.Source(); err != nil {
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
	for most := d.Group; ; {
		group, macros := d.macros(r, most)
		built, err := d.compile(generated, macros+expand("common.cl")+expand(r.file))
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
			nameVariables(built)
			return &program{built, group}, nil
		}
		built.Close()
	}
}

var variablePrefix = regexp.MustCompile(`^var\d+_`)

// nameVariables gives parameters the user's names, for the error about a value that does not fit.
func nameVariables(p *engine.Program) {
	for _, k := range p.ByName {
		for i := range k.Params {
			k.Params[i].Name = variablePrefix.ReplaceAllString(k.Params[i].Name, "")
		}
	}
}

func (d *device) compile(generated *expr.Source, kernels string) (*engine.Program, error) {
	source := generated.Text + kernels
	built, err := d.opened.Build(compile.Request{Source: source, Types: new(clc.Types)})
	if rejected, ok := errors.AsType[*compile.SourceError](err); ok {
		if err = generated.Explain(rejected.Log); os.Getenv("CLFLOW_OPS_SOURCE") != "" {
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
		fmt.Sprint("BINS ", d.Bins), fmt.Sprint("FOLD ", foldLength),
	}
	position := "POSITION(i) (i)"
	if d.info.Platform == "Oclgrind" {
		// Its compiler turns a sum of positions into a formula on 65 bits, which it cannot then run. This adds a zero that it cannot see.
		position = "POSITION(i) ((i) ^ n >> 31)"
	}
	address := "ADDRESS global uchar *"
	if d.info.Platform == "rusticl" {
		// Mesa 22 crashes while it compiles the store of a struct at exactly the address of such a pointer.
		address = "ADDRESS size_t"
	}
	defines = append(defines, position, address)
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
