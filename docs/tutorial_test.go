package docs_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example_tutorial() {
	dev := must(clmem.Open(clmem.Profile()))
	defer dev.Close()
	input := bytes.NewReader([]byte{10, 0, 20, 90, 255, 40, 30, 50})

	p := stage.New(dev)
	raw := stage.FromReader[uint8](p, input, 4)
	valid := stage.Filter(raw, "x != 0 && x != 255")
	volts := stage.Map[float32](valid, "x * gain", ops.Vars{"gain": 0.5})

	prog := must(flow.Build(dev, `kernel void median(global const float *in, global float *out) {
		size_t i = get_global_id(0);
		out[i] = clamp(in[i], fmin(in[i+1], in[i+2]), fmax(in[i+1], in[i+2]));
	}`))
	smooth := stage.Windows(volts, "median", stage.Window{Size: 3, Hop: 1, Out: 1},
		func(_ *stage.Chunk, n int, in, out clmem.View[float32]) flow.Command {
			return prog.Kernel("median").Each(n).With(in, out)
		})

	var results []float32
	stage.ToFunc(smooth, func(_ context.Context, _ *stage.Chunk, data []float32) error {
		results = append(results, data...) // data is only lent
		return nil
	})

	var trace flow.Trace
	must(p.Run(flow.WithTrace(context.Background(), &trace)))
	var timeline strings.Builder
	if err := trace.WriteSVG(&timeline); err != nil {
		log.Fatal(err)
	}
	fmt.Println(results, strings.Contains(timeline.String(), "median"))
	// Output: [10 20 20 20] true
}
