package main

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	nearlyFastest = 0.95 // a smaller loss is not worth more memory
	worstCase     = 0.90 // of any other setting's rate, which a recommended one must surely reach
	highestShare  = 1.02 // no pipeline beats its slowest stage, but the two are timed in different ways
)

// A verdict says how far a sweep's recommended setting can be trusted.
type verdict string

const (
	clearlyBest  verdict = "clearly_best"
	asGoodAsAny  verdict = "as_good_as_any"
	tooFewRounds verdict = "too_few_rounds"
	tooNoisy     verdict = "too_noisy"
	aboveBound   verdict = "above_slowest_stage"
)

// recommend counts the settings that are not surely more than 5% behind the fastest. Of those that noise leaves in no
// doubt, it picks the one that needs the least memory. If the verdict is against any pick, the medians alone give one.
func recommend(all []setting) (pick setting, v verdict, tied int) {
	fastest := slices.MaxFunc(all, func(a, b setting) int { return cmp.Compare(a.Rate, b.Rate) })
	var byMedians, ties, firm []setting
	for _, s := range all {
		if s.Rate >= nearlyFastest*fastest.Rate {
			byMedians = append(byMedians, s)
		} else if s.RateSpread.over(fastest.RateSpread).High < nearlyFastest {
			continue
		}
		ties = append(ties, s)
		if !s.RateSpread.Disagree && !slices.ContainsFunc(all, s.mayLoseTo) {
			firm = append(firm, s)
		}
	}
	switch {
	case len(fastest.RateSpread.Rounds) < fewestRounds:
		return cheapest(byMedians), tooFewRounds, len(ties)
	case slices.ContainsFunc(ties, setting.aboveBound):
		return cheapest(byMedians), aboveBound, len(ties)
	case len(firm) == 0:
		return cheapest(byMedians), tooNoisy, len(ties)
	case len(ties) > 1:
		return cheapest(firm), asGoodAsAny, len(ties)
	}
	return fastest, clearlyBest, 1
}

func (s setting) mayLoseTo(other setting) bool {
	return s.RateSpread.over(other.RateSpread).Low < worstCase
}

func cheapest(settings []setting) setting {
	return slices.MinFunc(settings, func(a, b setting) int { return cmp.Compare(a.Chunk*a.Depth, b.Chunk*b.Depth) })
}

func (s setting) aboveBound() bool { return s.Share > highestShare }

func (s sweep) advice() string {
	const again = "Try again on an idle machine, or with more -rounds."
	pick := fmt.Sprintf("chunks of %s and stage.Depth(%d)", formatBytes(s.Best.Chunk), s.Best.Depth)
	figures := fmt.Sprintf("%s GB/s %s in %d runs, %.1f × serial, %.0f%% of the slowest stage.",
		formatFigure(s.Best.Rate), formatSpread(s.Best.RateSpread), s.Best.RateSpread.Samples, s.Best.Speedup, 100*s.Best.Share)
	if s.Best.Share >= 1.005 {
		figures += " What is over 100% is noise."
	}
	switch s.Verdict {
	case clearlyBest:
		return fmt.Sprintf("Use %s: %s", pick, figures)
	case asGoodAsAny:
		return fmt.Sprintf("The best %d settings cannot be told apart. Of the steady ones, "+
			"%s need the least memory and are as good as any: %s",
			s.Tied, pick, figures)
	case tooFewRounds:
		return fmt.Sprintf("No recommendation: it takes at least %d -rounds to tell a difference from noise.", fewestRounds)
	case aboveBound:
		return "No recommendation: a pipeline seemed faster than its slowest stage, so the figures are off. " + again
	}
	return "No recommendation: the rounds disagree, so noise would decide it. " + again
}
