// Axpy is the smallest whole program: two uploads, a kernel and a download, with no wait list in sight.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func main() {
	dev := must(clmem.Open())
	defer dev.Close()
	x, y, out := must(clmem.New[float32](dev, 4)), must(clmem.New[float32](dev, 4)), make([]float32, 4)
	prog := must(flow.Build(dev, `kernel void axpy(float a, global const float *x, global float *y) {
		y[get_global_id(0)] += a * x[get_global_id(0)];
	}`))
	job := must(flow.Start(context.Background(),
		flow.Write(x, []float32{1, 2, 3, 4}),
		flow.Fill(y, 1),
		prog.Kernel("axpy").Each(4).With(2.5, x, y), // waits for both: it reads x, and writes y
		flow.Read(out, y)))
	<-job.Done()
	fmt.Println(must(out, job.Err())) // [3.5 6 8.5 11]
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
