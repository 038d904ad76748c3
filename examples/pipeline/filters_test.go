package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func ffmpegBlur() string {
	var options []string
	for plane := range 4 {
		options = append(options, fmt.Sprintf("%dm=1 2 1 2 4 2 1 2 1:%[1]drdiv=1/16", plane))
	}
	return "convolution=" + strings.Join(options, ":")
}

// A bench runs many clips through the dataflow on one device, and builds the filters once for each
// depth: on some runtimes a build takes a second.
type bench struct {
	dev   *clmem.Device
	built map[int]filters
}

func newBench(t *testing.T, opts ...clmem.Option) bench {
	return bench{cltest.Open(t, opts...), map[int]filters{}}
}

func (b bench) filter(t *testing.T, stream []byte, names ...string) []byte {
	t.Helper()
	in := newReader(t, stream)
	h := in.Header
	if b.built[h.Bits].programs == nil {
		built, err := buildFilters([]*clmem.Device{b.dev}, h, filterNames)
		clitest.Check(t, err)
		b.built[h.Bits] = built
	}
	var out strings.Builder
	p := stage.New(b.dev)
	connect(p, in, filters{names, h.Planes, b.built[h.Bits].programs}, &out)
	if _, err := p.Run(cltest.Context(t)); err != nil {
		t.Fatal(err)
	}
	return []byte(h.Line + out.String())
}

// newBenchAs has the tiles of that type of device, for tests of many sizes of frame.
func newBenchAs(t *testing.T, deviceType cl.DeviceType) bench {
	return newBench(t,
		cltest.Describe(func(info *cl.DeviceInfo) { info.Type = deviceType }),
		cltest.Wrap(func(d cl.Driver) cl.Driver { return groupsOfOne{d} }),
	)
}

// groupsOfOne launches each work-item in a group of its own, since PoCL compiles anew for each size of group.
type groupsOfOne struct{ cl.Driver }

func (d groupsOfOne) Enqueue(q cl.Queue, c *cl.Command) (cl.Enqueued, error) {
	if c.Range == nil {
		return d.Driver.Enqueue(q, c)
	}
	launch := *c
	launch.Range = new(*c.Range)
	launch.Range.Local = [3]int{1, 1, 1}
	return d.Driver.Enqueue(q, &launch)
}

func TestFiltersAreExact(t *testing.T) {
	b := newBenchAs(t, cl.TypeCPU)

	// Above 10 bits ffmpeg's own floats round, so there it is only a bound.
	tolerances := map[string]int{"yuv420p": 0, "yuv411p": 0, "yuva444p": 0, "gray": 0, "yuv422p10le": 0, "yuv420p16le": 1}
	for format, tolerance := range tolerances {
		t.Run("as ffmpeg on "+format, func(t *testing.T) {
			clip := ffmpeg(t, nil, "-f", "lavfi", "-i", "testsrc2=size=200x100,scale=50:21", "-frames:v", "2", "-pix_fmt", format)
			for name, theirs := range map[string]string{"sobel": "sobel", "blur": ffmpegBlur()} {
				want := decode(t, ffmpeg(t, clip, "-i", "-", "-vf", theirs))
				wantVideo(t, b.filter(t, clip, name), want, tolerance)
			}
		})
	}

	b.wantAsDefined(t,
		"W1 H1", "W2 H2 C420", "W1 H9 C420mpeg2", "W9 H1 C420paldv", "W3 H3 C411", "W15 H7 C422", "W16 H8 C444",
		"W17 H9 C444alpha", "W32 H2 Cmono", "W33 H17 C420jpeg", "W1025 H2 Cmono",
		"W1 H1 C444p10", "W35 H9 C420p10", "W17 H3 C422p16", "W48 H16 Cmono16", "W66 H34 C420p16",
	)
}

func TestFiltersAreExactWithTheTilesOfAGPU(t *testing.T) {
	newBenchAs(t, cl.TypeGPU).wantAsDefined(t,
		"W1 H1", "W3 H3 C411", "W4 H8 C444", "W5 H9 C444alpha", "W18 H17 C420jpeg",
		"W257 H2 Cmono", "W7 H3 C422p16", "W26 H34 C420p16",
	)
}

