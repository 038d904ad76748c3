package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gb  = 1e9

	largestSize = 8 << 30 // the kernels count words in 32 bits
	mostRounds  = 1000
)

// A plan says what to measure, and for how long.
type plan struct {
	options     []clmem.Option
	peer        string // as for clmem.Match; empty for the best other device
	tests       []test
	sizes       []int         // rising
	sizesChosen bool          // by the user, so that every test has them all
	depths      []int         // the first is 1
	budget      time.Duration // for one figure in one round
	rounds      int
	minChunks   int           // in a stream's steady part
	slowTrial   time.Duration // a checked transfer that takes longer ends the sizes, unless they were chosen
}

var defaultSizes = []int{4 * kib, 16 * kib, 64 * kib, 256 * kib, mib, 4 * mib, 16 * mib, 64 * mib}

var fullPlan = plan{
	tests:     allTests,
	sizes:     defaultSizes,
	depths:    []int{1, 2, 3, 4, 5},
	budget:    20 * time.Millisecond,
	rounds:    7,
	minChunks: 12,
	slowTrial: 80 * time.Millisecond,
}

func (p *plan) addFlags(flags *flag.FlagSet) {
	flags.Func("tests", "run these `tests`: "+strings.Join(namesOf(allTests), ",")+" (default all)", p.setTests)
	flags.Func("sizes", "measure these `sizes`, such as 4KiB,1MiB,64MB (default 4KiB to 64MiB, as far as suits the device)", p.setSizes)
	flags.Func("rounds", fmt.Sprintf("measure everything `n` times (default %d)", p.rounds), p.setRounds)
	flags.StringVar(&p.peer, "peer", "", "copy to and from this second `device` (default the best of the others)")
}

func namesOf(tests []test) []string {
	names := make([]string, len(tests))
	for i, t := range tests {
		names[i] = t.name
	}
	return names
}

func (p *plan) setTests(list string) error {
	var chosen []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(namesOf(allTests), name) {
			return fmt.Errorf("there is no test %q; the tests are %s", name, strings.Join(namesOf(allTests), ", "))
		}
		chosen = append(chosen, name)
	}
	p.tests = slices.DeleteFunc(slices.Clone(allTests), func(t test) bool { return !slices.Contains(chosen, t.name) })
	return nil
}

func (p *plan) setSizes(list string) error {
	var sizes []int
	for text := range strings.SplitSeq(list, ",") {
		size, err := humanize.ParseBytes(strings.TrimSpace(text))
		switch {
		case err != nil:
			return fmt.Errorf("%q is not a size such as 4096, 4KiB or 64MB", text)
		case size < work.SmallestBatch || size > largestSize:
			return fmt.Errorf("%q is not between %d bytes and %s", text, work.SmallestBatch, humanize.IBytes(largestSize))
		case size%4 != 0:
			return fmt.Errorf("%q is not a multiple of 4 bytes", text)
		}
		sizes = append(sizes, int(size))
	}
	slices.Sort(sizes)
	p.sizes = slices.Compact(sizes)
	p.sizesChosen = true
	return nil
}

func (p *plan) setRounds(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > mostRounds {
		return fmt.Errorf("want a whole number from 1 to %d", mostRounds)
	}
	p.rounds = n
	return nil
}

func (p plan) has(t test) bool { return slices.Contains(namesOf(p.tests), t.name) }

// fit says why the device cannot hold the tests at these sizes, if it cannot. All of them are allocated at once.
func (p plan) fit(sizes []int, info clmem.DeviceInfo) error {
	var sum, need int64
	for _, size := range sizes {
		sum += int64(size)
	}
	largest := slices.Max(sizes)
	for _, t := range p.tests {
		// A transfer both ways has one pinned block for the two.
		if t.buffers > 0 && int64(largest) > info.MaxAlloc/2 {
			return fmt.Errorf("%s is too large for %s, which allows sizes up to %s",
				formatBytes(largest), info.Name, humanize.IBytes(uint64(info.MaxAlloc/2)))
		}
		need += int64(t.buffers) * sum
	}
	if need > info.Memory {
		return fmt.Errorf("these sizes and tests need about %s, and %s has %s; choose smaller -sizes or fewer -tests",
			humanize.IBytes(uint64(need)), info.Name, humanize.IBytes(uint64(info.Memory)))
	}
	return nil
}
