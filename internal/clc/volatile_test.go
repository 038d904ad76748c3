package clc

import (
	"strings"
	"testing"
)

func TestOnlyMembersBecomeVolatile(t *testing.T) {
	for _, marked := range []string{
		"typedef struct { @uint a, b; @float c[2 * 3]; } A; A f(A x) { int y; return x; }",
		"struct __attribute__((packed)) s { global const int *@data; }; struct s g(void) { int y; return (struct s){0}; }",
		"typedef union { struct { @uint a; } inner; @uint words[2]; } U; int after;",
		"struct {\n\t@int a; // one; two * three\n#ifdef B\n\t@int b;\n#endif\n} v;",
		"#define HOLD(type) \\\n\tunion { @type value; \\\n\t@uint word; } held; \\\n\tint other;",
		`constant char text[] = "struct { int a; }"; char c = '"'; /* struct { */ int structure; // union {` + "\nint last;",
	} {
		got := VolatileMembers(strings.ReplaceAll(marked, "@", ""))
		if want := strings.ReplaceAll(marked, "@", "volatile "); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
