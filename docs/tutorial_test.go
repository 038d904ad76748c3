package docs_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/jetstream"
	"github.com/clflow/clflow/stage/records"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type sale struct {
	Time  time.Time
	Shop  string
	Units int
}

type hour struct {
	Start time.Time
	Shop  string
	Units int
}

func hourly(sales *stage.Stream[sale], late time.Duration) *stage.Stream[hour] {
	return agg.Group[hour](sales, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: time.Hour, Late: late},
		"Shop":  agg.Key("x.Shop"),
		"Units": agg.Sum("x.Units"),
	})
}

func sumFile(ctx context.Context, dev *clmem.Device) error {
	p := stage.New(dev)
	sales := records.ParseCSV[sale](files.Read(p, "sales.csv"))
	files.Write(records.FormatCSV(hourly(sales, 0)), "hours.csv")
	_, err := p.Run(ctx)
	return err
}

func sumStream(interrupt context.Context, dev *clmem.Device, url string) error {
	conn := must(nats.Connect(url, nats.MaxReconnects(-1)))
	defer conn.Close()
	from := jetstream.Stream{JS: must(natsjs.New(conn)), Name: "SALES"}

	p := stage.New(dev, stage.Checkpoint("state", time.Second))
	sales := records.ParseJSON[sale](jetstream.ReadText(p, from))
	files.Write(records.FormatCSV(hourly(sales, time.Minute)), "hours.csv")
	context.AfterFunc(interrupt, p.Stop)
	_, err := p.Run(context.Background())
	return err
}

func written() string {
	text, _ := os.ReadFile("hours.csv") // it may not be there yet
	return string(text)
}

func TestTutorialSumsAFile(t *testing.T) {
	page := string(must(os.ReadFile("tutorial.md")))
	_, input, _ := strings.Cut(page, "```csv\n")
	input, _, _ = strings.Cut(input, "```")
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "sales.csv"), []byte(input), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	if err := sumFile(cltest.Context(t), cltest.Open(t)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(page, "```csv\n"+written()+"```") {
		t.Errorf("the tutorial does not show this output:\n%s", written())
	}
}

func TestTutorialSumsAStreamAcrossRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	dev, broker := cltest.Open(t), natstest.New(t)
	ctx, js := cltest.Context(t), broker.JS
	must(js.CreateStream(ctx, natsjs.StreamConfig{Name: "SALES", Subjects: []string{"sales"}}))
	must(js.Publish(ctx, "sales", []byte(`{"time": "2026-03-01T09:10:00Z", "shop": "Leeds", "units": 2}`)))
	lines := []string{"Start,Shop,Units\n"}
	for _, run := range []struct{ times, row string }{
		{"09:50 10:05 10:06", "2026-03-01T09:00:00Z,Leeds,4\n"},
		{"10:30 11:01 11:02", "2026-03-01T10:00:00Z,Leeds,6\n"},
	} {
		for at := range strings.FieldsSeq(run.times) {
			broker.Publish("sales", `{"time": "2026-03-01 `+at+`", "shop": "Leeds", "units": 2}`)
		}
		lines = append(lines, run.row)
		want := strings.Join(lines, "")
		interrupt, stop := context.WithCancel(cltest.Context(t))
		ended := make(chan error)
		go func() { ended <- sumStream(interrupt, dev, broker.URL()) }()
		for len(written()) < len(want) && interrupt.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		stop()
		if err := <-ended; err != nil || written() != want {
			t.Fatalf("got %v and\n%swant\n%s", err, written(), want)
		}
	}
}

func Example_kernelOnRecords() {
	dev := must(clmem.Open())
	defer dev.Close()
	p := stage.New(dev)
	sales := records.ParseCSV[sale](stage.FromReader[byte](p, strings.NewReader("time,shop,units\n2026-03-01,Leeds,13\n"), 1<<10))

	prog := must(flow.Build(dev, `kernel void boxes(global const int *in, global int *out) {
		out[get_global_id(0)] = (in[get_global_id(0)] + 11) / 12;
	}`))
	units := stage.Map[int32](sales, "x.Units")
	boxes := stage.Apply(units, "boxes", func(_ *stage.Chunk, in, out clmem.View[int32]) flow.Command {
		return prog.Kernel("boxes").Each(in.Len()).With(in, out)
	})
	packed := stage.Map[sale](sales, "(T){x.Time, x.Shop, boxes}", ops.Vars{"boxes": boxes})

	files.Write(records.FormatCSV(hourly(packed, 0)), "-")
	must(p.Run(context.Background()))
	// Output:
	// Start,Shop,Units
	// 2026-03-01T00:00:00Z,Leeds,2
}

func Example_median() {
	dev := must(clmem.Open())
	defer dev.Close()

	prog := must(flow.Build(dev, `kernel void median(global const float *in, global float *out) {
		size_t i = get_global_id(0);
		out[i] = clamp(in[i], fmin(in[i+1], in[i+2]), fmax(in[i+1], in[i+2]));
	}`))

	p := stage.New(dev)
	raw := stage.FromReader[uint8](p, bytes.NewReader([]byte{10, 0, 20, 90, 255, 40, 30, 50}), 4)
	valid := stage.Filter(raw, "x != 0 && x != 255")
	volts := stage.Map[float32](valid, "x * gain", ops.Vars{"gain": 0.5})
	smooth := stage.Windows(volts, "median", stage.Window{Size: 3, Hop: 1, Out: 1},
		func(_ *stage.Chunk, n int, in, out clmem.View[float32]) flow.Command {
			return prog.Kernel("median").Each(n).With(in, out)
		})
	var results []float32
	stage.ToFunc(smooth, func(_ context.Context, _ *stage.Chunk, data []float32) error {
		results = append(results, data...) // data is only lent
		return nil
	})
	must(p.Run(context.Background()))
	fmt.Println(results)
	// Output: [10 20 20 20]
}
