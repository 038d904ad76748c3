package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// check and checked keep the examples short.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func checked[T any](value T, err error) T {
	check(err)
	return value
}

const axpySource = `kernel void axpy(float a, global const float *x, global float *y) {
	y[get_global_id(0)] += a * x[get_global_id(0)];
}`

func Example() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	x, y := checked(clmem.New[float32](dev, 4)), checked(clmem.New[float32](dev, 4))
	prog := checked(flow.Build(dev, axpySource))

	output := make([]float32, 4)
	job := checked(flow.Start(ctx,
		flow.Write(x, []float32{1, 2, 3, 4}),
		flow.Fill(y, 1),
		prog.Kernel("axpy").Over(4).With(2.5, x, y), // reads x, because it is const; writes y
		flow.Read(output, y),
	))
	<-job.Done()
	fmt.Println(output, job.Err())
	// Output: [3.5 6 8.5 11] <nil>
}

func ExampleMapFunc() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	squares := checked(clmem.New[int32](dev, 5))

	check(flow.Run(ctx,
		flow.MapFunc(squares, flow.ForOverwrite, func(_ context.Context, data []int32) error {
			for i := range data {
				data[i] = int32(i * i)
			}
			return nil
		}),
		flow.MapFunc(squares.Slice(2, 5), flow.ForRead, func(_ context.Context, data []int32) error {
			fmt.Println(data)
			return nil
		}),
	))
	// Output: [4 9 16]
}

func ExampleMap() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	y := checked(clmem.From(dev, []float32{1, 2, 3}))

	m := <-flow.Map(ctx, y, flow.ForRead)
	defer m.Unmap()
	data, err := m.Claim()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(data)
	// Output: [1 2 3]
}

// Each fill waits for the unmap before it, so the receiver sees every value.
func ExampleMapTo() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	frame := checked(clmem.New[int32](dev, 2))

	results := make(chan *flow.Mapping[int32])
	for i := range int32(3) {
		checked(flow.Start(ctx, flow.Fill(frame, i), flow.MapTo(frame, flow.ForRead, results)))
	}
	for range 3 {
		m := <-results
		fmt.Println(checked(m.Claim()))
		m.Unmap()
	}
	// Output:
	// [0 0]
	// [1 1]
	// [2 2]
}

func ExampleNewGraph() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	x := checked(clmem.New[float32](dev, 2, clmem.Name("x")))
	y := checked(clmem.New[float32](dev, 2, clmem.Name("y")))
	prog := checked(flow.Build(dev, axpySource))

	var a float32
	input, output := []float32{1, 2}, make([]float32, 2)
	graph := checked(flow.NewGraph(
		flow.Group("load", flow.Write(x, input), flow.Fill(y, 0)),
		prog.Kernel("axpy").Over(2).With(flow.Ref(&a), x, y),
		flow.Read(output, y),
	))
	for _, a = range []float32{10, 100} {
		check(flow.Run(ctx, graph))
		fmt.Println(output)
	}
	for i, step := range graph.Steps() {
		fmt.Println(i, step.Name, step.WaitsFor)
	}
	// Output:
	// [10 20]
	// [100 200]
	// 0 load/write x []
	// 1 load/fill y []
	// 2 axpy [0 1]
	// 3 read y [2]
}

func ExampleRecover() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	table := checked(clmem.From(dev, []int32{1, 2}, clmem.Name("table")))
	output := make([]int32, 2)

	checked(flow.Start(ctx, flow.MapFunc(table, flow.ForUpdate, func(context.Context, []int32) error {
		return errors.New("disk full")
	})))
	err := flow.Run(ctx, flow.Read(output, table))
	fmt.Println(err)
	if errors.Is(err, flow.ErrSpoiled) {
		check(flow.Run(ctx, flow.Recover(table), flow.Read(output, table)))
	}
	fmt.Println(output)
	// Output:
	// flow: read table: spoiled input: table was not written by map table: disk full
	// [1 2]
}

func ExampleScratch() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	values := checked(clmem.From(dev, []int32{1, 2, 3, 4, 5, 6, 7, 8}))
	sums := checked(clmem.New[int32](dev, 2))

	prog := checked(flow.Build(dev, `
		kernel void sum(global int *sums, global const int *values, local int *group) {
			group[get_local_id(0)] = values[get_global_id(0)];
			barrier(CLK_LOCAL_MEM_FENCE);
			if (get_local_id(0) != 0) return;
			int total = 0;
			for (int i = 0; i < GROUP; i++) total += group[i];
			sums[get_group_id(0)] = total;
		}`, flow.Define("GROUP", "4")))
	sum := prog.Kernel("sum").Over(8).Local(4)
	check(flow.Run(ctx, sum.With(flow.Out(sums), values, flow.Scratch[int32](4))))
	fmt.Println(checked(flow.ReadAll(ctx, sums)))
	// Output: [10 26]
}
