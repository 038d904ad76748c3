package work

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

// An Operation is one workload for package ops, on data that is already on the device.
type Operation struct {
	Name    string
	Command func() flow.Command
	InGo    func()                      // does the same on one core
	Check   func(context.Context) error // compares the command's result with that of InGo
}

// operation makes an Operation whose command leaves in dst what inGo returns.
func operation[T comparable](name string, dst clmem.Region[T], command func() flow.Command, inGo func() []T) Operation {
	return Operation{name, command, func() { inGo() }, func(ctx context.Context) error {
		want := inGo()
		got, err := flow.ReadAll(ctx, dst.Slice(0, len(want)))
		if err == nil && !slices.Equal(got, want) {
			err = ErrWrong
		}
		return err
	}}
}

// Operations returns the workloads of bench/baselines/ops.c on n numbers, then a Top and a GroupBy of structs.
func Operations(dev *clmem.Device, n int) ([]Operation, error) {
	xs, ys, state := make([]uint32, n), make([]uint32, max(n, 256)), uint32(1)
	for i := range xs {
		state ^= state << 13
		state ^= state >> 17
		state ^= state << 5
		xs[i] = state
	}
	x, err1 := clmem.From(dev, xs)
	y, err2 := clmem.New[uint32](dev, len(ys))
	count, err3 := clmem.New[uint32](dev, 1)
	summaries, err4 := summarise(dev, xs[:n/2])
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	in, all, bins, sum := ops.Of(x), y.Slice(0, n), y.Slice(0, 256), ops.Sum[uint32]()
	return []Operation{
		operation("map", y, func() flow.Command {
			return ops.Store(all, ops.Map[uint32](ops.Map[uint32](in, "x*k + 1", ops.Vars{"k": uint32(3)}), "x*5 + 7"))
		}, func() []uint32 { return mapTwice(ys, xs) }),
		operation("reduce", y, func() flow.Command { return ops.Reduce(y.Slice(0, 1), in, sum) },
			func() []uint32 { return total(xs) }),
		operation("scan", y, func() flow.Command { return ops.Scan(all, in, sum) },
			func() []uint32 { return runningTotals(ys, xs) }),
		operation("filter", y, func() flow.Command { return ops.Pack(all, count, ops.Filter(in, "x < 0x80000000u")) },
			func() []uint32 { return lowerHalf(ys, xs) }),
		operation("histogram", y, func() flow.Command {
			return flow.Group("", flow.Fill(bins, 0), ops.GroupBy(bins, in, "x >> 24", "1", sum))
		},
			func() []uint32 { return histogram(xs) }),
		operation("sort", y, func() flow.Command { return ops.Sort(y.Slice(0, n/4), ops.Of(x.Slice(0, n/4))) },
			func() []uint32 { return sorted(ys, xs[:n/4]) }),
		operation("top", y, func() flow.Command { return ops.Top[uint32](y.Slice(0, 10), in, "x") },
			func() []uint32 { return topTen(xs) }),
		summaries,
	}, nil
}

func mapTwice(dst, xs []uint32) []uint32 {
	dst = dst[:len(xs)]
	for i, x := range xs {
		dst[i] = (x*3+1)*5 + 7
	}
	return dst
}

func total(xs []uint32) []uint32 {
	var sum uint32
	for _, x := range xs {
		sum += x
	}
	return []uint32{sum}
}

func runningTotals(dst, xs []uint32) []uint32 {
	var sum uint32
	dst = dst[:len(xs)]
	for i, x := range xs {
		sum += x
		dst[i] = sum
	}
	return dst
}

func lowerHalf(dst, xs []uint32) []uint32 {
	dst = dst[:0]
	for _, x := range xs {
		if x < 1<<31 {
			dst = append(dst, x)
		}
	}
	return dst
}

func histogram(xs []uint32) []uint32 {
	var bins [256]uint32
	for _, x := range xs {
		bins[x>>24]++
	}
	return bins[:]
}

func sorted(dst, xs []uint32) []uint32 {
	dst = append(dst[:0], xs...)
	slices.Sort(dst)
	return dst
}

func topTen(xs []uint32) []uint32 {
	best := make([]uint32, 10)
	for _, x := range xs {
		if x > best[0] {
			best[0] = x
			slices.Sort(best)
		}
	}
	slices.Reverse(best)
	return best
}

type reading struct {
	Time    int64
	Sensor  uint32
	Celsius float32
}

type summary struct {
	Count                uint32
	Sum, Least, Greatest float32
}

// summarise groups a reading for each seed by its sensor. The temperatures are whole, so their sums are exact in any order.
func summarise(dev *clmem.Device, seeds []uint32) (Operation, error) {
	const sensors = 1000
	readings := make([]reading, len(seeds))
	for i, seed := range seeds {
		readings[i] = reading{int64(i), seed % sensors, float32(seed >> 26)}
	}
	in, err1 := clmem.From(dev, readings)
	dst, err2 := clmem.New[summary](dev, sensors)
	empty := summary{Least: math.MaxFloat32, Greatest: -math.MaxFloat32}
	merge := ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum, fmin(a.Least, b.Least), fmax(a.Greatest, b.Greatest)}", empty)
	return operation("group", dst, func() flow.Command {
		const one = "(T){.Count = 1, .Sum = x.Celsius, .Least = x.Celsius, .Greatest = x.Celsius}"
		return flow.Group("", flow.Fill(dst, empty), ops.GroupBy(dst, ops.Of(in), "x.Sensor", one, merge))
	}, func() []summary {
		summaries := slices.Repeat([]summary{empty}, sensors)
		for _, r := range readings {
			s := &summaries[r.Sensor]
			s.Count++
			s.Sum += r.Celsius
			if r.Celsius < s.Least {
				s.Least = r.Celsius
			}
			if r.Celsius > s.Greatest {
				s.Greatest = r.Celsius
			}
		}
		return summaries
	}), errors.Join(err1, err2)
}
