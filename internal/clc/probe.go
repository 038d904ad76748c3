package clc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/layout"
)

// ProbeKernel is the kernel of a [Probe]. It takes a buffer, and fills it with a [Measure] for each Member.
const ProbeKernel = "clflow_probe_of_types"

// Measure is what the compiler makes of a Member.
type Measure struct {
	Offset, Size, Align uint32
	// These are of its elements, if it is an array.
	ElementSize uint32
	Class       uint32 // as __builtin_classify_type numbers them
	BuiltIn     uint32 // 1 + its index in builtIns, or 0
	Enum        uint32 // not 0 for an enum, if BuiltIn is int or uint
}

const (
	measureWords            = 7
	structClass, unionClass = 12, 13
)

var builtIns = func() []string {
	names := []string{"bool"}
	for _, lanes := range []string{"", "2", "3", "4", "8", "16"} {
		for scalar := range strings.FieldsSeq("char uchar short ushort int uint long ulong float double half") {
			names = append(names, scalar+lanes)
		}
	}
	return names
}()

var typeName = regexp.MustCompile(`^(?:(?:struct|union|enum|unsigned|signed) )?[\pL\pN_]+(?: ?\[\d+\])*$`)

var qualifier = regexp.MustCompile(`\b(?:const|volatile|__global|__local|__constant)\b ?`)

// Unqualified drops the qualifiers that a driver leaves in the name of an array, and any spaces around it.
func Unqualified(name string) string { return strings.TrimSpace(qualifier.ReplaceAllString(name, "")) }

// cutBounds divides a name such as float[2][3] into that of the elements and the count of bounds.
func cutBounds(name string) (element string, bounds int) {
	element, _, _ = strings.Cut(name, "[")
	return strings.TrimSpace(element), strings.Count(name, "[")
}

// Measurable reports whether a type name from the driver can be written in a probe.
func Measurable(name string) bool { return name != "void" && typeName.MatchString(name) }

// Probe measures types on the device. OpenCL has no query for what a typedef stands for, or for the layout of a struct.
type Probe struct {
	Names   []string
	Members []Member // for each
}

// Source returns the text to go after a program's own, and how many Measures its kernel gives.
func (p *Probe) Source() (text string, measures int) {
	var lines strings.Builder
	words := strings.Fields("char uchar short ushort int uint long ulong float void size_t")
	var measure func(m Member, path string)
	measure = func(m Member, path string) {
		element := path + strings.Repeat("[0]", m.Bounds)
		fmt.Fprintf(&lines, "CLFLOW_MEASURE(%s, __typeof__(%s), clflow_out + %d)\n", path, element, measures*measureWords)
		measures++
		for _, part := range m.Members {
			words = append(words, part.Name)
			measure(part, element+"."+part.Name)
		}
	}
	for i, name := range p.Names {
		element, _ := cutBounds(name)
		words = append(words, strings.Fields(element)...)
		measure(p.Members[i], fmt.Sprintf("CLFLOW_AT(__typeof__(%s), clflow_out)", name))
	}

	var b strings.Builder
	b.WriteString("\n")
	for _, word := range words { // the program's macros must not change what these mean
		fmt.Fprintf(&b, "#undef %s\n", word)
	}
	sum := map[string]string{}
	for i, name := range builtIns {
		family := strings.TrimRight(name, "0123456789")
		if family != "double" && (family != "half" || name == family) {
			family = "common"
		}
		sum[family] += fmt.Sprintf(" + %d * CLFLOW_IS(T, CLFLOW_SPACE %s)", i+1, name)
	}
	fmt.Fprintf(&b, probeMacros, sum["common"], sum["double"], sum["half"])
	fmt.Fprintf(&b, "__kernel void %s(__global uint *clflow_out) {\n%s}\n", ProbeKernel, &lines)
	return b.String(), measures
}

