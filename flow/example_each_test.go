package flow_test

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleKernel_Each() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	x := checked(clmem.New[int32](dev, 7))

	prog := checked(flow.Build(dev, `kernel void count(global int *x) { x[get_global_id(0)] += 1; }`))
	for _, n := range []int{2, 5, 7} {
		check(flow.Run(ctx, prog.Kernel("count").Each(n).With(x)))
	}

	fmt.Println(flow.ReadAll(ctx, x))
	// Output: [3 3 2 2 2 1 1] <nil>
}
