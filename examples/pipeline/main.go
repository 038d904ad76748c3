// Pipeline filters a video on an OpenCL device, frame by frame, while it streams.
//
//	ffmpeg -i movie.mp4 -f yuv4mpegpipe - | pipeline -filter blur,sobel | ffplay -
//
// Reading, filtering and writing overlap, memory does not grow with the video's length, and where
// the device shares memory with the host no frame is ever copied. Start reading at stream.go, which
// holds the whole dataflow.
//
// With no file it reads standard input if that is a pipe or a file, and otherwise runs the demo. Video never goes to a
// terminal. -png shows the last of frames 1, 2, 4, 8 and so on, since many videos open on black. After sobel it shows
// the luma plane alone: the edges of the chroma planes are not a colour, which is why a player shows that video in
// green.
//
// # Filters
//
// Every plane is filtered on its own. At the borders, index -1 reads index 1 and index n reads n-1. blur is the sum
// with weights 1 2 1 / 2 4 2 / 1 2 1, plus 8, shifted right by 4. sobel is floor(sqrt(gx² + gy²)) of the 1-2-1 sums,
// clamped to the bit depth. Both are exact on every device. They equal ffmpeg's convolution and sobel byte for byte at
// 8 and 10 bits, and are within 1 of them deeper, where ffmpeg's floats round.
//
// # Formats
//
// The video is Y4M, of 1 to 16,384 samples a side: 420jpeg, 420mpeg2, 420paldv, 420, 411, 422, 444, 444alpha or mono,
// or 9 to 16 bits as in 420p10, 422p10, 444p10 and mono10. With no C tag it is what XYSCSS says, or else 420jpeg. Other
// tags pass through, and interlaced frames are filtered whole. ffmpeg 5.1 writes 4:2:0 and 4:2:2 of over 8 bits with
// short rows if the width is odd, and such a file is reported as broken.
//
// A bad header, one over 4 KiB, and an output that is the input or another output are refused before the output is
// created. After a cut-off or broken frame, every whole frame before it has been written. The exit status is then 1.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/stage"
)

const usage = `Usage: pipeline [flags] [FILE | -]

Filters a Y4M video on an OpenCL device:

  ffmpeg -i movie.mp4 -f yuv4mpegpipe - | pipeline -filter blur,sobel | ffplay -

With no FILE it reads standard input if that is a pipe or a file, and otherwise runs the demo.

`

// maxDepth is far more than helps, and keeps a slip of the finger from taking all memory.
const maxDepth = 256

// A command is one run of the program.
type command struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	demoClip       clip

	cli.Flags
	filter, output, png, dot string
	depth                    int // 0 leaves it to the stage package
	demo                     bool
}

func main() {
	// Nearly all of the heap is frames that stay, so do not let garbage grow to match them.
	debug.SetGCPercent(10)
	c := command{stdin: cli.Stdin(), stdout: os.Stdout, stderr: os.Stderr, demoClip: clip{width: 960, height: 540, frames: 240}}
	if err := c.run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pipeline:", err)
		os.Exit(1)
	}
}

func (c *command) run(ctx context.Context, args []string) error {
	files, done, err := c.Parse(c.flagSet(), args, usage, c.stdout)
	if done {
		return err
	}
	in, err := c.openInput(files)
	if err != nil {
		return err
	}
	defer in.Close()
	return c.filterVideo(c.Context(ctx), in)
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("pipeline", flag.ContinueOnError)
	flags.StringVar(&c.filter, "filter", "blur,sobel", "apply this `LIST` of filters in turn: blur and sobel, with commas")
	flags.StringVar(&c.output, "o", "", "write the video to `FILE`, not to standard output")
	flags.StringVar(&c.png, "png", "", "write a before-and-after picture to `FILE`")
	flags.StringVar(&c.dot, "dot", "", "write one frame's graph to `FILE`, for Graphviz")
	flags.BoolVar(&c.demo, "demo", false, "filter a generated clip, and write "+demoPicture)
	flags.Func("depth", "keep `N` frames in flight on each device, not as many as suit it", c.setDepth)
	return flags
}

func (c *command) setDepth(text string) error {
	depth, err := strconv.Atoi(text)
	if err != nil || depth < 1 || depth > maxDepth {
		return fmt.Errorf("want a number from 1 to %d", maxDepth)
	}
	c.depth = depth
	return nil
}

func (c *command) filterVideo(ctx context.Context, in *input) error {
	names, err := parseFilters(c.filter)
	if err != nil {
		return err
	}
	if err := c.checkOutputs(in); err != nil {
		return err
	}
	video, err := y4m.NewReader(in)
	if err != nil {
		return in.explain(err)
	}

	devs, err := c.Open()
	if err != nil {
		return err
	}
	defer devs.Close()
	filters, err := buildFilters(devs, video.Header, names)
	if err != nil {
		return err
	}
	if c.dot != "" {
		if err := writeGraph(c.dot, devs[0], video.Header, filters); err != nil {
			return err
		}
	}
	err = c.stream(ctx, devs, video, filters)
	return in.explainFrame(err)
}

// stream creates the output, and runs the video through the filters. It comes last, so that an early
// failure leaves an older output alone.
func (c *command) stream(ctx context.Context, devs cli.Devices, video *y4m.Reader, f filters) error {
	out, err := c.createOutput(video.Header)
	if err != nil {
		return err
	}
	console := cli.NewConsole("pipeline", c.stdout, c.stderr)
	p := c.newPipeline(devs, func(s stage.Stats) { console.Progress(progress(s)) })
	before, after := connect(p, video, f, out)
	picture := picture{path: c.png, header: video.Header, filters: f.names}
	picture.watch(before, after)

	stats, interrupted, err := runUntilInterrupted(ctx, p)
	console.Progress("")
	closeErr := out.Close()
	pictureErr := picture.write()
	traceErr := c.WriteTrace()
	if err := cmp.Or(err, closeErr, pictureErr, traceErr); err != nil {
		return err
	}
	if interrupted {
		// A read may still be waiting for its frame, and Close would report that memory as in use.
		fmt.Fprintln(c.stderr, "interrupted; finished the frames already read")
	} else if err := devs.Close(); err != nil {
		return err
	}
	report := report{w: c.stderr, header: video.Header, filters: f.names}
	report.summary(stats, c.png)
	return nil
}