// A value of type half is an error on most devices. Offsets come from addresses, since
// Rusticl 22 puts some fields elsewhere than its compiler says. An integer is compatible with any enum that it underlies,
// and an enum with no other.
const probeMacros = `#ifdef __cplusplus
#define CLFLOW_IS(T, U) __is_same(const volatile T, const volatile U)
#define CLFLOW_SPACE __global
#else
#define CLFLOW_IS(T, U) __builtin_types_compatible_p(T, U)
#define CLFLOW_SPACE
#endif
#define CLFLOW_COMMON(T) %s
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#undef double
#define CLFLOW_DOUBLES(T) %s
#else
#define CLFLOW_DOUBLES(T)
#endif
#undef half
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CLFLOW_HALVES(T) %s
#else
#define CLFLOW_HALVES(T)
#endif
enum clflow_unsigned { CLFLOW_ZERO };
enum clflow_signed { CLFLOW_NEGATIVE = -1 };
#define CLFLOW_AT(T, out) (*(__global T *)out)
#define CLFLOW_VALUE(T) (*__builtin_choose_expr(CLFLOW_IS(T, CLFLOW_SPACE half), (__global ushort *)0, (T *)0))
#define CLFLOW_MEASURE(member, T, out) \
	(out)[0] = (size_t)&member - (size_t)clflow_out; \
	(out)[1] = sizeof(__typeof__(member)); \
	(out)[2] = __alignof__(__typeof__(member)); \
	(out)[3] = sizeof(T); \
	(out)[4] = __builtin_classify_type(CLFLOW_VALUE(T)); \
	(out)[5] = CLFLOW_COMMON(T) CLFLOW_DOUBLES(T) CLFLOW_HALVES(T); \
	(out)[6] = !CLFLOW_IS(T, CLFLOW_SPACE enum clflow_unsigned) && !CLFLOW_IS(T, CLFLOW_SPACE enum clflow_signed);
`

var missingMember = regexp.MustCompile(`no member named '(\w+)'`)

// Reduce leaves out the members that the log of a failed build lacks, as those of a branch that was not
// taken; or if it names none, all members. It reports whether there were any to leave out.
func (p *Probe) Reduce(log string) (reduced bool) {
	var missing []string
	for _, match := range missingMember.FindAllStringSubmatch(log, -1) {
		missing = append(missing, match[1])
	}
	var prune func(m *Member)
	prune = func(m *Member) {
		before := len(m.Members)
		m.Members = slices.DeleteFunc(m.Members, func(part Member) bool { return missing == nil || slices.Contains(missing, part.Name) })
		if len(m.Members) < before {
			m.partial, reduced = true, true
		}
		for i := range m.Members {
			prune(&m.Members[i])
			m.partial = m.partial || m.Members[i].partial
		}
	}
	for i := range p.Members {
		prune(&p.Members[i])
	}
	return reduced
}

// Types returns what the measures say of each of the Names.
func (p *Probe) Types(measures []Measure) []layout.Type {
	var part func(m Member) layout.Part
	part = func(m Member) layout.Part {
		measure := measures[0]
		measures = measures[1:]
		result := layout.Part{Name: m.Name, Offset: int(measure.Offset), Size: int(measure.Size), Element: measure.element()}
		for _, member := range m.Members {
			result.Parts = append(result.Parts, part(member))
		}
		if m.Shared || strings.HasPrefix(m.Name, paddingPrefix) {
			result.Element, result.Parts = layout.Type{Size: result.Element.Size, Struct: result.Element.Struct}, nil
		}
		return result
	}
	types := make([]layout.Type, len(p.Names))
	for i, m := range p.Members {
		align := int(measures[0].Align)
		whole := part(m)
		types[i] = whole.Element
		if !whole.Element.Known() || m.Bounds > 0 {
			types[i] = layout.Composite(whole, align, m.partial)
		}
		types[i].Align, types[i].IsArray = align, m.Bounds > 0
	}
	return types
}

func (m Measure) element() layout.Type {
	if m.BuiltIn == 0 || int(m.BuiltIn) > len(builtIns) {
		return layout.Type{Size: int(m.ElementSize), Struct: m.Class == structClass || m.Class == unionClass}
	}
	name := builtIns[m.BuiltIn-1]
	t := layout.Typedef("", name)
	t.EitherSign = t.EitherSign || m.Enum != 0 && (name == "int" || name == "uint")
	return t
}
