package agg_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

type pageHour struct {
	Start time.Time
	Page  string
	Hits  int64
}

func sumUp(ctx context.Context, dev *clmem.Device, folder, output string, logs ...string) error {
	p := stage.New(dev, stage.Checkpoint(folder, time.Second))
	visits := records.ParseCSV[visit](files.Read(p, logs...))
	hours := agg.Group[pageHour](visits, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: time.Hour, Late: time.Minute},
		"Page":  agg.Key("x.Page"),
		"Hits":  agg.Count(),
	})
	files.Write(records.FormatCSV(hours), output)
	_, err := p.Run(ctx)
	return err
}

func checked[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// With a Checkpoint, a second run reads only what the first has not, and adds to its output.
func ExampleGroup_checkpoint() {
	dev := checked(clmem.Open())
	defer dev.Close()
	dir := checked(os.MkdirTemp("", "logs"))
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	folder, output := filepath.Join(dir, "state"), filepath.Join(dir, "hours.csv")

	for _, hour := range []string{"09", "10"} {
		text := "time,page,user,status,latency\n2026-03-01 " + hour + ":30,/cart,u1,200,0.25\n"
		checked(0, os.WriteFile(filepath.Join(dir, hour+".log"), []byte(text), 0o600))
		checked(0, sumUp(context.Background(), dev, folder, output, checked(filepath.Glob(filepath.Join(dir, "*.log")))...))
	}
	fmt.Print(string(checked(os.ReadFile(output))))
	// Output:
	// Start,Page,Hits
	// 2026-03-01T09:00:00Z,/cart,1
	// 2026-03-01T10:00:00Z,/cart,1
}
