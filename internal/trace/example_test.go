package trace_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// Users reach this package through flow.Trace.
func Example() {
	dev, err := clmem.Open(clmem.Profile())
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x, err := clmem.New[float32](dev, 1024, clmem.Name("x"))
	if err != nil {
		log.Fatal(err)
	}
	samples, page := make([]float32, x.Len()), io.Discard

	var trace flow.Trace
	ctx := flow.WithTrace(context.Background(), &trace)

	end := flow.BeginSpan(ctx, "decoder", "decode")
	for i := range samples {
		samples[i] = float32(i)
	}
	end()
	if err := flow.Run(ctx, flow.Write(x, samples), flow.Read(samples, x)); err != nil {
		log.Fatal(err)
	}

	for _, span := range trace.Spans() {
		fmt.Printf("%s: %d bytes, waits for %d\n", span.Name, span.Bytes, len(span.WaitsFor))
	}
	if err := trace.WriteSVG(page); err != nil {
		log.Fatal(err)
	}
	// Output:
	// decode: 0 bytes, waits for 0
	// write x: 4096 bytes, waits for 0
	// read x: 4096 bytes, waits for 1
}
