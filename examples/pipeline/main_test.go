package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"image/png"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestHeadersPassThroughTheDefaultFilters(t *testing.T) {
	clip := noise(t, "H5 W7  F30000:1001 Im A0:0 XCOLORRANGE=FULL Xnote=\xff", 3)
	clip.frames[0].line, clip.frames[1].line = "FRAME\n", "FRAME Itpp\n"
	r := run(t, clip.encode(), "-depth", "1", "-")
	wantVideo(t, r.video(t), clip.filtered("blur", "sobel"), 0)
	device := cltest.Open(t).Info().Name
	clitest.WantParts(t, r.stderr, "3 frames of 7x5 420jpeg through blur,sobel", "frames/s", device, "source", "sink")
	if strings.Contains(r.stderr, "\r") {
		t.Errorf("progress was written to what is no terminal: %q", r.stderr)
	}
}

func TestVideoWithNoFramesIsItsHeader(t *testing.T) {
	t.Chdir(t.TempDir())
	clip := noise(t, "W16384 H16384", 0)
	r := run(t, clip.encode(), "-png", "a.png")
	wantVideo(t, r.video(t), clip, 0)
	clitest.WantParts(t, r.stderr, "0 frames", "picture: none")
}

func TestEachFlagWritesItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	clip := noise(t, "W6 H4 Cmono", 5)
	clitest.WriteFile(t, "in.y4m", clip.encode())
	clitest.WriteFile(t, "out.y4m", make([]byte, 1000))
	args := []string{"-filter", "sobel, Blur", "in.y4m", "-o", "out.y4m", "-png", "a.png", "-dot", "a.dot", "-trace", "a.json"}
	stdout := run(t, nil, args...).video(t)
	if len(stdout) > 0 {
		t.Errorf("%d bytes on standard output as well", len(stdout))
	}
	want := clip.filtered("sobel", "blur")
	wantVideo(t, clitest.ReadFile(t, "out.y4m"), want, 0)
	clitest.WantParts(t, string(clitest.ReadFile(t, "a.dot")), "digraph", "after sobel", "after blur")
	trace := clitest.ReadFile(t, "a.json")
	clitest.WantParts(t, string(trace), "sobel", "blur")
	if !json.Valid(trace) {
		t.Errorf("the trace is not JSON: %.200s", trace)
	}

	img := readPNG(t, "a.png", 12, 4)
	for i := range 6 * 4 {
		for side, v := range []video{clip, want} {
			x, y := side*6+i%6, i/6
			got := color.GrayModel.Convert(img.At(x, y))
			want := color.Gray{Y: uint8(v.frames[3].samples[i])}
			if got != want {
				t.Fatalf("pixel %d,%d = %v; want %v, from the fourth frame", x, y, got, want)
			}
		}
	}
}

func TestPictureHasTheVideosColours(t *testing.T) {
	t.Chdir(t.TempDir())
	orange := ffmpeg(t, nil, "-f", "lavfi", "-i", "color=0xff8020:size=4x4", "-frames:v", "1", "-pix_fmt", "yuv420p10le")
	run(t, orange, "-filter", "blur", "-png", "a.png").video(t)
	img := readPNG(t, "a.png", 8, 4)
	for x := range 8 {
		r, g, b, _ := img.At(x, 3).RGBA()
		if r>>8 < 0xfc || g>>8 < 0x7d || g>>8 > 0x83 || b>>8 < 0x1d || b>>8 > 0x23 {
			t.Errorf("pixel %d = %v; want about ff8020", x, img.At(x, 3))
		}
	}
}

func readPNG(t *testing.T, path string, width, height int) image.Image {
	t.Helper()
	img, err := png.Decode(bytes.NewReader(clitest.ReadFile(t, path)))
	clitest.Check(t, err)
	if want := image.Rect(0, 0, width, height); img.Bounds() != want {
		t.Fatalf("the picture is %v; want %v", img.Bounds(), want)
	}
	return img
}

func TestDemoRunsWhenNothingIsPiped(t *testing.T) {
	t.Chdir(t.TempDir())
	if stdout := runWith(t, openFile(t, os.DevNull, os.O_RDONLY), "-trace", "a.svg").video(t); len(stdout) > 0 {
		t.Errorf("the demo wrote %d bytes to standard output", len(stdout))
	}
	readPNG(t, "pipeline.png", 2*smallDemo.width, smallDemo.height)
	clitest.WantParts(t, string(clitest.ReadFile(t, "a.svg")), "<svg")
}

func TestDemoFiltersItsOwnClip(t *testing.T) {
	t.Chdir(t.TempDir())
	clip, err := io.ReadAll(smallDemo.open())
	clitest.Check(t, err)
	wantVideo(t, run(t, []byte("not read"), "-demo", "-o", "-").video(t), decode(t, clip).filtered("blur", "sobel"), 0)
}

func TestListAndHelpReadNoVideo(t *testing.T) {
	clitest.WantParts(t, string(run(t, nil, "-list").video(t)), cltest.Open(t).Info().Name)
	clitest.WantParts(t, string(run(t, nil, "-h").video(t)), "Usage", "-filter LIST", "-device NAME")
}

