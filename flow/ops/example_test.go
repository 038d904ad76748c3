package ops_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

// check, checked and show keep the examples short.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func checked[T any](value T, err error) T {
	check(err)
	return value
}

// show runs the commands, and prints r.
func show[T any](r clmem.Region[T], cmds ...flow.Command) {
	check(flow.Run(context.Background(), cmds...))
	fmt.Println(checked(flow.ReadAll(context.Background(), r)))
}

func ExampleStore() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x, y := checked(clmem.From(dev, []float32{1, 2, 3})), checked(clmem.From(dev, []float32{10, 20, 30}))

	axpy := ops.Store(y, ops.Map[float32](ops.Of(x), "a*x + y", ops.Vars{"a": 2.5, "y": y}))
	show(y, axpy)
	// Output: [12.5 25 37.5]
}

func ExamplePack() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x := checked(clmem.From(dev, []uint32{70, 5, 90, 12}))
	kept, count := checked(clmem.New[uint32](dev, 4)), checked(clmem.New[uint32](dev, 1))

	pack := ops.Pack(kept, count, ops.Filter(ops.Of(x), "x < limit", ops.Vars{"limit": uint32(50)}))
	show(count, pack)
	show(kept.Slice(0, 2))
	// Output:
	// [2]
	// [5 12]
}

func ExampleReduce() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x, total := checked(clmem.From(dev, []uint32{70, 5, 90, 12})), checked(clmem.New[uint32](dev, 1))

	small := ops.Filter(ops.Of(x), "x < limit", ops.Vars{"limit": uint32(50)})
	sum := ops.Reduce(total, small, ops.Sum[uint32]())
	show(total, sum)
	// Output: [17]
}

func ExampleScan() {
	dev := checked(clmem.Open())
	defer dev.Close()
	lengths := checked(clmem.From(dev, []uint32{3, 1, 4}))
	ends, starts := checked(clmem.New[uint32](dev, 3)), checked(clmem.New[uint32](dev, 3))

	findEnds := ops.Scan(ends, ops.Of(lengths), ops.Sum[uint32]())
	findStarts := ops.ExclusiveScan(starts, ops.Of(lengths), ops.Sum[uint32]())
	show(ends, findEnds)
	show(starts, findStarts)
	// Output:
	// [3 4 8]
	// [0 3 4]
}

func ExampleGroupBy() {
	dev := checked(clmem.Open())
	defer dev.Close()
	pixels, bins := checked(clmem.From(dev, []uint8{0, 63, 64, 250, 255})), checked(clmem.New[uint32](dev, 4))

	histogram := flow.Group("histogram", flow.Fill(bins, 0), ops.GroupBy(bins, ops.Of(pixels), "x >> 6", "1", ops.Sum[uint32]()))
	show(bins, histogram)
	// Output: [2 1 0 2]
}

func ExampleCombine() {
	type reading struct {
		Time    int64
		Sensor  int16
		Spare   uint16
		Celsius float32
	}
	type summary struct {
		Count                uint32
		Sum, Least, Greatest float32
	}
	dev := checked(clmem.Open())
	defer dev.Close()
	readings := checked(clmem.From(dev, []reading{{Sensor: 1, Celsius: 20}, {Sensor: 0, Celsius: 7}, {Sensor: 1, Celsius: 24}}))
	sensors := checked(clmem.New[summary](dev, 2))

	empty := summary{Least: math.MaxFloat32, Greatest: -math.MaxFloat32}
	merge := ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum, fmin(a.Least, b.Least), fmax(a.Greatest, b.Greatest)}", empty)
	const one = "(T){.Count = 1, .Sum = x.Celsius, .Least = x.Celsius, .Greatest = x.Celsius}"
	summarise := ops.GroupBy(sensors, ops.Of(readings), "x.Sensor", one, merge)
	show(sensors, flow.Fill(sensors, empty), summarise)
	// Output: [{1 7 7 7} {2 44 20 24}]
}

func ExampleScatter() {
	dev := checked(clmem.Open())
	defer dev.Close()
	ids, lastSeen := checked(clmem.From(dev, []uint32{2, 0, 2, 9})), checked(clmem.From(dev, []int64{-1, -1, -1}))

	note := ops.Scatter(lastSeen, ops.Of(ids), "x", "i")
	show(lastSeen, note)
	// Output: [1 -1 2]
}

func ExampleSort() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x := checked(clmem.From(dev, []uint32{3, 1, 3, 2}))

	sort := ops.Sort(x, ops.Of(x))
	show(x, sort)
	// Output: [1 2 3 3]
}

