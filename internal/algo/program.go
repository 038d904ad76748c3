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
)

//go:embed kernels
var kernels embed.FS

const (
	minParamBytes = 1024 // of arguments, which OpenCL promises
	ownParamBytes = 128  // of those, the most that a kernel needs for its own
)

// program is one file of kernels, compiled for one shape.
type program struct {
	*engine.Program
	tiling
	faults     []string // as in expr.Source
	readsTexts bool     // likewise
}

// recipe says what to compile. Two equal ones, with plans of one shape, give the same source.
type recipe struct {
	file       string // in kernels/
	source     string // in place of a file
	variant    string // a macro to define, with its value if it has one
	keys       reflect.Kind
	recordSize int        // of a sort, whose variant and keys decide it
	plan       *expr.Plan // nil for kernels that run none of the user's code
	unaligned  bool       // as in expr.Target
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
		tiles := d.tilingFor(r, most)
		built, err := d.compile(generated, d.macros(r, tiles)+expand("common.cl")+r.source)
		if err != nil {
			return nil, err
		}
		// A kernel that needs many registers may allow smaller groups than the device does.
		most = tiles.group
		for _, k := range built.ByName {
			if k.RequiredLocal[0] != 0 {
				most = min(most, floorPowerOfTwo(k.MaxLocal))
			}
		}
		if most == tiles.group {
			describeVariables(built, generated)
			return &program{built, tiles, generated.Faults, generated.ReadsTexts}, nil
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
	if d.opened.Backend.Info.KernelFaults().UnseenCopies {
		source = clc.VolatileMembers(source)
	}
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
