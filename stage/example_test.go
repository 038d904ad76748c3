package stage_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// open returns the default device and a program built for it. Closing the device frees both.
func open(source string) (*clmem.Device, *flow.Program) {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	prog, err := flow.Build(dev, source)
	if err != nil {
		log.Fatal(err)
	}
	return dev, prog
}

const upperSource = `
kernel void upper(global const uchar *in, global uchar *out) {
	size_t i = get_global_id(0);
	out[i] = in[i] >= 'a' && in[i] <= 'z' ? in[i] - 32 : in[i];
}`

// A Reader goes through a kernel to a Writer, eight bytes at a time.
func Example() {
	dev, prog := open(upperSource)
	defer dev.Close()
	ctx, input := context.Background(), strings.NewReader("reading, kernels and writing go\n")

	p := stage.New(dev)
	text := stage.FromReader[byte](p, input, 8)
	upper := stage.Apply(text, "upper", func(_ *stage.Chunk, in, out clmem.View[byte]) flow.Command {
		return prog.Kernel("upper").Each(in.Len()).With(in, flow.Out(out))
	})
	stage.ToWriter(upper, os.Stdout)
	stats, err := p.Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stats.Chunks, "chunks")
	// Output:
	// READING, KERNELS AND WRITING GO
	// 4 chunks
}

// A decimating FIR filter on complex samples. Overlap supplies the samples before each chunk, and
// Offset keeps the phase of the decimation, so the result does not depend on the chunk length.
func Example_decimatingFIR() {
	dev, prog := open(`
		kernel void fir(global const float2 *in, global float2 *out,
		                constant float *taps, int tapCount, int first, int factor) {
			int i = get_global_id(0);
			int newest = tapCount - 1 + first + i * factor;
			float2 sum = 0;
			for (int k = 0; k < tapCount; k++) sum += taps[k] * in[newest - k];
			out[i] = sum;
		}`)
	defer dev.Close()
	taps, err := clmem.From(dev, []float32{0.125, 0.375, 0.375, 0.125})
	if err != nil {
		log.Fatal(err)
	}
	samples := make(chan []complex64, 1)
	signal := make([]complex64, 16)
	for i := range signal {
		signal[i] = complex(float32(8*i), 8)
	}
	samples <- signal
	close(samples)

	const chunkLen, factor = 5, 3 // keep every third sample
	history := taps.Len() - 1
	p := stage.New(dev)
	in := stage.FromChan(p, samples, chunkLen, stage.Overlap(history))
	out := stage.NewStream[complex64](p, (chunkLen+factor-1)/factor)
	p.Step("fir", func(c *stage.Chunk) flow.Command {
		fresh := in.At(c).Len() - history
		first := int(factor-in.Offset(c)%factor) % factor // the first fresh sample to keep
		n := (fresh - first + factor - 1) / factor
		return prog.Kernel("fir").Each(n).With(in.At(c), out.Resize(c, n), taps, taps.Len(), first, factor)
	})
	stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, data []complex64) error {
		fmt.Println(in.Offset(c), data)
		return nil
	})
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0 [(0+1i) (12+8i)]
	// 5 [(36+8i) (60+8i)]
	// 10 [(84+8i)]
	// 15 [(108+8i)]
}

// Only the device knows how many values pass the filter. It also keeps a total across chunks.
func ExampleStream_Trim() {
	dev, prog := open(`
		kernel void keep(global const int *in, global int *kept, global uint *count, global int *total) {
			int value = in[get_global_id(0)];
			if (value < 100) return;
			kept[atomic_inc(count)] = value;
			atomic_add(total, value);
		}`)
	defer dev.Close()
	ctx := context.Background()
	readings := make(chan []int32, 1)
	readings <- []int32{7, 120, 9, 3, 4, 5, 300, 8, 1}
	close(readings)
	const chunkLen = 3

	total, err := clmem.New[int32](dev, 1)
	if err != nil {
		log.Fatal(err)
	}
	p := stage.New(dev)
	in := stage.FromChan(p, readings, chunkLen)
	kept, count := stage.NewStream[int32](p, chunkLen), stage.NewStream[uint32](p, 1)
	p.Step("keep", func(c *stage.Chunk) flow.Command {
		return prog.Kernel("keep").Each(in.At(c).Len()).With(in.At(c), kept.At(c), count.At(c), total)
	})
	kept.Trim(count)
	stage.ToFunc(kept, func(_ context.Context, _ *stage.Chunk, data []int32) error {
		fmt.Println(data)
		return nil
	})
	if _, err := p.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(flow.ReadAll(ctx, total))
	// Output:
	// [120]
	// []
	// [300]
	// [420] <nil>
}

// Whole lines of a live stream arrive on a channel, without waiting for a chunk to fill.
func ExampleToChan() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	ctx := context.Background()
	conn, remote := io.Pipe()
	defer conn.Close()
	go fmt.Fprint(remote, "first\nsecond\nthi") // and then the stream goes quiet

	p := stage.New(dev)
	lines := stage.FromReader[byte](p, conn, 1<<20, stage.Delimiter('\n'), stage.Linger(10*time.Millisecond))
	batches := stage.ToChan(lines)
	result := make(chan error)
	go func() {
		_, err := p.Run(ctx)
		result <- err
	}()
	for batch := range batches {
		fmt.Printf("%q\n", batch.Data)
		batch.Release()
		p.Stop() // what has been read still arrives
	}
	fmt.Println(<-result)
	// Output:
	// "first\nsecond\n"
	// "thi"
	// <nil>
}

type message struct{ body string }

func (m message) Ack() error { _, err := fmt.Println("acknowledged", m.body); return err }
func (m message) Nak() error { _, err := fmt.Println("refused", m.body); return err }

// A queue's message is acknowledged only when every sink has finished with it.
func ExamplePipeline_AfterSinks() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	queue := []message{{"one"}, {"two"}}

	p := stage.New(dev)
	var origin stage.Var[message]
	bodies := stage.FromFunc(p, 64, func(_ context.Context, c *stage.Chunk, dst []byte) (int, error) {
		if len(queue) == 0 {
			return 0, io.EOF
		}
		*origin.At(c), queue = queue[0], queue[1:]
		return copy(dst, origin.At(c).body), nil
	})
	stage.ToWriter(bodies, io.Discard)
	p.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
		if failure != nil {
			return origin.At(c).Nak()
		}
		return origin.At(c).Ack()
	})
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// acknowledged one
	// acknowledged two
}

// Two devices share the chunks. Each has its own program, and the output stays in order.
func ExampleAlso() {
	first, firstProg := open(upperSource)
	defer first.Close()
	second, secondProg := open(upperSource)
	defer second.Close()
	input := strings.NewReader("two devices, one ordered stream\n")

	programs := map[*clmem.Device]*flow.Program{first: firstProg, second: secondProg}
	p := stage.New(first, stage.Also(second))
	text := stage.FromReader[byte](p, input, 8)
	upper := stage.Apply(text, "upper", func(c *stage.Chunk, in, out clmem.View[byte]) flow.Command {
		return programs[c.Device()].Kernel("upper").Each(in.Len()).With(in, flow.Out(out))
	})
	stage.ToWriter(upper, os.Stdout)
	stats, err := p.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stats.Devices[0].Chunks, stats.Devices[1].Chunks)
	// Output:
	// TWO DEVICES, ONE ORDERED STREAM
	// 2 2
}
