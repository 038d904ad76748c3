package main

import (
	"strings"
	"testing"
)

func TestAReportIsJudged(t *testing.T) {
	const sound = "p k nvidia 32 0 16384\np k amd 20 0 1024\n"
	for _, c := range []struct {
		program      program
		report, want string
	}{
		{program{}, sound + "p k intel 128 0 0\n", ""},
		{program{}, sound + "p k intel 128 64 0\n", "spills 64 bytes on intel"},
		{program{mayUseStack: true}, sound + "p k intel 128 64 0\n", ""},
		{program{mayUseStack: true}, sound + "p k intel 128 0 16385\n", "16385 bytes of local memory"},
		{program{}, sound, "for 2 vendors"},
		{program{}, sound + "p k intel 128\n", "has the line"},
		{program{}, "", "no kernel"},
	} {
		err := c.program.judge(c.report)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.report, err, c.want)
		}
	}
}
