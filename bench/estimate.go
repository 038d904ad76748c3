package main

import (
	"math"
	"slices"

	"github.com/clflow/clflow/bench/internal/work"
)

const (
	confidence   = 7.0 / 8
	fewestRounds = 4    // whose least and greatest hold the median with that confidence
	agreement    = 0.10 // rounds disagree if the spread is wider
)

// An estimate is one figure from several rounds. Samples that follow each other share
// their noise, so each round counts as one value, however many samples it has.
type estimate struct {
	Median   float64   `json:"median"`
	Low      float64   `json:"low"` // with fewestRounds or more, Low and High hold the true median seven times in eight
	High     float64   `json:"high"`
	Disagree bool      `json:"rounds_disagree"`
	Samples  int       `json:"samples"` // in all the rounds
	Rounds   []float64 `json:"rounds"`  // in the order in which they ran
}

// newEstimate needs at least one round.
func newEstimate(rounds []float64, samples int) estimate {
	sorted := slices.Sorted(slices.Values(rounds))
	trim := trimmed(len(rounds))
	e := estimate{
		Median: work.Samples(rounds).Median(), Low: sorted[trim], High: sorted[len(sorted)-1-trim],
		Samples: samples, Rounds: rounds,
	}
	e.Disagree = e.spread() > agreement
	return e
}

// trimmed is how many of n values can go from each end, with the rest still
// holding the median. The number that fall below a median is binomial.
func trimmed(n int) int {
	exactly := math.Ldexp(1, -n)
	atMost := exactly
	for k := 0; ; k++ {
		exactly *= float64(n-k) / float64(k+1)
		atMost += exactly
		if 1-2*atMost < confidence {
			return k
		}
	}
}

// spread is the distance to the further of Low and High, as a share of the median.
func (e estimate) spread() float64 {
	if e.Low == e.High {
		return 0
	}
	distance := max(e.High-e.Median, e.Median-e.Low)
	if e.Median == 0 {
		return 1
	}
	return distance / e.Median
}

func (e estimate) scaled(factor float64) estimate {
	rounds := make([]float64, len(e.Rounds))
	for i, value := range e.Rounds {
		rounds[i] = factor * value
	}
	return newEstimate(rounds, e.Samples)
}

// over compares round by round, so that a drift that both share cancels out.
func (e estimate) over(other estimate) estimate {
	rounds := make([]float64, len(e.Rounds))
	for i, value := range e.Rounds {
		rounds[i] = value / other.Rounds[i]
	}
	return newEstimate(rounds, e.Samples)
}

// A series is the samples of one figure, round by round. No round is empty.
type series []work.Samples

// estimate sums up each round with the given function.
func (s series) estimate(sumUp func(work.Samples) float64) estimate {
	rounds := make([]float64, len(s))
	samples := 0
	for i, round := range s {
		rounds[i] = sumUp(round)
		samples += len(round)
	}
	return newEstimate(rounds, samples)
}

func (s series) median() estimate { return s.estimate(work.Samples.Median) }
