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
// FromReader and FromChan sources of one chunk length, with no Delimiter or CutBy, advance in step: they have equal
// lengths in every chunk but the last, however their data arrives. Without Linger, FromChan keeps each slice as a
// chunk, unless a Map or a Filter pairs the streams.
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
// Pass such data in a [NewStream]. The same goes for a program's variables, and for a Go slice that a later chunk has
// used first: keep one for each chunk in a [Var].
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
// On such a device ToChan, and a Reader or a Writer that may block, get ordinary memory that can outlive the device, at
// the cost of a copy on the host. Page-locked memory is outside the device's Budget.
//
// A run takes the depth times the sum of its streams' sizes in device memory, and frees it before Run returns. More
// than the device has is clmem.ErrBudget at once. A stream of [AnyLength], a Go stage's output and the streams made
// from them grow to fit instead. Such a buffer of over 1 MiB is freed with its chunk, if it is over four times the size
// of that chunk or the one before. Under a Budget, a chunk waits until the earlier ones have left room for it.
//
// # Ending
//
// A run ends when its sources do. [Pipeline.Stop] ends them early and lets what was read drain.
// Cancelling the context drops it. After an error, the earlier chunks still reach the sinks, and
// [OnError] can let the later ones go on too. With [OnReject], a bad record costs only itself.
// With a [Checkpoint], the next run goes on where one has ended, even by a kill.
//
// Stop delivers what a zipped source is ahead by. If a step could pair that with the others, Run reports it instead. A
// source's error after Stop only ends that source, so its input may be closed. The drain waits for a stalled sink:
// cancel the context to end that wait.
//
// Go cannot interrupt a call, so a run that is ending leaves a blocked one behind and ignores its result: a Read or a
// Write after 40 ms, and a fill function, an iterator, a Go stage, a ToFunc function or I/O on a regular file after 500
// ms. It always waits for other functions. The call's slice stays valid while it runs. If that is page-locked, the
// device's Close meanwhile returns an error that names it.
package stage
