// Minutes takes access logs in CSV to a row for each host and minute. Rollup does the same with many more inputs and outputs.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

type hit struct {
	Time   time.Time
	Host   string
	Status int
}

type row struct {
	Minute       time.Time
	Host         string
	Hits, Errors int
}

func main() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	p := stage.New(dev)
	hits := records.ParseCSV[hit](files.Read(p, os.Args[1:]...))
	rows := agg.Group[row](hits, agg.Fields{
		"Minute": agg.Window{Time: "x.Time", Size: time.Minute},
		"Host":   agg.Key("x.Host"),
		"Hits":   agg.Count(),
		"Errors": agg.Sum("x.Status >= 500"),
	})
	files.Write(records.FormatCSV(rows), "-")
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
