package clmem_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleDevices() {
	infos, err := clmem.Devices()
	if err != nil {
		log.Fatal(err) // it says what to install
	}
	dev, err := clmem.Open(clmem.Match(infos[0].ID))
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	fmt.Println(dev.Info().Name == infos[0].Name)
	// Output: true
}

func ExampleNew() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	x, err := clmem.New[float32](dev, 3, clmem.Name("x"))
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()
	fmt.Println(x)
	fmt.Println(flow.ReadAll(context.Background(), x))
	// Output:
	// x (3 float32, 12 bytes)
	// [0 0 0] <nil>
}

// A struct needs the padding that OpenCL C gives it.
func ExampleNew_struct() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	// typedef struct { float mass; float4 velocity; } particle;
	type particle struct {
		Mass     float32
		_        [3]float32 // a float4 starts at a multiple of 16 bytes
		Velocity [4]float32
	}
	particles, err := clmem.New[particle](dev, 10)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(particles.Info().Bytes)

	_, err = clmem.New[int](dev, 10)
	fmt.Println(strings.ReplaceAll(err.Error(), "; ", ";\n"))
	// Output:
	// 320
	// clmem: new buffer of 10 int: invalid argument: type int cannot go on a device: it uses int, which has no fixed size in OpenCL;
	// use int32 or int64
}

func ExampleLike() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	grid, err := clmem.New3D[float32](dev, 8, 4, 2, clmem.HostMemory())
	if err != nil {
		log.Fatal(err)
	}
	next, err := clmem.Like(grid, clmem.Name("next"))
	fmt.Println(next, err)
	// Output: next (8x4x2 float32, 256 bytes, HostMemory) <nil>
}

func ExampleWrap() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	data := []int32{1, 2, 3, 4}
	x, err := clmem.Wrap(dev, data)
	if err != nil {
		log.Fatal(err)
	}
	err = flow.Run(context.Background(), flow.Fill(x.Slice(1, 3), 0))
	_ = x.Close()
	<-x.Released() // data is ours again, and up to date
	fmt.Println(data, err)
	// Output: [1 0 0 4] <nil>
}

// A table of constants that the host gives once and never sees again.
func ExampleNoHostAccess() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	weights, err := clmem.From(dev, []float32{1, 2, 1},
		clmem.Name("weights"), clmem.KernelAccess(clmem.ReadOnly), clmem.NoHostAccess())
	if err != nil {
		log.Fatal(err)
	}
	_, err = flow.ReadAll(context.Background(), weights)
	fmt.Println(err)
	// Output: flow: read weights: invalid argument: weights was made with NoHostAccess; Copy through another buffer
}

func ExampleProperties() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	var pairs []uint64 // names and values that the device's extensions define
	x, err := clmem.New[float32](dev, 4, clmem.Properties(pairs...))
	if errors.Is(err, clmem.ErrUnsupported) { // before OpenCL 3.0
		x, err = clmem.New[float32](dev, 4)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Len())
	// Output: 4
}

func ExampleBuffer_Sub() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	half := dev.Info().Align / 4 // a sub-buffer starts at a multiple of Align bytes
	whole, err := clmem.New[int32](dev, 2*half)
	if err != nil {
		log.Fatal(err)
	}

	low, err1 := whole.Sub(0, half)
	high, err2 := whole.Sub(half, 2*half)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	seam := make([]int32, 4)
	err = flow.Run(context.Background(),
		flow.Fill(low, 1),
		flow.Fill(high, 2), // need not wait for the first
		flow.Read(seam, whole.Slice(half-2, half+2)), // waits for both
	)
	fmt.Println(seam, err)
	fmt.Println(high.Info().Parent == whole.Info().ID, high.Info().Offset == half)
	// Output:
	// [1 1 2 2] <nil>
	// true true
}

func ExampleBuffer_Info() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x, err := clmem.From(dev, []int16{1, 2, 3, 4}, clmem.HostAccess(clmem.ReadOnly))
	if err != nil {
		log.Fatal(err)
	}

	m := <-flow.Map(context.Background(), x.Slice(2, 4), flow.ForRead)
	fmt.Println(m.Claim())
	info := x.Info()
	fmt.Println(info.Bytes, info.HostAccess, info.Mappings)
	m.Unmap()
	fmt.Println(x.Info().Mappings)
	// Output:
	// [3 4] <nil>
	// 8 ReadOnly 1
	// 0
}

func ExampleBudget() {
	dev, err := clmem.Open(clmem.Budget(1000))
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	table, err := clmem.New[float32](dev, 200, clmem.Name("table"))
	if err != nil {
		log.Fatal(err)
	}
	defer table.Close()
	_, err = clmem.New[float32](dev, 100, clmem.Name("spare"))
	fmt.Println(strings.ReplaceAll(err.Error(), "; ", ";\n"))
	fmt.Printf("%+v\n", dev.Usage())
	// Output:
	// clmem: new buffer spare of 100 float32: over the memory budget: 400 bytes on top of 800 live would pass the budget of 1000;
	// largest live buffers: table (800 bytes)
	// {Live:800 Peak:800 Buffers:map[table:800]}
}

func ExampleNewPinned() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x, err := clmem.From(dev, []float32{1, 2, 3})
	if err != nil {
		log.Fatal(err)
	}

	staging, err := clmem.NewPinned[float32](dev, x.Len())
	if err != nil {
		log.Fatal(err)
	}
	defer staging.Close()
	err = flow.Run(context.Background(), flow.Read(staging.Data(), x))
	fmt.Println(staging.Data(), err)
	// Output: [1 2 3] <nil>
}
