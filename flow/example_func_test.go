package flow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func ExampleFunc() {
	ctx := context.Background()
	dev := checked(clmem.Open())
	defer dev.Close()
	x, values := checked(clmem.From(dev, []int32{3, 1, 2})), make([]int32, 3)

	job := checked(flow.Start(ctx,
		flow.Read(values, x),
		flow.Func("sort", func(context.Context) error { slices.Sort(values); return nil }, values),
		flow.Write(x, values)))

	fmt.Println(flow.ReadAll(ctx, x))
	check(job.Wait(ctx))
	// Output: [1 2 3] <nil>
}

func ExampleHostIn() {
	values := []int{3, 1, 2}
	var least, most int
	check(flow.Run(context.Background(), // the two may run at once
		flow.Func("least", func(context.Context) error { least = slices.Min(values); return nil }, flow.HostIn(values)),
		flow.Func("most", func(context.Context) error { most = slices.Max(values); return nil }, flow.HostIn(values))))
	fmt.Println(least, most)
	// Output: 1 3
}

func ExampleHostOut() {
	text := make([]byte, 5)
	err := flow.Run(context.Background(),
		flow.Func("fetch", func(context.Context) error { return errors.New("no reply") }, flow.HostOut(text)),
		flow.Func("default", func(context.Context) error { copy(text, "hello"); return nil }, flow.HostOut(text)),
		flow.Func("print", func(context.Context) error { _, err := fmt.Printf("%s\n", text); return err }, flow.HostIn(text)))
	fmt.Println(err)
	// Output:
	// hello
	// flow: command 0 (fetch): no reply
}
