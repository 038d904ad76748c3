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
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer dev.Close()

	batches := make(chan []reading, 1)
	batches <- []reading{{1, 20}, {2, 85}, {3, 61}, {4, 100}}
	close(batches)

	p := stage.New(dev)
	readings := stage.FromChan(p, batches, 1<<16)
	hot := stage.Filter(readings, "x.Celsius > limit", ops.Vars{"limit": 80})
	fahrenheit := stage.Map[float32](hot, "x.Celsius*9/5 + 32")
	stage.ToFunc(fahrenheit, func(_ context.Context, _ *stage.Chunk, values []float32) error {
		_, err := fmt.Printf("%.0f\n", values) // [185 212]
		return err
	})
	_, err = p.Run(ctx)
	return err
}
