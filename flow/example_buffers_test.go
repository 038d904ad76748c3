package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleClone() {
	ctx := context.Background()
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	x, err := clmem.From(dev, []float32{1, 2, 3}, clmem.KernelAccess(clmem.ReadOnly))
	if err != nil {
		log.Fatal(err)
	}
	backup, err := flow.Clone(ctx, x, clmem.Name("backup"))
	if err != nil {
		log.Fatal(err)
	}
	if err := flow.Run(ctx, flow.Fill(x, 0)); err != nil {
		log.Fatal(err)
	}
	values, err := flow.ReadAll(ctx, backup)
	fmt.Println(backup)
	fmt.Println(values, err)
	// Output:
	// backup (3 float32, 12 bytes, KernelAccess(ReadOnly))
	// [1 2 3] <nil>
}

func ExampleFill() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	grid, err := clmem.New2D[int32](dev, 4, 3)
	if err != nil {
		log.Fatal(err)
	}

	cells := make([]int32, grid.Len())
	err = flow.Run(context.Background(),
		flow.Fill(grid, 1, 2),          // a pattern
		flow.Fill(grid.Slice(0, 3), 0), // a prefix
		flow.Fill(grid.Rect([3]int{2, 1, 0}, [3]int{2, 2, 1}), 9),
		flow.Read(cells, grid),
	)
	fmt.Println(cells[:4], cells[4:8], cells[8:], err)
	// Output: [0 0 0 2] [1 2 9 9] [1 2 9 9] <nil>
}

// OpenCL fills only with sizes that are powers of two. Fill takes any.
func ExampleFill_anyElement() {
	type point struct{ X, Y, Z float32 }
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	points, err := clmem.New[point](dev, 3)
	if err != nil {
		log.Fatal(err)
	}

	got := make([]point, 3)
	err = flow.Run(context.Background(), flow.Fill(points.Slice(1, 3), point{1, 2, 3}), flow.Read(got, points))
	fmt.Println(got, err)
	// Output: [{0 0 0} {1 2 3} {1 2 3}] <nil>
}

func ExampleWriteRect() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	grid, err := clmem.New2D[int32](dev, 4, 4)
	if err != nil {
		log.Fatal(err)
	}

	table := []int32{
		1, 2, 3,
		4, 5, 6,
		7, 8, 9,
	}
	square := [3]int{2, 2, 1}
	centre, corner := grid.Rect([3]int{1, 1, 0}, square), grid.Rect([3]int{0, 0, 0}, square)
	err = flow.Run(context.Background(),
		flow.WriteRect(centre, table, flow.HostRect{Origin: [3]int{1, 1, 0}, RowPitch: 3}), // 5 6 / 8 9
		flow.ReadRect(table, corner, flow.HostRect{RowPitch: 3}),                           // over 1 2 / 4 5
	)
	fmt.Println(table[:3], table[3:6], table[6:], err)
	// Output: [0 0 3] [0 5 6] [7 8 9] <nil>
}

// A face of a grid is packed into a plain buffer, as for the exchange of a halo.
func ExampleCopy_rectangle() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	cube, err1 := clmem.New3D[int32](dev, 2, 2, 2)
	face, err2 := clmem.New[int32](dev, 4)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}

	got := make([]int32, 4)
	err = flow.Run(context.Background(),
		flow.Write(cube, []int32{0, 1, 2, 3, 4, 5, 6, 7}),
		flow.Copy(face, cube.Rect([3]int{1, 0, 0}, [3]int{1, 2, 2})),
		flow.Read(got, face),
	)
	fmt.Println(got, err)
	// Output: [1 3 5 7] <nil>
}

// The host goes on while a part of a buffer is read.
func ExampleRead_part() {
	ctx := context.Background()
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x, err := clmem.From(dev, []uint32{10, 11, 12, 13, 14})
	if err != nil {
		log.Fatal(err)
	}

	part := make([]uint32, 2)
	job, err := flow.Start(ctx, flow.Read(part, x.Slice(2, 4)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("started")
	<-job.Done()
	fmt.Println(part, job.Err())
	// Output:
	// started
	// [12 13] <nil>
}

// Each work-group adds up a tile of the grid's inside, in local memory.
func ExampleScratch_grid() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	program, err1 := flow.Build(dev, `
		kernel void tile_sums(global int *sums, global const int *grid, int width, local int *tile) {
			tile[get_local_id(1) * 2 + get_local_id(0)] = grid[get_global_id(1) * width + get_global_id(0)];
			barrier(CLK_LOCAL_MEM_FENCE);
			if (get_local_id(0) == 0 && get_local_id(1) == 0)
				sums[get_group_id(0)] = tile[0] + tile[1] + tile[2] + tile[3];
		}`)
	grid, err2 := clmem.New2D[int32](dev, 6, 4)
	sums, err3 := clmem.New[int32](dev, 2)
	if err := errors.Join(err1, err2, err3); err != nil {
		log.Fatal(err)
	}

	dims, got := grid.Dims(), make([]int32, 2)
	inside := program.Kernel("tile_sums").Over(dims[0]-2, dims[1]-2).Offset(1, 1).Local(2, 2)
	err = flow.Run(context.Background(),
		flow.Fill(grid, 0, 1, 2, 3, 4, 5),
		inside.With(sums, grid, dims[0], flow.Scratch[int32](4)),
		flow.Read(got, sums),
	)
	fmt.Println(got, err)
	// Output: [6 14] <nil>
}

func ExampleCopyToImage() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	program, err1 := flow.Build(dev, `
		constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
		kernel void invert(write_only image2d_t dst, read_only image2d_t src) {
			int2 at = (int2)(get_global_id(0), get_global_id(1));
			write_imageui(dst, at, 255u - read_imageui(src, nearest, at));
		}`)
	pixels, err2 := clmem.From(dev, [][4]uint8{{255, 0, 0, 0}, {10, 20, 30, 40}})
	src, err3 := clmem.NewImage2D[[4]uint8](dev, 2, 1)
	dst, err4 := clmem.NewImage2D[[4]uint8](dev, 2, 1)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		log.Fatal(err)
	}

	got := make([][4]uint8, 2)
	err = flow.Run(context.Background(),
		flow.CopyToImage(src, [3]int{}, src.Dims(), pixels),
		program.Kernel("invert").Over(2, 1).With(dst, src),
		flow.CopyFromImage(pixels, dst, [3]int{}, dst.Dims()),
		flow.Read(got, pixels),
	)
	fmt.Println(got, err)
	// Output: [[0 255 255 255] [245 235 225 215]] <nil>
}
