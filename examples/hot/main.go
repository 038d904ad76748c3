// Hot picks out the high readings of a stream and converts them to Fahrenheit, on the best device, with no kernel.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

type reading struct {
	Sensor  uint32
	Celsius float32
}

func main() {
	dev := must(clmem.Open())
	defer dev.Close()
	readings := make(chan []reading, 1)
	readings <- []reading{{1, 20}, {2, 85}, {3, 61}, {4, 100}}
	close(readings)

	p := stage.New(dev)
	hot := stage.Filter(stage.FromChan(p, readings, 1<<16), "x.Celsius > limit", ops.Vars{"limit": 80})
	stage.ToFunc(stage.Map[float32](hot, "x.Celsius*9/5 + 32"), func(_ context.Context, _ *stage.Chunk, fahrenheit []float32) error {
		_, err := fmt.Printf("%.0f\n", fahrenheit) // [185 212]
		return err
	})
	must(p.Run(context.Background()))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
