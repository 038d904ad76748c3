package y4m_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
)

const tiny = "YUV4MPEG2 W2 H2 Cmono\n" // four bytes a frame

// readAll returns what the reader delivered, laid end to end, and the error that was not io.EOF.
func readAll(in io.Reader) (string, error) {
	r, err := y4m.NewReader(in)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	out.WriteString(r.Header.Line)
	samples := make([]byte, r.BufferSize())
	for {
		line, err := r.ReadFrame(samples)
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		}
		if err != nil {
			return out.String(), err
		}
		out.WriteString(line)
		out.Write(samples)
	}
}

func TestHeaderDecidesTheFrameSize(t *testing.T) {
	for _, c := range []struct {
		tags       string
		bits, size int
	}{
		{"", 8, 59},
		{"C420", 8, 59},
		{"C420jpeg", 8, 59},
		{"C420mpeg2", 8, 59},
		{"C420paldv", 8, 59},
		{"C411", 8, 55},
		{"C422", 8, 75},
		{"C444", 8, 105},
		{"C444alpha", 8, 140},
		{"Cmono", 8, 35},
		{"Cmono9", 9, 70},
		{"Cmono16", 16, 70},
		{"C420p10", 10, 118},
		{"C422p12", 12, 150},
		{"C444p14", 14, 210},
		{"XYSCSS=422", 8, 75},
		{"C444alpha XYSCSS=444", 8, 140},
		{"F30000:1001  Im A0:0 XWIDTH=3 XCOLORRANGE=FULL Znew ", 8, 59},
	} {
		r, err := y4m.NewReader(strings.NewReader("YUV4MPEG2 H5 W7 " + c.tags + "\n"))
		if err != nil {
			t.Errorf("%q: %v", c.tags, err)
		} else if h := r.Header; h.Bits != c.bits || h.FrameSize() != c.size {
			t.Errorf("%q: %d bits and %d bytes, want %d and %d", c.tags, h.Bits, h.FrameSize(), c.bits, c.size)
		}
	}
}

func TestChromaPlanesRoundUp(t *testing.T) {
	r, err := y4m.NewReader(strings.NewReader("YUV4MPEG2 W7 H5 C420p10\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := []y4m.Plane{
		{Width: 7, Height: 5},
		{Width: 4, Height: 3, Offset: 35},
		{Width: 4, Height: 3, Offset: 47},
	}
	if !slices.Equal(r.Header.Planes, want) {
		t.Errorf("planes = %v, want %v", r.Header.Planes, want)
	}
}

func TestStreamThatEndsAtOnceNeedsLittleRoom(t *testing.T) {
	for rest, want := range map[int]int{0: y4m.MaxLine, 100: y4m.MaxLine, y4m.MaxLine: 1000 * 1000} {
		r, err := y4m.NewReader(strings.NewReader("YUV4MPEG2 W1000 H1000 Cmono\n" + strings.Repeat("x", rest)))
		if err != nil {
			t.Fatal(err)
		}
		if got := r.BufferSize(); got != want {
			t.Errorf("with %d bytes to come, BufferSize = %d; want %d", rest, got, want)
		}
	}
}

func TestLinesAndSamplesComeBackUnchanged(t *testing.T) {
	longest := "FRAME X" + strings.Repeat("x", y4m.MaxLine-8) + "\n"
	for _, stream := range []string{
		tiny,
		tiny + "FRAME\n\n\n\nxFRAME Itpp Xa=\xff \nFRAM",
		tiny + longest + "abcd",
	} {
		got, err := readAll(iotest.OneByteReader(strings.NewReader(stream)))
		if got != stream || err != nil {
			t.Errorf("read %.60q, %v; want %.60q", got, err, stream)
		}
	}
}

var badStreams = []struct{ whole, rest, want string }{
	{"", "", "empty"},
	{"", "RIFF\x00\x00\x00\x00AVI LIST", "not a Y4M video"},
	{"", "YUV4MPEG22 W2 H2\n", "not a Y4M video"},
	{"", "YUV4", "cut off in the header"},
	{"", "YUV4MPEG2 W2 H2", "cut off in the header"},
	{"", "YUV4MPEG2\n", "no width"},
	{"", "YUV4MPEG2 W2\n", "no height"},
	{"", "YUV4MPEG2 W H2\n", `width is ""`},
	{"", "YUV4MPEG2 W0 H2\n", `width is "0"`},
	{"", "YUV4MPEG2 W2 H-2\n", `height is "-2"`},
	{"", "YUV4MPEG2 W2x H2\n", `width is "2x"`},
	{"", "YUV4MPEG2 W16385 H2\n", "from 1 to 16384"},
	{"", "YUV4MPEG2 W2 H18446744073709551618\n", "from 1 to 16384"},
	{"", "YUV4MPEG2 W2 H2 C\n", `colour space ""`},
	{"", "YUV4MPEG2 W2 H2 C420p17\n", `colour space "420p17"`},
	{"", "YUV4MPEG2 W2 H2 C\x1b[2J\n", `colour space "\x1b[2J"`},
	{"", "YUV4MPEG2 W2 H2 X" + strings.Repeat("x", y4m.MaxLine) + "\n", "longer than 4096 bytes"},
	{tiny, "FRA", "frame 1: cut off in the header"},
	{tiny, "FRAME\n", "frame 1: cut off after 0 of 4 bytes"},
	{tiny + "FRAME\nabcd", "FRAME\nabc", "frame 2: cut off after 3 of 4 bytes"},
	{tiny + "FRAME\nabcd", "FRAMES\nabcd", "frame 2: no FRAME line"},
	{tiny + "FRAME\nabcd", tiny, "frame 2: no FRAME line"},
	{tiny, "FRAME " + strings.Repeat("x", y4m.MaxLine), "frame 1: the header is longer than 4096 bytes"},
	{"YUV4MPEG2 W16384 H16384\n", "FRAME\nabc", "frame 1: cut off after 3 of 402653184 bytes"},
	{"YUV4MPEG2 W3 H1 C422p10\n", "FRAME\n123456123123", "ffmpeg write 422p10 wrongly at odd widths"},
}

func TestBadStreamGivesItsWholeFramesAndTheCause(t *testing.T) {
	for _, c := range badStreams {
		got, err := readAll(strings.NewReader(c.whole + c.rest))
		if got != c.whole || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: read %q, %v; want %q, %s", c.whole+c.rest, got, err, c.whole, c.want)
		}
	}
}

