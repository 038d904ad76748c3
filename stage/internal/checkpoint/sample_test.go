package checkpoint_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/disk"
	"github.com/clflow/clflow/stage/records"
)

// The files in testdata are stored data: every later release must resume them, so neither they nor the
// job below may change. Each was saved within a record, with open windows, and before its results were delivered.

var newSample = flag.String("sample", "", "save a sample of the current format to this `file`")

func TestMain(m *testing.M) { cltest.Main(m) }

type event struct {
	Time time.Time `time:"unix"`
	Name string
	Size float32
	N    int32
}

type row struct {
	Start      time.Time
	Name, Last string
	Count, N   int64
	Sum, Max   float32
	Median     float32
	Bits       int32
}

func declare(p *stage.Pipeline) {
	events := records.ParseCSV[event](files.Read(p, "empty.csv", "events.csv"))
	files.Write(records.FormatCSV(agg.Group[row](events, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: 2 * time.Hour, Hop: time.Hour, Late: time.Minute}, "Name": agg.Key("x.Name"),
		"Last": agg.Last("slice(x.Name, x.N % 5, 99)", "x.N"), "Count": agg.Count(), "N": agg.Sum("x.N + i"), "Sum": agg.Sum("x.Size"),
		"Max": agg.Max("x.Size"), "Median": agg.Quantile("x.Size", 0.5), "Bits": agg.Fold("x.N", ops.Combine("a ^ b", int32(0))),
	})), "rows.csv")
	window := stage.Window{Size: 1000, Hop: 900, Out: 1, Pad: true}
	starts := stage.Windows(stage.Map[int32](events, "i"), "starts", window,
		func(_ *stage.Chunk, n int, in, out clmem.View[int32]) flow.Command {
			var copies []flow.Command
			for i := range n {
				copies = append(copies, flow.Copy(out.Slice(i, i+1), in.Slice(i*window.Hop, i*window.Hop+1)))
			}
			return flow.Group("starts", copies...)
		})
	files.Write(records.FormatJSON(stage.Map[struct{ Start int32 }](starts, "(T){x}")), "starts.json")
}

// enterJob goes to a new folder that has the inputs, and empty outputs.
func enterJob(t testing.TB) {
	t.Chdir(t.TempDir())
	text := []byte("n;name;size;time\n")
	for i := range 12_000 {
		text = fmt.Appendf(text, "%d;%s;%d,5;%d\n", i%97, []string{"a", "a name that is long", "a name that is longer"}[i%3], i%13, 1e9+i)
	}
	must(t, os.WriteFile("events.csv", text, 0o600))
	for _, name := range []string{"empty.csv", "rows.csv", "starts.json"} {
		must(t, os.WriteFile(name, nil, 0o600))
	}
	must(t, os.Mkdir("state", 0o700))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile(name)
	must(t, err)
	return data
}

// resume runs the job to its end from a checkpoint, or with nil from none, and returns its outputs.
func resume(t testing.TB, dev *clmem.Device, saved []byte) (outputs string, bytesIn int64, _ error) {
	enterJob(t)
	if saved != nil {
		must(t, os.WriteFile("state/checkpoint", saved, 0o600))
	}
	p := stage.New(dev, stage.Checkpoint("state", time.Hour))
	declare(p)
	stats, err := p.Run(cltest.Context(t))
	return string(read(t, "rows.csv")) + string(read(t, "starts.json")), stats.BytesIn, err
}

// takeSample stops the job within its second file, and fails the delivery.
func takeSample(t *testing.T, dev *clmem.Device) []byte {
	enterJob(t)
	original, errFull := disk.Intercept, errors.New("full")
	defer func() { disk.Intercept = original }()
	disk.Intercept = func(c disk.Call, do func([]byte) error) error {
		if c.Verb == "write" && c.Name == "rows.csv" {
			return errFull
		}
		return do(c.Data)
	}
	p := stage.New(dev, stage.Checkpoint("state", time.Hour), stage.Depth(1))
	declare(p)
	p.Step("stop", func(c *stage.Chunk) flow.Command {
		if c.Partition() == "events.csv" {
			p.Stop()
		}
		return nil
	})
	if _, err := p.Run(cltest.Context(t)); !errors.Is(err, errFull) {
		t.Fatalf("got %v; want the delivery to fail", err)
	}
	return read(t, "state/checkpoint")
}

func samples(t testing.TB) map[string][]byte {
	names, err := filepath.Glob("testdata/version*.checkpoint")
	must(t, err)
	all := map[string][]byte{}
	for _, name := range names {
		all[name] = read(t, name)
	}
	return all
}

func TestTheSampleOfEveryVersionResumes(t *testing.T) {
	dev, all := cltest.Open(t), samples(t)
	if len(all) == 0 && *newSample == "" {
		t.Fatal("there is no sample")
	}
	all["a new one"] = takeSample(t, dev)
	if *newSample != "" {
		must(t, os.WriteFile(*newSample, all["a new one"], 0o600))
	}
	want, whole, err := resume(t, dev, nil)
	must(t, err)
	for name, saved := range all {
		got, rest, err := resume(t, dev, saved)
		if err != nil || got != want || rest == 0 || rest > whole/2 {
			t.Errorf("%s: read %d bytes of %d, with error %v, and wrote\n%s\nwant\n%s", name, rest, whole, err, got, want)
		}
	}
}

// FuzzResume changes bytes of a sample and mends its checksum, as only a fault in a release could. Nothing may crash.
func FuzzResume(f *testing.F) {
	body := bodyOf(read(f, "testdata/version1.checkpoint"))
	for at := 0; at < len(body); at += len(body) / 7 {
		f.Add(uint16(at), []byte{0xFF, 0x7F})
	}
	dev := cltest.Open(f)
	f.Fuzz(func(t *testing.T, at uint16, bytes []byte) {
		changed := slices.Clone(body)
		copy(changed[int(at)%len(changed):], bytes[:min(len(bytes), 8)])
		if _, err := checkpoint.Decode(sealed(changed)); err != nil {
			return
		}
		if _, _, err := resume(t, dev, sealed(changed)); errors.Is(err, call.ErrPanic) {
			t.Fatal(err)
		}
	})
}
