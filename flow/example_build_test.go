package flow_test

import (
	"context"
	"errors"
	"fmt"
	"testing/fstest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleStruct() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()

	type body struct {
		Mass float32
		Pos  [3]float32
	}
	prog := checked(flow.Build(dev, `
		kernel void fall(global body *bodies, float by) {
			bodies[get_global_id(0)].Pos[2] -= by;
		}`, flow.Struct[body]("body")))

	bodies := checked(clmem.From(dev, []body{{1, [3]float32{0, 0, 10}}, {2, [3]float32{5, 5, 20}}}))
	check(flow.Run(ctx, prog.Kernel("fall").Over(2).With(bodies, 1.5)))
	fmt.Println(checked(flow.ReadAll(ctx, bodies)))
	// Output: [{1 [0 0 8.5]} {2 [5 5 18.5]}]
}

func ExampleInclude() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()

	headers := fstest.MapFS{ // or an embed.FS, or os.DirFS
		"math/square.h": {Data: []byte("int square(int x) { return x * x; }")},
		"math/cube.h":   {Data: []byte("#include \"square.h\"\nint cube(int x) { return x * oops; }")},
	}
	prog := checked(flow.Build(dev, `
		#include "math/square.h"
		kernel void squares(global int *out) { out[get_global_id(0)] = square(get_global_id(0)); }`,
		flow.Include(headers)))

	out := checked(clmem.New[int32](dev, 4))
	check(flow.Run(ctx, prog.Kernel("squares").Over(4).With(out)))
	fmt.Println(checked(flow.ReadAll(ctx, out)))

	_, err := flow.Build(dev, `#include "math/cube.h"`, flow.Include(headers))
	fmt.Println(err)
	// Output:
	// [0 1 4 9]
	// flow: build: math/cube.h:2:30: use of undeclared identifier 'oops'
}

func ExampleProgram_Log() {
	dev := checked(clmem.Open())
	defer dev.Close()

	prog := checked(flow.Build(dev, axpySource))
	if warnings := prog.Log(); warnings != "" {
		fmt.Print(warnings)
	} else {
		fmt.Println("no warnings")
	}
	// Output: no warnings
}

func ExampleBuild_typedef() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	prog := checked(flow.Build(dev, `
		typedef float real;
		kernel void set(global real *out, real value) { *out = value; }`))
	set := prog.Kernel("set").Over(1)

	floats := checked(clmem.New[float32](dev, 1))
	check(flow.Run(ctx, set.With(floats, 3)))
	fmt.Println(checked(flow.ReadAll(ctx, floats)))

	doubles := checked(clmem.New[float64](dev, 1))
	fmt.Println(errors.Is(flow.Run(ctx, set.With(doubles, 3)), clmem.ErrInvalid))
	// Output:
	// [3]
	// true
}
