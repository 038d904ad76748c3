package clc

import (
	"fmt"
	"testing"
)

func TestFlagsKeepTheirMeaning(t *testing.T) {
	for options, want := range map[string]string{
		"-w\t-DA\n-D B=2 ":               `-w -DA -D B=2 | [] | "#define A \n#define B 2\n"`,
		`-Ia -I "b" -I"c d" -I "" -I`:    `-I a -I b -I "c d" | ["a" "b" "c d"] | ""`,
		`-DA=\"a.h\" -DB="x  y" -I C:\k`: `-DA=\"a.h\" -DB="x  y" -I C:\k | ["C:\\k"] | "#define A \"a.h\"\n#define B \"x  y\"\n"`,
	} {
		f, err := ParseFlags(options)
		if got := fmt.Sprintf("%s | %q | %q", f, f.Dirs, f.Defines); err != nil || got != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}

func TestFlagsThatCrashSomeDriversAreFound(t *testing.T) {
	for options, want := range map[string][2]string{
		`-I "a b" -D "X=a b" -include a.h -x spir`: {},
		"-I my kernels": {"kernels"}, "-w a": {"a"}, "a": {"a"}, `-DA="b"`: {"", `-DA="b"`},
	} {
		if f, _ := ParseFlags(options); [2]string{f.Stray(), f.PartlyQuoted()} != want {
			t.Errorf("%s: got %q and %q, want %q", options, f.Stray(), f.PartlyQuoted(), want)
		}
	}
}
