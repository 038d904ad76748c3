package stage_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func checked[T any](value T, err error) T {
	check(err)
	return value
}

// raw returns a Reader of the values' bytes.
func raw[T any](values ...T) io.Reader {
	return bytes.NewReader(checked(binary.Append(nil, binary.NativeEndian, values)))
}

// printAll prints each element of a stream on a line.
func printAll[T any](s *stage.Stream[T]) {
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, data []T) error {
		for _, v := range data {
			fmt.Println(v)
		}
		return nil
	})
}

type reading struct {
	Time    int64
	Sensor  uint32
	Celsius float32
}

// The Filter and the Map are one pass over the readings.
func ExampleFilter() {
	dev := checked(clmem.Open())
	defer dev.Close()
	ctx, conn := context.Background(), raw(reading{1, 7, 20}, reading{2, 7, 100}, reading{3, 8, 85})
	var out bytes.Buffer

	p := stage.New(dev)
	in := stage.FromReader[reading](p, conn, 1<<16, stage.Linger(time.Second))
	hot := stage.Filter(in, "x.Celsius > limit", ops.Vars{"limit": 80})
	stage.ToWriter(stage.Map[float32](hot, "x.Celsius*1.8 + 32"), &out)
	stats, err := p.Run(ctx)

	var fahrenheit [2]float32
	check(binary.Read(&out, binary.NativeEndian, &fahrenheit))
	fmt.Printf("%.0f from %d bytes, %v\n", fahrenheit, stats.BytesIn, err)
	// Output: [212 185] from 48 bytes, <nil>
}

// A moving sum of four samples, at every second one. The chunks have three, and that changes nothing.
func ExampleWindows() {
	dev, prog := open(`
		kernel void sum(global const float *in, global float *out, int size, int hop) {
			size_t j = get_global_id(0);
			float sum = 0;
			for (int k = 0; k < size; k++) sum += in[j*hop + k];
			out[j] = sum;
		}`)
	defer dev.Close()
	p := stage.New(dev)
	samples := stage.FromReader[float32](p, raw[float32](1, 2, 3, 4, 5, 6, 7), 3)

	w := stage.Window{Size: 4, Hop: 2, Out: 1, Pad: true}
	sums := stage.Windows(samples, "sum", w, func(_ *stage.Chunk, n int, in, out clmem.View[float32]) flow.Command {
		return prog.Kernel("sum").Each(n).With(in, out, w.Size, w.Hop)
	})

	printAll(sums)
	checked(p.Run(context.Background()))
	// Output:
	// 10
	// 18
	// 18
	// 7
}

// The number of readings of each sensor, minute by minute.
func ExampleEmit() {
	dev := checked(clmem.Open())
	defer dev.Close()
	const sensors = 3
	conn := raw(reading{Time: 5}, reading{Time: 50, Sensor: 2}, reading{Time: 130, Sensor: 1}, reading{Time: 125, Sensor: 1})
	counts := checked(clmem.New[uint32](dev, sensors))
	p := stage.New(dev)

	in := stage.FromReader[reading](p, conn, 1<<16, stage.CutBy(func(r reading) int64 { return r.Time / 60 }))
	p.Step("count", func(c *stage.Chunk) flow.Command {
		return ops.GroupBy(counts, ops.Of(in.At(c)), "x.Sensor", "1", ops.Sum[uint32]())
	})
	minutes := stage.Emit(p, "minute", sensors, func(_ *stage.Chunk, out clmem.View[uint32]) flow.Command {
		return flow.Group("", flow.Copy(out, counts), flow.Fill(counts, 0))
	})
	stage.ToFunc(minutes, func(_ context.Context, c *stage.Chunk, counts []uint32) error {
		if c.EndsGroup() {
			fmt.Println("minute", c.Key(), counts)
		}
		return nil
	})

	checked(p.Run(context.Background()))
	// Output:
	// minute 0 [1 0 1]
	// minute 2 [0 2 0]
}

