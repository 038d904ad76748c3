// Package stage streams data through OpenCL devices in chunks, so that reading, transfers, kernels
// and writing all overlap, in bounded memory.
//
// A [Pipeline] has sources, steps and sinks, joined by typed streams:
//
//	p := stage.New(dev)
//	in := stage.FromReader[reading](p, conn, 1<<16, stage.Linger(time.Second))
//	hot := stage.Filter(in, "x.Celsius > limit", ops.Vars{"limit": 80})
//	stage.ToWriter(stage.Map[float32](hot, "x.Celsius*1.8 + 32"), os.Stdout)
//	stats, err := p.Run(ctx)
//
// The output is that of taking the chunks through all steps one at a time.
//
// # Sources
//
// [FromReader], [FromChan] and [FromFunc] cut their input into chunks. [Delimiter] keeps records
// whole, [CutBy] keeps groups apart, and [Linger] bounds the latency of a quiet stream. [FromEach] makes
// a chunk of each item, and [Serve] one of concurrent calls. [FromListener] reads many connections, each a
// partition. [AddSource] adds a source of your own.
//
// Several sources are zipped: chunk n holds the nth piece of each, and it is an error if one has more pieces than
// another. [Merge] lets each go at its own rate.
//
// # Steps
//
// [Map] and [Filter] need no kernel. Other steps are functions that return the [flow.Command] for one chunk:
// [Apply] for an output as long as its input, [Windows] for one that needs a history, and [Emit] for a result
// at the end of each group. For other shapes use [NewStream] and [Pipeline.Step], with [Stream.Resize] if the
// host knows the length and [Stream.Trim] if only the device does. Chunks are started in order, so state that
// lasts from one to the next can be an ordinary buffer. A [Var] carries a host value along with each chunk.
// An [Operator] says what it reads and writes, and leaves its [State] to the run.
//
// # Records
//
// Elements may hold strings, booleans, times and sql.Nulls: see [Stream]. Code can compare and search
// strings, and look keys up in a [Dict]. Package records parses them from CSV and JSON, and package files reads the text.
//
// # Go stages and phases
//
// [Host] and [Visit] run Go code between device steps, on several chunks at once with [Workers].
//
// A new phase begins after a Go stage, and at a step that may need a length which only the device knows, as after
// a Filter. One phase of a chunk is one [flow.Start], and its step functions are called when the chunk's earlier
// phases have finished. Phases of different chunks overlap, so memory, other than a stream's, that one phase
// writes and another uses is [clmem.ErrInvalid], unless only one chunk can be in flight. A Temp in two phases always is.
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
// Cancelling the context drops it. After an error, the earlier chunks still reach the sinks, and
// [OnError] can let the later ones go on too. With [OnReject], a bad record costs only itself.
// With a [Checkpoint], the next run goes on where one has ended, even by a kill.
package stage
