package work

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

// RowWidths are those of the workloads of Rows.
var RowWidths = []int{3, 16, 1024, 1_000_000}

// Rows returns sums of about n numbers: of all, of rows and of columns, and of segments.
// The numbers are 0 and 1, so that their sums are exact in any order.
func Rows[T uint32 | float32](dev *clmem.Device, n int) ([]Operation, error) {
	rng := rand.New(rand.NewPCG(1, 2))
	xs := make([]T, n)
	for i := range xs {
		xs[i] = T(rng.IntN(2))
	}
	// Half of the segments have at most four elements, and the longest few have half of all.
	var ends []uint32
	for end := 0; end < n; {
		end = min(end+int(math.Pow(1-rng.Float64(), -2)), end+n/8, n)
		ends = append(ends, uint32(end))
	}
	x, err1 := clmem.From(dev, xs)
	y, err2 := clmem.New[T](dev, n)
	segments, err3 := clmem.From(dev, ends)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}

	sum := ops.Sum[T]()
	type reduction func(clmem.Region[T], ops.Expr[T], ops.Op[T]) flow.Command
	sums := func(name string, in, out int, command reduction, placeOf func(int) int) Operation {
		inGo := func() []T {
			totals := make([]T, out)
			for i, x := range xs[:in] {
				totals[placeOf(i)] += x
			}
			return totals
		}
		return operation(name, y, func() flow.Command { return command(y.Slice(0, out), ops.Of(x.Slice(0, in)), sum) }, inGo)
	}
	inSegments := func(dst clmem.Region[T], in ops.Expr[T], op ops.Op[T]) flow.Command {
		return ops.ReduceSegments(dst, in, segments, op)
	}
	segmentOf := func(i int) int {
		k, _ := slices.BinarySearch(ends, uint32(i+1))
		return k
	}
	operations := []Operation{
		sums("all", n, 1, ops.Reduce, func(int) int { return 0 }),
		sums("segments", n, len(ends), inSegments, segmentOf),
	}
	for _, width := range RowWidths {
		rows := n / width
		operations = append(operations,
			sums(fmt.Sprint("rows", width), rows*width, rows, ops.ReduceRows, func(i int) int { return i / width }),
			sums(fmt.Sprint("columns", width), rows*width, min(width, n), ops.ReduceColumns, func(i int) int { return i % width }))
	}
	return operations, nil
}

// Search returns the workload of looking n random numbers up among so many.
func Search(dev *clmem.Device, n, among int) (Operation, error) {
	rng := rand.New(rand.NewPCG(1, 2))
	numbers := make([]uint32, n+among)
	for i := range numbers {
		numbers[i] = rng.Uint32()
	}
	wanted, table, positions := numbers[:n], numbers[n:], make([]uint32, n)
	slices.Sort(table)
	in, err1 := clmem.From(dev, wanted)
	sorted, err2 := clmem.From(dev, table)
	dst, err3 := clmem.New[uint32](dev, n)
	inGo := func() []uint32 {
		for i, x := range wanted {
			position, _ := slices.BinarySearch(table, x)
			positions[i] = uint32(position)
		}
		return positions
	}
	command := func() flow.Command { return ops.Search(dst, sorted, ops.Of(in)) }
	return operation(fmt.Sprint("search", among), dst, command, inGo), errors.Join(err1, err2, err3)
}
