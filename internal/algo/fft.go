package algo

import (
	"slices"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/expr"
)

const (
	maxTransform = 1 << 24 // so that a float holds each point's number
	cpuColumns   = 8       // as in cpu/fft.cl
	gpuColumns   = 4       // the fewest whose points fill a transaction with a GPU's memory
)

// FFT is ops.FFT, or ops.InverseFFT.
func FFT(dst command.Regional, in *expr.Expr, n int, inverse bool) flow.Command {
	verb := "FFT into"
	if inverse {
		verb = "inverse FFT into"
	}
	o, ok := begin(verb, dst, in.Err(), checkTransform(n))
	if !ok {
		return o.command()
	}
	o.needsWhole(in)
	if in.Len()%n != 0 {
		o.refuse("the input has %d elements, which is not whole runs of %d", in.Len(), n)
	}
	plan, file := expr.NewPlan(in, nil, nil), o.family("cpu/fft.cl", "gpu/fft.cl")
	inPlace := o.readsInPlace(plan)
	lengths, spread := o.passesOf(n), 1
	for pass, length := range lengths {
		// Only the last pass writes the places that it reads, so the one before may use dst unless it reads that itself.
		last := len(lengths) - 1
		to := o.dst
		if pass < last-1 || pass == last-1 && (pass == 0 && inPlace || !o.dst.Allows(expr.Reads)) {
			to = o.temp(o.dst.Element, o.dst.Len)
		}
		sign, scale := float32(1), [2]float32{1, 1}
		if inverse && pass == 0 {
			sign = -1
		}
		if inverse && pass == last {
			scale = [2]float32{1 / float32(n), -1 / float32(n)}
		}
		block := o.columnsOfBlock(length, n, in.Len())
		o.params(plan).numbers(length, n/length, spread)
		o.args = append(o.args, command.ArgOf(sign), command.ArgOf(scale))
		o.numbers(block).writes(to).launchGroups(o.compile(recipe{file: file, plan: plan}), "transform_columns",
			divideUp(in.Len()/length, block))
		plan, spread = expr.NewPlan(expr.In(to), nil, nil), spread*length
	}
	return o.command()
}

func checkTransform(n int) error {
	switch {
	case n < 1:
		return errs.Invalidf("a transform has at least one point, not %d", n)
	case n > maxTransform:
		return errs.Unsupportedf("a transform has at most %d points, not %d", maxTransform, n)
	}
	for next := n; ; next++ {
		switch _, ok := factorsOf(next); {
		case ok && next == n:
			return nil
		case ok:
			return errs.Unsupportedf("%d has a prime factor over 7; the next length that fits is %d", n, next)
		}
	}
}

// factorsOf returns the prime factors of n, falling, and whether all are at most 7.
func factorsOf(n int) (factors []int, ok bool) {
	for _, prime := range []int{7, 5, 3, 2} {
		for ; n%prime == 0; n /= prime {
			factors = append(factors, prime)
		}
	}
	return factors, n == 1
}

// passesOf divides n into the lengths of few columns, which are about equal.
func (d *device) passesOf(n int) []int {
	if n <= d.Points {
		return []int{n}
	}
	longest := d.Points
	if d.GPU {
		longest /= gpuColumns
	}
	factors, _ := factorsOf(n)
	for passes := 2; ; passes++ {
		lengths := slices.Repeat([]int{1}, passes)
		for _, factor := range factors {
			lengths[slices.Index(lengths, slices.Min(lengths))] *= factor
		}
		if slices.Max(lengths) <= longest {
			return lengths
		}
	}
}

// columnsOfBlock returns how many columns of that length a group takes, for transforms of n points.
func (d *device) columnsOfBlock(length, n, all int) int {
	if !d.GPU {
		block, _ := d.split(all, d.MaxBlocks)
		return roundUp(divideUp(block, length), cpuColumns)
	}
	columns := d.Points / length
	if length == n && columns > gpuColumns && columns%2 == 0 {
		columns-- // neighbours then store a column's points in different banks
	}
	return columns
}