func TestReadErrorIsNeverTakenForTheEnd(t *testing.T) {
	const stream = tiny + "FRAME\nabcdFRAME\nefgh"
	cause := errors.New("disk on fire")
	for n := range len(stream) + 1 {
		_, err := readAll(io.MultiReader(strings.NewReader(stream[:n]), iotest.ErrReader(cause)))
		if !errors.Is(err, cause) {
			t.Errorf("after %d bytes: %v, want %v", n, err, cause)
		}
	}
}

// FuzzReader checks that the reader returns all of its input, or a part of it and one line on why.
func FuzzReader(f *testing.F) {
	f.Add(tiny + "FRAME\nabcdFRAME Ip\nefgh")
	f.Add("YUV4MPEG2 W1 H1 F25:1 It C444p16 XYSCSS=444P16\nFRAME\naabbcc")
	for _, c := range badStreams {
		f.Add(c.whole + c.rest)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		if r, err := y4m.NewReader(strings.NewReader(stream)); err == nil {
			checkLayout(t, r.Header)
			if r.BufferSize() > 1<<20 {
				return
			}
		}
		got, err := readAll(strings.NewReader(stream))
		if !strings.HasPrefix(stream, got) || (err == nil) != (got == stream && got != "") {
			t.Errorf("read %q, %v", got, err)
		}
		if err != nil && (len(err.Error()) > 600 || strings.ContainsAny(err.Error(), "\r\n\x1b")) {
			t.Errorf("the error is not one plain line: %q", err)
		}
	})
}

// checkLayout checks what a kernel relies on: the planes fill the frame, and do not overlap.
func checkLayout(t *testing.T, h y4m.Header) {
	t.Helper()
	end := 0
	for _, p := range h.Planes {
		if p.Offset != end || min(p.Width, p.Height) < 1 || max(p.Width, p.Height) > y4m.MaxSide {
			t.Errorf("bad plane %+v after %d samples", p, end)
		}
		end += p.Width * p.Height
	}
	if end == 0 || end*h.SampleSize() != h.FrameSize() || h.Bits < 8 || h.Bits > 16 {
		t.Errorf("%d samples of %d bits in a frame of %d bytes", end, h.Bits, h.FrameSize())
	}
}
