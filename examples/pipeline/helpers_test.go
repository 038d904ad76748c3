package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

type result struct {
	stdout []byte
	stderr string
	err    error
}

var smallDemo = clip{width: 24, height: 10, frames: 3}

// run runs the program in this process, with input piped to it.
func run(t *testing.T, input []byte, args ...string) result {
	t.Helper()
	return runWith(t, bytes.NewReader(input), args...)
}

func runWith(t *testing.T, stdin io.Reader, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	c := command{stdin: stdin, stdout: &stdout, stderr: &stderr, demoClip: smallDemo}
	err := c.run(cltest.Context(t), args)
	return result{stdout.Bytes(), stderr.String(), err}
}

// video returns the output of a run that must have succeeded.
func (r result) video(t *testing.T) []byte {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.stdout
}

// wantFailure checks that the run said nothing but one line, which has all the parts.
func (r result) wantFailure(t *testing.T, parts ...string) {
	t.Helper()
	if r.err == nil {
		t.Fatalf("the run succeeded; want an error with %q", parts)
	}
	if r.stderr != "" || strings.Contains(r.err.Error(), "\n") {
		t.Errorf("more than one line:\n%s%v", r.stderr, r.err)
	}
	clitest.WantParts(t, r.err.Error(), parts...)
}

func ffmpeg(t *testing.T, stdin []byte, args ...string) []byte {
	t.Helper()
	args = append(append([]string{"-v", "error"}, args...), "-strict", "-1", "-f", "yuv4mpegpipe", "-")
	cmd := exec.CommandContext(cltest.Context(t), "ffmpeg", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v (make test installs ffmpeg)", cmd, err)
	}
	return out
}

func openFile(t *testing.T, path string, flag int) *os.File {
	t.Helper()
	f, err := os.OpenFile(path, flag, 0)
	clitest.Check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// A video is a decoded stream, which the tests can filter for themselves.
type video struct {
	y4m.Header
	frames []frame
}

type frame struct {
	line    string
	samples []int
}

func newReader(t *testing.T, stream []byte) *y4m.Reader {
	t.Helper()
	r, err := y4m.NewReader(bytes.NewReader(stream))
	clitest.Check(t, err)
	return r
}

func decode(t *testing.T, stream []byte) video {
	t.Helper()
	r := newReader(t, stream)
	v := video{Header: r.Header}
	for data := make([]byte, v.FrameSize()); ; {
		line, err := r.ReadFrame(data)
		if errors.Is(err, io.EOF) {
			return v
		} else if err != nil {
			t.Fatal(err)
		}
		samples := make([]int, len(data)/v.SampleSize())
		for i := range samples {
			if v.Bits == 8 {
				samples[i] = int(data[i])
			} else {
				samples[i] = int(binary.LittleEndian.Uint16(data[2*i:]))
			}
		}
		v.frames = append(v.frames, frame{line, samples})
	}
}

func (v video) encode() []byte {
	stream := []byte(v.Line)
	for _, f := range v.frames {
		stream = append(stream, f.line...)
		for _, s := range f.samples {
			stream = append(stream, []byte{byte(s), byte(s >> 8)}[:v.SampleSize()]...)
		}
	}
	return stream
}

// noise returns a seeded video. Even frames use the whole range, where most edges are clamped, and
// odd ones a quarter of it, where few are.
func noise(t *testing.T, tags string, frames int) video {
	t.Helper()
	v := decode(t, []byte("YUV4MPEG2 "+tags+"\n"))
	random := rand.New(rand.NewPCG(1, uint64(v.FrameSize())))
	for n := range frames {
		samples := make([]int, v.FrameSize()/v.SampleSize())
		for i := range samples {
			samples[i] = random.IntN(1 << v.Bits >> (n % 2 * 2))
		}
		v.frames = append(v.frames, frame{fmt.Sprintf("FRAME Xn=%d\n", n), samples})
	}
	return v
}

// filtered is the definition of the filters, one sample at a time.
func (v video) filtered(names ...string) video {
	for _, name := range names {
		from := v.frames
		v.frames = nil
		for _, f := range from {
			var samples []int
			for _, p := range v.Planes {
				for i := range p.Width * p.Height {
					at := func(dx, dy int) int {
						x := mirror(i%p.Width+dx, p.Width)
						y := mirror(i/p.Width+dy, p.Height)
						return f.samples[p.Offset+y*p.Width+x]
					}
					samples = append(samples, filterSample(name, v.Bits, at))
				}
			}
			v.frames = append(v.frames, frame{f.line, samples})
		}
	}
	return v
}

func mirror(i, n int) int {
	if i == -1 {
		i = 1
	}
	if i == n {
		i = n - 1
	}
	return i
}

func filterSample(name string, bits int, at func(dx, dy int) int) int {
	row := func(dy int) int { return at(-1, dy) + 2*at(0, dy) + at(1, dy) }
	column := func(dx int) int { return at(dx, -1) + 2*at(dx, 0) + at(dx, 1) }
	if name == "blur" {
		return (row(-1) + 2*row(0) + row(1) + 8) >> 4
	}
	gx, gy := float64(column(1)-column(-1)), float64(row(1)-row(-1))
	return min(int(math.Sqrt(gx*gx+gy*gy)), 1<<bits-1)
}

// wantVideo checks the header lines exactly, and the samples to within tolerance.
func wantVideo(t *testing.T, stream []byte, want video, tolerance int) {
	t.Helper()
	got := decode(t, stream)
	if got.Line != want.Line || len(got.frames) != len(want.frames) {
		t.Fatalf("%d frames of %q; want %d of %q", len(got.frames), got.Line, len(want.frames), want.Line)
	}
	for n, f := range got.frames {
		if f.line != want.frames[n].line {
			t.Fatalf("frame %d has the header %q; want %q", n, f.line, want.frames[n].line)
		}
		for i, s := range f.samples {
			if w := want.frames[n].samples[i]; max(s-w, w-s) > tolerance {
				t.Fatalf("frame %d, sample %d = %d; want %d", n, i, s, w)
			}
		}
	}
}
