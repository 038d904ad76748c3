package clmem_test

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleTemp() {
	dev := must(clmem.Open())
	defer dev.Close()
	x := must(clmem.From(dev, []int32{1, 2, 3, 4}))
	left, right := x.Slice(0, 2), x.Slice(2, 4)

	spare := clmem.Temp[int32](x.Device(), 2)
	swap := flow.Group("swap", flow.Copy(spare, left), flow.Copy(left, right), flow.Copy(right, spare))

	got := make([]int32, 4)
	err := flow.Run(context.Background(), swap, flow.Read(got, x))
	fmt.Println(got, err)
	fmt.Println(dev.Usage().Live, "bytes are live")
	// Output:
	// [3 4 1 2] <nil>
	// 16 bytes are live
}

func ExampleCast() {
	dev := must(clmem.Open())
	defer dev.Close()
	got := make([]byte, 8)

	packet := must(clmem.New[byte](dev, 8))
	pixels := clmem.Cast[[3]uint8](packet.Slice(2, 8)) // after a header of two bytes

	err := flow.Run(context.Background(), flow.Fill(pixels, [3]uint8{255, 128, 1}), flow.Read(got, packet))
	fmt.Printf("%d pixels in %d: %v\n", pixels.Len(), got, err)
	// Output: 2 pixels in [0 0 255 128 1 255 128 1]: <nil>
}

func ExampleBuffer_Reshape() {
	dev := must(clmem.Open())
	defer dev.Close()
	x := must(clmem.From(dev, []int32{1, 2, 3, 4, 5, 6}))

	fmt.Println(flow.ReadAll(context.Background(), x.Reshape(2, 3, 1).Rect([3]int{}, [3]int{1, 3, 1})))
	fmt.Println(flow.ReadAll(context.Background(), x.Reshape(3, 2, 1).Rect([3]int{}, [3]int{1, 2, 1})))
	// Output:
	// [1 3 5] <nil>
	// [1 4] <nil>
}

func ExampleView_Rect() {
	dev := must(clmem.Open())
	defer dev.Close()
	x := must(clmem.From(dev, []int32{0, 1, 2, 3, 4, 5, 6}))

	matrix := x.Slice(1, 7).Reshape(3, 2, 1) // two rows, with a pitch of three
	column := matrix.Rect([3]int{2, 0, 0}, [3]int{1, 2, 1})

	fmt.Println(flow.ReadAll(context.Background(), column))
	// Output: [3 6] <nil>
}

func ExampleView_Dims() {
	dev := must(clmem.Open())
	defer dev.Close()
	part := must(clmem.New[float32](dev, 100)).Slice(10, 34)
	box := part.Reshape(4, 3, 2)
	fmt.Println(part.Dims(), box.Dims(), box.Rect([3]int{}, [3]int{2, 2, 1}).Dims())
	// Output: [24 1 1] [4 3 2] [2 2 1]
}

func ExampleBuffer_Device() {
	dev := must(clmem.Open())
	defer dev.Close()
	x := must(clmem.New[float32](dev, 8))

	// A function that is given a region needs no device as well.
	spareFor := func(r clmem.Region[float32]) *clmem.Buffer[float32] { return clmem.Temp[float32](r.Device(), r.Len()) }
	fmt.Println(spareFor(x).Device() == dev, spareFor(x.Slice(0, 2)).Device() == dev)
	// Output: true true
}

func ExampleBuffer_SubWith() {
	dev := must(clmem.Open())
	defer dev.Close()
	arena := must(clmem.New[float32](dev, 1024))

	table, err := arena.SubWith(0, 256, clmem.Name("table"), clmem.KernelAccess(clmem.ReadOnly))

	fmt.Println(table, err)
	// Output: table (256 float32, 1024 bytes, KernelAccess(ReadOnly)) <nil>
}
