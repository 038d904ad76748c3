package main

import (
	"strings"

	"github.com/clflow/clflow/clmem"
)

// experiments is what is compared with what, and the targets.
var experiments = []experiment{
	{
		name: "replay", rounds: 15,
		contenders: []contender{side("replay"), baseline("floor", "chains"), side("bare")},
		rows: []row{
			{"Replay, 1 chain", "µs/command", ours("replay1"), ref{"C", "chains1"}, atMost(1.25)},
			{"Replay, 8 chains", "µs/command", ours("replay8"), ref{"C", "chains8"}, atMost(1.25)},
			{"Plain Start, 1 chain", "µs/command", ours("start1"), ref{"C", "chains1"}, atMost(1.3)},
			{"Plain Start, 8 chains", "µs/command", ours("start8"), ref{"C", "chains8"}, atMost(1.3)},
			{"The calls of 1 chain from Go, without the engine", "µs/command", ours("bare1"), ref{"C", "chains1"}, target{}},
			{"Replay of 64 commands", "allocations", ours("allocs64"), ref{}, atMost(4)},
			{"Replay of 4,096 commands", "allocations", ours("allocs4096"), ref{}, atMost(4)},
		},
	},
	{
		name: "peers", rounds: 3,
		contenders: []contender{side("peers"), peer("PyOpenCL", "pyopencl"), peer("StarPU", "starpu")},
		rows: []row{
			{"Replay, 1 chain", "µs/command", ours("replay1"), ref{"PyOpenCL", "chains1"}, below(1)},
			{"Replay, 8 chains", "µs/command", ours("replay8"), ref{"PyOpenCL", "chains8"}, below(1)},
			{"Replay, 1 chain", "µs/command", ours("replay1"), ref{"StarPU", "chains1"}, below(1)},
			{"Replay, 8 chains", "µs/command", ours("replay8"), ref{"StarPU", "chains8"}, below(1)},
		},
	},
	{
		name: "latency", rounds: 15,
		contenders: []contender{side("latency"), baseline("floor", "latency")},
		rows: []row{
			{"One command, Start to `<-job.Done()`", "µs", ours("done"), ref{"C", "wait"}, atMost(1.5)},
			{"One command, Run", "µs", ours("run"), ref{"C", "wait"}, atMost(1.5)},
		},
	},
	{
		name: "stream", rounds: 5,
		contenders: []contender{side("stream"), baseline("stream")},
		rows: []row{
			{"1 GiB through `stage`", "GB/s", ours("whole"), ref{"C", "rate"}, atLeast(0.9)},
			{"The same, once the slots are allocated", "GB/s", ours("steady"), ref{"C", "rate"}, target{}},
		},
	},
	{
		name: "throttled", rounds: 3,
		contenders: []contender{side("throttled"), baseline("stream", "1")},
		rows: []row{
			// No stage is faster than its limit, so the rate is a lower bound on the share.
			{"Source and sink limited to 1 GB/s", "% of the limit", ours("share"), ref{}, atLeast(90)},
			{"The same", "GB/s", ours("whole"), ref{"C", "rate"}, target{}},
		},
	},
	ingestAgainstGrep,
	recordsAgainstDuckDB, groupsAgainstDuckDB, saving,
	{
		name: "sobel", rounds: 3,
		contenders: []contender{{name: clflow, measure: sobelOfPipeline}, {name: "ffmpeg", measure: sobelOfFFmpeg}},
		rows: []row{
			{"Sobel, 300 frames of 1080p, whole process", "frames/s", ours("fps"), ref{"ffmpeg", "fps"}, atLeast(4).on(isPoCL)},
		},
	},
	{
		name: "scaling", rounds: 5,
		contenders: []contender{side("scaling")},
		rows: []row{
			{"NewGraph and one run, 100,000 commands against 10,000", "ms", ours("ms100k"), ours("ms10k"), atMost(12)},
			{"The same", "MB allocated", ours("mb100k"), ours("mb10k"), atMost(12)},
		},
	},
	opsAgainstHandWritten,
	opsAgainstPeers,
	rowsAgainstReduce(),
	searchAgainstGo(),
	fftAgainstPeers(),
	{
		name: "duplex", rounds: 3, discrete: true,
		contenders: []contender{side("duplex"), baseline("duplex")},
		rows: []row{
			{"Upload and download at once, 64 MiB, pinned", "GB/s", ours("duplex"), ref{"C", "duplex"}, atLeast(0.9).on(isDiscrete)},
		},
	},
	{
		name: "waiting", rounds: 3, discrete: true,
		contenders: []contender{side("waiting")},
		rows: []row{
			{"Waiting for a long kernel", "% of a core", ours("cpu"), ref{}, below(10).on(isDiscrete)},
		},
	},
}

func isPoCL(d clmem.DeviceInfo) bool {
	return strings.Contains(d.Platform, "Portable Computing Language")
}

func isDiscrete(d clmem.DeviceInfo) bool { return !d.Unified }