func (b bench) wantAsDefined(t *testing.T, formats ...string) {
	for _, tags := range formats {
		t.Run("as defined on "+tags, func(t *testing.T) {
			clip := noise(t, tags, 2)
			for _, name := range filterNames {
				wantVideo(t, b.filter(t, clip.encode(), name), clip.filtered(name), 0)
			}
		})
	}
}

// The roots that are whole, or just short of it, are those that an inexact sqrt gets wrong.
func TestSobelIsExactWhenSqrtIsNot(t *testing.T) {
	dev := cltest.Open(t)
	for _, bits := range []int{8, 16} {
		var gx, gy, want []int32
		add := func(x, y, root int32) {
			gx = append(gx, x)
			gy = append(gy, y)
			want = append(want, root)
		}
		peak := int32(1<<bits - 1)
		for i := range int32(16) {
			add(peak-i, 0, peak-i)
			add(-3*(peak/5-i), 4*(peak/5-i), 5*(peak/5-i))
			add(4*peak-i, -4*peak, peak)
			k := max(int32(11*(1<<(bits/2-4)))-i, 0)
			add(2*k*k, 2*k, 2*k*k) // one less than the square of 2k² + 1
		}
		// Work-item 0 has a sqrt that is 4 to 8 ulp too low, and work-item 1 as much too high.
		prog, err := flow.Build(dev, `
			static float16 skewed(float16 v) { return sqrt(v) * (get_global_id(1) ? 1 + 0x1p-21f : 1 - 0x1p-21f); }
			#undef sqrt
			#define sqrt skewed
			`+source+`
			kernel void roots(global const int *gx, global const int *gy, global int *out) {
				size_t i = get_global_id(0);
				sumN root = magnitude(CONVERT(sumN, vload16(i, gx)), CONVERT(sumN, vload16(i, gy)));
				vstore16(CONVERT(int16, root), get_global_id(1) * get_global_size(0) + i, out);
			}`, flow.Define("BITS", fmt.Sprint(bits)), flow.Define("COLUMNS", "16"), flow.Define("ROWS", "1"))
		clitest.Check(t, err)
		want = slices.Concat(want, want)
		out := upload(t, dev, make([]int32, len(want)))
		got := make([]int32, len(want))
		roots := prog.Kernel("roots").Over(len(gx)/16, 2).With(upload(t, dev, gx), upload(t, dev, gy), out)
		if err := flow.Run(cltest.Context(t), roots, flow.Read(got, out)); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d bits: roots = %v; want %v", bits, got, want)
		}
	}
}

func upload(t *testing.T, dev *clmem.Device, data []int32) *clmem.Buffer[int32] {
	t.Helper()
	b, err := clmem.From(dev, data)
	clitest.Check(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestFramesAreTheSameThroughStaging(t *testing.T) {
	clip := noise(t, "W18 H6", 12)
	got := newBench(t, cltest.Discrete()).filter(t, clip.encode(), "blur", "sobel", "blur")
	wantVideo(t, got, clip.filtered("blur", "sobel", "blur"), 0)
}

func TestDevicesShareTheFramesAndKeepTheirOrder(t *testing.T) {
	infos, err := clmem.Devices()
	clitest.Check(t, err)
	devices := infos[0].ID + "," + infos[0].ID // each Open is a device of its own
	if os.Getenv("CLFLOW_TEST_DEVICES") != "" {
		devices = "all"
	}
	clip := noise(t, "W18 H6", 20)
	r := run(t, clip.encode(), "-device", devices)
	wantVideo(t, r.video(t), clip.filtered("blur", "sobel"), 0)
	if strings.Count(r.stderr, "device:") != 2 || strings.Contains(r.stderr, "(0 frames)") {
		t.Errorf("want two devices at work:\n%s", r.stderr)
	}
}