func TestEarlyFailureNamesItsCauseAndLeavesTheOutputAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	good := string(noise(t, "W2 H2", 1).encode())
	clitest.WriteFile(t, "Bob's film.mp4", []byte("\x00\x00\x00\x20ftypisom"))
	for _, c := range []struct {
		input string
		args  []string
		want  string
	}{
		{"", nil, "standard input is empty"},
		{"\x1aE\xdf\xa3 matroska", nil, "ffmpeg -i FILE "},
		{"", []string{"Bob's film.mp4"}, `ffmpeg -i 'Bob'\''s film.mp4' -pix_fmt yuv420p -f yuv4mpegpipe -`},
		{"", []string{"missing.y4m"}, "missing.y4m"},
		{"", []string{"."}, ".: read"},
		{"YUV4MPEG2 W2 H2", nil, "cut off in the header"},
		{"YUV4MPEG2 W2\n", nil, "no height"},
		{"YUV4MPEG2 W16385 H2\nFRAME\n", nil, `width is "16385"`},
		{"YUV4MPEG2 W2 H2 Crgb\n", nil, `colour space "rgb"`},
		{"YUV4MPEG2 W2 H2 X" + strings.Repeat("x", 4096) + "\n", nil, "longer than 4096"},
		{good, []string{"-filter", "blur,emboss"}, `"emboss": want blur or sobel`},
		{good, []string{"-filter", ""}, `unknown filter ""`},
		{good, []string{"-depth", "0"}, "from 1 to"},
		{good, []string{"-device", "abacus"}, "abacus"},
		{good, []string{"-colour"}, "-colour"},
		{good, []string{"a.y4m", "b.y4m"}, "one input"},
		{good, []string{"-demo", "a.y4m"}, "-demo"},
		{good, []string{"-png", "out.y4m"}, "two outputs"},
		{good, []string{"-png", "nowhere/a.png"}, "nowhere"},
	} {
		t.Run(c.want, func(t *testing.T) {
			clitest.WriteFile(t, "out.y4m", []byte("precious"))
			run(t, []byte(c.input), append(c.args, "-o", "out.y4m")...).wantFailure(t, c.want)
			if got := clitest.ReadFile(t, "out.y4m"); string(got) != "precious" {
				t.Errorf("the output is now %q", got)
			}
		})
	}
}

func TestNoOutputOverwritesTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	clip := noise(t, "W2 H2", 1).encode()
	clitest.WriteFile(t, "in.y4m", clip)
	for _, flag := range []string{"-o", "-png", "-dot", "-trace"} {
		run(t, nil, flag, "./in.y4m", "in.y4m").wantFailure(t, "is the input")
		runWith(t, openFile(t, "in.y4m", os.O_RDONLY), flag, "in.y4m").wantFailure(t, "is the input")
	}
	c := command{stdout: openFile(t, "in.y4m", os.O_WRONLY|os.O_APPEND)}
	result{err: c.run(cltest.Context(t), []string{"in.y4m"})}.wantFailure(t, "is the input")
	if !bytes.Equal(clitest.ReadFile(t, "in.y4m"), clip) {
		t.Error("the input has changed")
	}
}

func TestBrokenVideoKeepsItsWholeFrames(t *testing.T) {
	clip := noise(t, "W4 H2 Cmono", 7)
	for tail, want := range map[string]string{
		"FRAME\nabc": "standard input: frame 8: cut off after 3 of 8 bytes; wrote 7 whole frames",
		"rubbish":    "standard input: frame 8: no FRAME line",
	} {
		r := run(t, append(clip.encode(), tail...))
		r.wantFailure(t, want)
		wantVideo(t, r.stdout, clip.filtered("blur", "sobel"), 0)
	}
}

// A writerFunc is an io.Writer.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFailedWriteFailsTheRun(t *testing.T) {
	full, room := errors.New("the disk is full"), 60
	c := command{stdin: bytes.NewReader(noise(t, "W4 H2", 9).encode()), stderr: t.Output()}
	c.stdout = writerFunc(func(p []byte) (int, error) {
		room -= len(p)
		if room < 0 {
			return 0, full
		}
		return len(p), nil
	})
	if err := c.run(cltest.Context(t), nil); !errors.Is(err, full) {
		t.Errorf("run: %v; want %v", err, full)
	}
}

// runProgram runs the program as a process of its own.
func runProgram(t *testing.T, input []byte) (stdout []byte, stderr string, status int) {
	t.Helper()
	cmd, messages := clitest.Program(t)
	cmd.Stdin = bytes.NewReader(input)
	stdout, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return stdout, messages.String(), cmd.ProcessState.ExitCode()
}

// The clip is longer than the header's buffer, so most of it is still in the pipe when the driver starts.
func TestProgramFiltersAPipe(t *testing.T) {
	clip := noise(t, "W64 H48", 3)
	stdout, stderr, status := runProgram(t, clip.encode())
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	wantVideo(t, stdout, clip.filtered("blur", "sobel"), 0)
}

func TestProgramFailsWithOneLineAndStatusOne(t *testing.T) {
	stdout, stderr, status := runProgram(t, []byte("GIF89a and so on"))
	if status != 1 || len(stdout) > 0 || !strings.HasPrefix(stderr, "pipeline: ") || strings.Count(stderr, "\n") != 1 {
		t.Errorf("exit status %d, with the output %q and the message %q", status, stdout, stderr)
	}
}
