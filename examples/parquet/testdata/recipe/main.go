// Recipe sums up a log of JSON Lines by host and minute, and writes the rows as Parquet.
//
//	go run . access.jsonl minutes.parquet
//
// It is a module of its own, so that clflow does not depend on parquet-go.
package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

// A hit is a line of the log.
type hit struct {
	Time    time.Time
	Host    string
	Bytes   int64
	Latency sql.Null[float32] // a line may lack it
}

// A minute sums up the hits of one host.
type minute struct {
	Start       time.Time
	Host        string
	Hits, Bytes int64
	Slowest     sql.Null[float32]
}

// A row is a minute as parquet-go takes it, with a pointer for what may be null.
type row struct {
	Start   time.Time `parquet:"start,timestamp(millisecond)"`
	Host    string    `parquet:"host,dict"`
	Hits    int64     `parquet:"hits"`
	Bytes   int64     `parquet:"bytes"`
	Slowest *float32  `parquet:"slowest"`
}

func main() {
	if len(os.Args) != 3 || filepath.Ext(os.Args[2]) != ".parquet" {
		log.Fatal("usage: recipe LOG OUT.parquet")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// run gives the output its name only once it is whole: without its footer, nothing can read a Parquet file.
func run(ctx context.Context, logName, outName string) error {
	out, err := os.Create(outName + ".partial-" + rand.Text())
	if err != nil {
		return err
	}
	// These two clear up after a failure.
	defer func() { _ = os.Remove(out.Name()) }()
	defer out.Close()

	if err := sumUp(ctx, logName, out); err != nil {
		return err
	}
	if err := out.Sync(); err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	return os.Rename(out.Name(), outName)
}

func sumUp(ctx context.Context, logName string, out io.Writer) error {
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer dev.Close()

	// The writer keeps a row group in memory, and by default makes only one.
	writer := parquet.NewGenericWriter[row](out, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1<<20))

	p := stage.New(dev)
	hits := records.ParseJSON[hit](files.Read(p, logName))
	minutes := agg.Group[minute](hits, agg.Fields{
		"Start":   agg.Window{Time: "x.Time", Size: time.Minute},
		"Host":    agg.Key("x.Host"),
		"Hits":    agg.Count(),
		"Bytes":   agg.Sum("x.Bytes"),
		"Slowest": agg.Max("x.Latency"),
	})
	stage.ToFunc(minutes, func(_ context.Context, _ *stage.Chunk, chunk []minute) error {
		_, err := writer.Write(toRows(chunk))
		return err
	})
	if _, err := p.Run(ctx); err != nil {
		return err
	}
	return writer.Close() // which writes the last rows and the footer
}

// toRows keeps no pointer into the chunk, whose memory the pipeline uses again. Its strings may be kept.
func toRows(chunk []minute) []row {
	rows := make([]row, len(chunk))
	for i, m := range chunk {
		rows[i] = row{Start: m.Start, Host: m.Host, Hits: m.Hits, Bytes: m.Bytes}
		if m.Slowest.Valid {
			rows[i].Slowest = new(m.Slowest.V)
		}
	}
	return rows
}
