package clc

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/clflow/clflow/internal/layout"
)

// ProbeKernel is the kernel that [Probe] declares. It takes a buffer with a [Measure] for each type.
const ProbeKernel = "clflow_measure"

// Measure is what the compiler makes of a type.
type Measure struct {
	Size, Align uint32
	Class       uint32 // as __builtin_classify_type numbers them
	BuiltIn     uint32 // 1 + its index in builtIns, or 0
}

const structClass, unionClass = 12, 13

var builtIns = func() (names []string) {
	for _, lanes := range []string{"", "2", "3", "4", "8", "16"} {
		for scalar := range strings.FieldsSeq("char uchar short ushort int uint long ulong float double half") {
			names = append(names, scalar+lanes)
		}
	}
	return names
}()

var typeName = regexp.MustCompile(`^(?:(?:struct|union|enum) )?[\pL\pN_]+$`)

// Measurable reports whether a type name from the driver can be written in a probe.
func Measurable(name string) bool { return name != "void" && typeName.MatchString(name) }

// Probe returns source text that, after a program's own, measures the named types on the device.
// OpenCL has no query for what a typedef stands for, or for the size of a struct.
func Probe(names []string) string {
	var b strings.Builder
	b.WriteString("\n")
	// The program's macros must not change what these words mean.
	for word := range strings.FieldsSeq("char uchar short ushort int uint long ulong float void " + strings.Join(names, " ")) {
		fmt.Fprintf(&b, "#undef %s\n", word)
	}
	sum := map[string]string{}
	for i, name := range builtIns {
		family := strings.TrimRight(name, "0123456789")
		if family != "double" && (family != "half" || name == family) {
			family = "common"
		}
		sum[family] += fmt.Sprintf(" + %d * CLFLOW_IS(T, %s)", i+1, name)
	}
	fmt.Fprintf(&b, probeMacros, sum["common"], sum["double"], sum["half"])
	fmt.Fprintf(&b, "__kernel void %s(__global uint *clflow_out) {\n", ProbeKernel)
	for i, name := range names {
		fmt.Fprintf(&b, "CLFLOW_MEASURE(%s, clflow_out + %d)\n", name, 4*i)
	}
	return b.String() + "}\n"
}

// A value of type void is an error, and so is one of type half on most devices.
const probeMacros = `#ifdef __cplusplus
#define CLFLOW_IS(T, U) __is_same(const volatile T, const volatile U)
#else
#define CLFLOW_IS(T, U) __builtin_types_compatible_p(T, U)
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
#define CLFLOW_VALUE(T) (*__builtin_choose_expr(CLFLOW_IS(T, void) || CLFLOW_IS(T, half), (ushort *)0, (T *)0))
#define CLFLOW_MEASURE(T, out) \
	(out)[0] = sizeof CLFLOW_VALUE(T); \
	(out)[1] = __alignof__ CLFLOW_VALUE(T); \
	(out)[2] = __builtin_classify_type(CLFLOW_VALUE(T)); \
	(out)[3] = CLFLOW_COMMON(T) CLFLOW_DOUBLES(T) CLFLOW_HALVES(T);
`

// Type returns the measured type, under the name that the driver gave it.
func (m Measure) Type(name string) layout.Type {
	if m.BuiltIn > 0 && int(m.BuiltIn) <= len(builtIns) {
		return layout.Typedef(name, builtIns[m.BuiltIn-1])
	}
	return layout.Type{Name: name, Size: int(m.Size), Struct: m.Class == structClass || m.Class == unionClass}
}
