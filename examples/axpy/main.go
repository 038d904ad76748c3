// Axpy is the smallest whole program: two uploads, a kernel and a download, with no wait list in sight.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

const source = `
kernel void axpy(float a, global const float *x, global float *y) {
	size_t i = get_global_id(0);
	y[i] += a * x[i];
}`

func main() {
	dev := must(clmem.Open())
	defer dev.Close()

	prog := must(flow.Build(dev, source))
	x := must(clmem.New[float32](dev, 4))
	y := must(clmem.New[float32](dev, 4))
	out := make([]float32, 4)

	job := must(flow.Start(context.Background(),
		flow.Write(x, []float32{1, 2, 3, 4}),
		flow.Fill(y, 1),
		prog.Kernel("axpy").Each(4).With(2.5, x, y), // waits for both: it reads x, and writes y
		flow.Read(out, y),
	))
	<-job.Done()
	if err := job.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out) // [3.5 6 8.5 11]
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
