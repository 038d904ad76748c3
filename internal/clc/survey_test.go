package clc

import (
	"fmt"
	"strings"
	"testing"
)

const stateless = `
#define CONSTANT __constant
#define INLINE static inline
#define TABLE(name, ...) CONSTANT int name[] = {__VA_ARGS__}
#define KERNEL(T) kernel void add_##T(global T *p) { T x = p[0]; p[1] = x; }
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef struct __attribute__((packed)) { global int *p; int a[(2)]; } s, *sp;
struct t { int a; }; struct u; enum { A = 1, B }; enum e { C };
constant float pi = 3.14f, table[2][2] = {{1, 2}, {3, 4}};
constant char *constant names[] = {"global int n;", "{"};
const sampler_t sampler = CLK_FILTER_NEAREST;
global const int fixed = 1;
TABLE(primes,
	2, 3);
global int *pick(global int *a);
INLINE int f(int x) __attribute__((overloadable));
_Static_assert(sizeof(int) == 4, "size");
KERNEL(int) KERNEL(float);
// global int commented; \
global int continued;
/* global int
   blocked; */
#if 0
global int disabled; don't
#endif
#ifdef WIDE
kernel void k(global long *p) {
#else
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(global int *p) {
#endif
	static constant int inner[] = {1};
	local int shared;
	if (*p == '}') { int printf_count; }
}
`

func TestSurveyFindsVariablesThatOutliveALaunch(t *testing.T) {
	if s := TakeSurvey(stateless); s.HasState || s.Prints {
		t.Fatalf("got %+v for a program with neither", s)
	}
	for _, text := range []string{
		"global int n;", "__global int n = f(1);", "int n;", "static float a[N(2)];", "volatile global atomic_int n = ATOMIC_VAR_INIT(0);",
		"struct t v;", "struct { int a; } v;", "struct w { int a; } v = {1};", "constant char *p = names[0];",
		"global const int *global p;",
		"global int (*rows)[4];", "int n __attribute__((aligned(8)));", "__typeof__(A) n;", "glo\\\nbal int n;",
		"void g() { static int n; }", "void g() { if (1) { static global int n[2] = {0}; } }",
		"#define KEEP static global\nvoid g() { KEEP int n; }", "#define COUNT() { static int n; n++; }",
		"#define DECLARE(name) global int name\nDECLARE(n);", "#define BOTH(x) x; void g(void)\nBOTH(int n);",
		"#ifdef X\n#define SPACE global\n#else\n#define SPACE constant\n#endif\nSPACE int n = 1;",
		"#if 0\n#if 1\n#endif\n#else\nint n;\n#endif", "extern \"C\" {\nint n;\n}",
		// These cannot be followed.
		"#include PATH(a.h)", "#define END }\nvoid g() { END",
	} {
		if !TakeSurvey(stateless + text).HasState {
			t.Errorf("no state was found in %q", text)
		}
	}
}

func TestSurveyFindsPrintfInMacros(t *testing.T) {
	for _, text := range []string{`void f() { printf("a"); }`, "#define SAY printf"} {
		if !TakeSurvey(text).Prints {
			t.Errorf("printf was not found in %q", text)
		}
	}
}

func TestSurveyGivesUpOnMacrosThatExplode(t *testing.T) {
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, "#define M%d M%d; M%[2]d\n", i, i+1)
	}
	if !TakeSurvey(text.String() + "M0;").HasState {
		t.Error("it claims to have read it all")
	}
}

func TestSurveyKnowsWhichStructsHaveNoBody(t *testing.T) {
	s := TakeSurvey("typedef struct a a; typedef const a b; typedef struct c c; struct d { struct c { int i; " +
		"} x; }; typedef x y; typedef y x;")
	for name, want := range map[string]bool{"struct a": true, "b": true, "c": false, "struct d": false, "x": false, "unknown": false} {
		if s.Incomplete(name) != want {
			t.Errorf("Incomplete(%q) is %v", name, !want)
		}
	}
}

func TestSurveyKnowsWhichKernelsSeeTheirLaunch(t *testing.T) {
	s := TakeSurvey(`
		#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
		#define ASK(what) get_##what(0)
		int size(void) { return get_global_size(0); }
		kernel void plain(global int *p) { p[get_global_id(0)] = 1; }
		kernel void empty() {}
		kernel __attribute__((vec_type_hint(int))) void calls(global int *p) { *p = size(); }
		kernel void waits() { WAIT; }
		kernel void pastes(global int *p) { *p = ASK(local_id); }`)
	for name, want := range map[string]bool{"plain": false, "empty": false, "calls": true, "waits": true, "pastes": true, "unknown": true} {
		if s.SeesLaunch(name) != want {
			t.Errorf("SeesLaunch(%q) is %v", name, !want)
		}
	}
}

func TestADefinitionForAnotherCompilerHidesNoBuiltIn(t *testing.T) {
	for _, branches := range []string{
		"#define get_global_size(d) (gridDim.x * blockDim.x)\n#endif\n#define size() get_global_size(0)",
		"int get_global_size(int d) { return gridDim.x; }\n#endif\n#define size() get_global_size(0)",
		"#define size() gridDim.x\n#else\nsize_t size() { return get_global_size(0); }\n#endif",
		"#define size() (gridDim.x)\n#else\nsize_t size() { return get_global_size(0); }\n#endif",
		"#define size cuda_size\n#else\nsize_t size() { return get_global_size(0); }\n#endif",
	} {
		if !TakeSurvey("#ifdef __CUDACC__\n" + branches + "\nkernel void k(global int *p) { *p = size(); }").SeesLaunch("k") {
			t.Errorf("get_global_size was not found with %q", branches)
		}
	}
}
