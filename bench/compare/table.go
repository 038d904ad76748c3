package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
)

const tableHeader = "| Work | Unit | clflow | Against | Ratio | Range over rounds | Target | Result |\n|---|---|--:|--:|--:|--:|---|---|\n"

// A row judges the ratio of two figures or, with a zero against, one figure.
type row struct {
	work, unit      string
	figure, against ref
	target          target
}

type ref struct{ contender, figure string }

func ours(figure string) ref { return ref{clflow, figure} }

// The zero target is for a row that only informs.
type target struct {
	text    string
	met     func(float64) bool
	applies func(clmem.DeviceInfo) bool // nil for every device
}

func atMost(limit float64) target {
	return target{text: fmt.Sprint("≤ ", limit), met: func(x float64) bool { return x <= limit }}
}

func atLeast(limit float64) target {
	return target{text: fmt.Sprint("≥ ", limit), met: func(x float64) bool { return x >= limit }}
}

func below(limit float64) target {
	return target{text: fmt.Sprint("< ", limit), met: func(x float64) bool { return x < limit }}
}

func (t target) on(applies func(clmem.DeviceInfo) bool) target {
	t.applies = applies
	return t
}

func (r ref) samples(outcomes map[string]*outcome) (work.Samples, error) {
	o := outcomes[r.contender]
	if o.err == nil && len(o.samples[r.figure]) == 0 {
		o.err = fmt.Errorf("it printed no figure %q", r.figure)
	}
	return o.samples[r.figure], o.err
}

func (r row) format(outcomes map[string]*outcome, device clmem.DeviceInfo) string {
	goal := r.target
	if goal.applies != nil && !goal.applies(device) {
		goal = target{}
	}
	var figure, against, ratio, spread, result string
	mine, err := r.figure.samples(outcomes)
	var judged float64
	var byRound work.Samples
	if err == nil {
		judged, byRound = mine.Median(), mine
		figure = digits(judged)
	}
	if err == nil && r.against != (ref{}) {
		var theirs work.Samples
		if theirs, err = r.against.samples(outcomes); err == nil {
			judged, byRound = judged/theirs.Median(), nil
			for i := range min(len(mine), len(theirs)) {
				byRound = append(byRound, mine[i]/theirs[i])
			}
			against = strings.TrimPrefix(r.against.contender+" "+digits(theirs.Median()), clflow+" ")
			ratio = digits(judged)
		}
	}
	switch {
	case errors.Is(err, errAbsent):
		result = "not run"
	case err != nil:
		result = "**failed**"
	default:
		spread = digits(slices.Min(byRound)) + " to " + digits(slices.Max(byRound))
		if goal.met != nil {
			result = map[bool]string{true: "met", false: "**missed**"}[goal.met(judged)]
		}
	}
	return "| " + strings.Join([]string{r.work, r.unit, figure, against, ratio, spread, goal.text, result}, " | ") + " |"
}

// digits keeps three, without an exponent.
func digits(x float64) string {
	if x >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
