// Package stage streams data through OpenCL devices in chunks, so that reading, transfers, kernels
// and writing all overlap, in bounded memory.
//
// A [Pipeline] has sources, steps and sinks, joined by typed streams:
//
//	p := stage.New(dev)
//	in := stage.FromReader[float32](p, os.Stdin, 1<<20)
//	out := stage.Apply(in, "scale", func(_ *stage.Chunk, in, out clmem.View[float32]) flow.Command {
//		return scale.Over(in.Len()).With(in, out)
//	})
//	stage.ToWriter(out, os.Stdout)
//	stats, err := p.Run(ctx)
//
// # Sources
//
// [FromReader], [FromChan] and [FromFunc] cut their input into chunks. [Delimiter] keeps records
// whole, [Overlap] gives a filter the samples before a chunk, and [Linger] bounds the latency of a
// quiet stream. Several sources are zipped: chunk n holds the nth piece of each, and it is an error
// if one has more pieces than another.
//
// # Steps
//
// A step is a function that returns the [flow.Command] for one chunk. [Apply] adds one whose output
// is as long as its input. For other shapes use [NewStream] and [Pipeline.Step], with
// [Stream.Resize] if the host knows the length and [Stream.Trim] if only the device does. Chunks are
// started in order, so state that lasts from one to the next is an ordinary buffer. A [Var] carries
// a host value along with each chunk.
//
// # Sinks
//
// [ToWriter], [ToFunc] and [ToChan] each get every chunk of a stream once, in order. The slowest
// sink holds back the sources, because only [Depth] chunks are in flight. [Pipeline.AfterSinks] says
// when all the sinks have finished a chunk.
//
// # Memory
//
// The slices that sources fill and sinks read are lent, and are reused for later chunks. Where the
// device shares memory with the host, they are the kernels' own buffers and nothing is copied.
// Elsewhere they are staging memory, which is page-locked where possible.
//
// # Ending
//
// A run ends when its sources do. [Pipeline.Stop] ends them early and lets what was read drain.
// Cancelling the context drops it. After an error, the earlier chunks still reach the sinks.
package stage