// Lines are parsed by several workers, squared on the device, and formatted in Go. A bad one is skipped.
func ExampleFromEach() {
	dev := checked(clmem.Open())
	defer dev.Close()
	lines := slices.Values([]string{"1 2 3", "4 five", "6"})

	p := stage.New(dev, stage.OnError(func(c *stage.Chunk, err error) error {
		fmt.Println("skipped line", c.Seq()+1)
		return nil
	}))
	numbers := stage.FromEach(p, lines, func(_ context.Context, _ *stage.Chunk, line string, dst []int32) ([]int32, error) {
		for field := range strings.FieldsSeq(line) {
			n, err := strconv.ParseInt(field, 10, 32)
			if err != nil {
				return nil, err
			}
			dst = append(dst, int32(n))
		}
		return dst, nil
	}, stage.Workers(4))
	squares := stage.Map[int32](numbers, "x * x")
	text := stage.Host(squares, "format", func(_ context.Context, _ *stage.Chunk, in []int32, dst []byte) ([]byte, error) {
		return fmt.Appendln(dst, in), nil
	})
	stage.ToWriter(text, os.Stdout)

	checked(p.Run(context.Background()))
	// Output:
	// [1 4 9]
	// skipped line 2
	// [36]
}

// Concurrent calls of square share their launches.
func ExampleServe() {
	dev := checked(clmem.Open())
	defer dev.Close()
	ctx := context.Background()
	p := stage.New(dev)

	square := stage.Serve(p, 256, time.Millisecond, func(queries *stage.Stream[int32]) *stage.Stream[int32] {
		return stage.Map[int32](queries, "x * x")
	})
	go func() {
		defer p.Stop()
		fmt.Println(square(ctx, 12))
	}()
	_, err := p.Run(ctx)

	check(err)
	// Output: 144 <nil>
}

// A table is replaced while the pipeline runs. Each chunk sees all of the old one, or all of the new.
func Example_swappingATable() {
	dev := checked(clmem.Open())
	defer dev.Close()
	ctx, codes := context.Background(), make(chan []int32)
	p := stage.New(dev)

	prices := checked(clmem.From(dev, []int32{10, 20}))
	priced := stage.Map[int32](stage.FromChan(p, codes, 1024), "price(x)", ops.Vars{"price": ops.Table(prices)})
	update := func(latest []int32) error { return flow.Run(ctx, flow.Write(prices, latest)) }

	batches := stage.ToChan(priced)
	go func() {
		defer close(codes)
		for range 2 {
			codes <- []int32{0, 1}
			batch := <-batches
			fmt.Println(batch.Data)
			batch.Release()
			check(update([]int32{11, 22}))
		}
	}()
	checked(p.Run(ctx))
	// Output:
	// [10 20]
	// [11 22]
}

// A source that cannot wait drops what finds no room, and counts it.
func Example_aSourceThatCannotWait() {
	dev := checked(clmem.Open())
	defer dev.Close()
	p, lost := stage.New(dev), 0

	backlog := make(chan []int32, 2)
	onSamples := func(samples []int32) { // the driver's callback
		select {
		case backlog <- slices.Clone(samples):
		default:
			lost += len(samples)
		}
	}
	in := stage.FromChan(p, backlog, 1<<16, stage.Linger(10*time.Millisecond))

	printAll(in)
	for i := range int32(3) { // a burst, before the pipeline runs
		onSamples([]int32{i})
	}
	close(backlog)
	checked(p.Run(context.Background()))
	fmt.Println(lost, "lost")
	// Output:
	// 0
	// 1
	// 1 lost
}

// The drawing is for Graphviz: dot -Tsvg.
func ExamplePipeline_WriteDOT() {
	dev := checked(clmem.Open())
	defer dev.Close()
	p := stage.New(dev)
	stage.ToWriter(stage.Map[float32](stage.FromReader[int16](p, os.Stdin, 1<<16), "x / 32768.0"), os.Stdout)
	check(p.WriteDOT(os.Stdout))
	// Output:
	// digraph pipeline {
	// 	rankdir=LR;
	// 	n0 [label="source", shape=invhouse];
	// 	n1 [label="Map(x / 32768.0)", shape=box];
	// 	n0 -> n1 [label="source\nint16"];
	// 	n2 [label="sink", shape=house];
	// 	n1 -> n2 [label="Map(x / 32768.0)\nfloat32"];
	// }
}
