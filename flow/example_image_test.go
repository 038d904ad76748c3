package flow_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleCopyImage() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	tile, atlas := checked(clmem.NewImage2D[[4]uint8](dev, 1, 1)), checked(clmem.NewImage2D[[4]uint8](dev, 2, 1))
	pixels := checked(clmem.From(dev, [][4]uint8{{1, 2, 3, 4}, {}}))

	check(flow.Run(ctx,
		flow.CopyToImage(tile, [3]int{}, tile.Dims(), pixels.Slice(0, 1)),
		flow.CopyImage(atlas, [3]int{1, 0, 0}, tile, [3]int{}, tile.Dims()),
		flow.CopyFromImage(pixels, atlas, [3]int{}, atlas.Dims()),
	))
	fmt.Println(flow.ReadAll(ctx, pixels))
	// Output: [[0 0 0 0] [1 2 3 4]] <nil>
}

func ExampleOutImage() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	canvas, pixels := checked(clmem.NewImage2D[[4]float32](dev, 2, 1)), checked(clmem.New[[4]float32](dev, 2))
	prog := checked(flow.Build(dev, `kernel void paint(write_only image2d_t canvas) {
		write_imagef(canvas, (int2)(get_global_id(0), get_global_id(1)), (float4)(0.5f));
	}`))
	load := flow.MapFunc(pixels, flow.ForOverwrite, func(context.Context, [][4]float32) error { return errors.New("no such picture") })
	fmt.Println(flow.Run(ctx, load, flow.CopyToImage(canvas, [3]int{}, canvas.Dims(), pixels)) != nil) // it spoils the canvas

	check(flow.Run(ctx,
		prog.Kernel("paint").Over(2, 1).With(flow.OutImage(canvas)),
		flow.CopyFromImage(pixels, canvas, [3]int{}, canvas.Dims()),
	))
	fmt.Println(flow.ReadAll(ctx, pixels))
	// Output:
	// true
	// [[0.5 0.5 0.5 0.5] [0.5 0.5 0.5 0.5]] <nil>
}

func ExampleRecoverImage() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	canvas, pixels := checked(clmem.NewImage2D[[4]uint8](dev, 2, 1)), checked(clmem.New[[4]uint8](dev, 2))
	load := flow.MapFunc(pixels, flow.ForOverwrite, func(context.Context, [][4]uint8) error { return errors.New("no such picture") })
	save := flow.CopyFromImage(pixels, canvas, [3]int{}, canvas.Dims())

	fmt.Println(flow.Run(ctx, load, flow.CopyToImage(canvas, [3]int{}, canvas.Dims(), pixels)) != nil)
	fmt.Println(errors.Is(flow.Run(ctx, save), flow.ErrSpoiled))
	fmt.Println(flow.Run(ctx, flow.RecoverImage(canvas), save))
	// Output:
	// true
	// true
	// <nil>
}