func ExampleUnique() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x, count := checked(clmem.From(dev, []uint32{3, 1, 3, 2, 1})), checked(clmem.New[uint32](dev, 1))

	distinct := flow.Group("distinct", ops.Sort(x, ops.Of(x)), ops.Pack(x, count, ops.Unique(ops.Of(x))))
	show(count, distinct)
	show(x.Slice(0, 3))
	// Output:
	// [3]
	// [1 2 3]
}

func ExampleSortBy() {
	dev := checked(clmem.Open())
	defer dev.Close()
	scores, order := checked(clmem.From(dev, []float32{0.7, 0.1, 0.7, 0.4})), checked(clmem.New[int64](dev, 4))

	argsort := ops.SortBy[float32](order, ops.Range(4), "score", ops.Vars{"score": scores})
	show(order, argsort)
	// Output: [1 3 0 2]
}

func ExampleTop() {
	type hit struct {
		ID    uint32
		Score float32
	}
	dev := checked(clmem.Open())
	defer dev.Close()
	hits, best := checked(clmem.From(dev, []hit{{1, 0.5}, {2, -1}, {3, 0.75}})), checked(clmem.New[hit](dev, 3))

	rank := ops.Top[float32](best, ops.Filter(ops.Of(hits), "x.Score > 0"), "x.Score")
	show(best, rank)
	// Output: [{3 0.75} {1 0.5} {0 0}]
}

func ExampleReduceRows() {
	dev := checked(clmem.Open())
	defer dev.Close()
	matrix := checked(clmem.From(dev, []int32{1, 2, 3, 10, 20, 30}))
	rows, columns := checked(clmem.New[int32](dev, 2)), checked(clmem.New[int32](dev, 3))

	show(rows, ops.ReduceRows(rows, ops.Of(matrix), ops.Sum[int32]()))
	show(columns, ops.ReduceColumns(columns, ops.Of(matrix), ops.Sum[int32]()))
	// Output:
	// [6 60]
	// [11 22 33]
}

func ExampleReduceSegments() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x, ends := checked(clmem.From(dev, []int32{1, 2, 3, 10, 20, 30})), checked(clmem.From(dev, []uint32{1, 1, 6}))
	sums := checked(clmem.New[int32](dev, 3))

	show(sums, ops.ReduceSegments(sums, ops.Of(x), ends, ops.Sum[int32]()))
	// Output: [1 0 65]
}

func ExampleSearch() {
	dev := checked(clmem.Open())
	defer dev.Close()
	edges, x := checked(clmem.From(dev, []float32{10, 20, 30})), checked(clmem.From(dev, []float32{25, 5, 10, 99}))
	places := checked(clmem.New[uint32](dev, 4))

	show(places, ops.Search(places, edges, ops.Of(x)))
	// Output: [2 0 0 3]
}

func ExampleFFT() {
	dev := checked(clmem.Open())
	defer dev.Close()
	samples := checked(clmem.From(dev, []float32{1, 1, 1, 1, 1, -1, 1, -1}))
	bins, levels := checked(clmem.New[complex64](dev, 8)), checked(clmem.New[int32](dev, 8))

	spectra := ops.FFT(bins, ops.Map[complex64](ops.Of(samples), "(T)(x, 0)"), 4)
	show(levels, spectra, ops.Store(levels, ops.Map[int32](ops.Of(bins), "round(cabs(x))")))
	// Output: [4 0 0 0 0 0 4 0]
}

func ExampleTable() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x, y := checked(clmem.From(dev, []float32{4, 8, 16})), checked(clmem.New[float32](dev, 3))

	blend := ops.Helpers("T blend(T left, T middle, T right) { return 0.25*left + 0.5*middle + 0.25*right; }")
	smooth := ops.Map[float32](ops.Of(x), "blend(t(i - 1), x, t(i + 1))", blend, ops.Vars{"t": ops.Table(x)})
	show(y, ops.Store(y, smooth))
	// Output: [4 9 10]
}

func Example_mistake() {
	dev := checked(clmem.Open())
	defer dev.Close()
	x := checked(clmem.New[uint32](dev, 4, clmem.Name("sizes")))

	err := flow.Run(context.Background(), ops.Store(x, ops.Map[uint32](ops.Of(x), "x << n + 1", ops.Vars{"n": 10})))
	fmt.Println(err)
	// Output:
	// flow: store sizes: Map's code, at 1:3: C takes '+' before '<<', and Go does not
	// 	x << n + 1
	// 	  ^
	// 	add parentheses
	// 	it can see: x (uint), i (long), n (long), the type T (uint)
}
