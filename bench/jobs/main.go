// Jobs does the work on records that compare times against DuckDB, written as a user would write it.
//
//	jobs count stations|csv|json FILE NAME
//	jobs group|save stations|csv|json FILE OUTPUT
//
// The first prints how many records have that station or host. The second sums them up by station, or by minute and host,
// and writes that as CSV; save does so with a new checkpoint beside OUTPUT, each second. All print, where the system
// tells, their own peak memory in MB.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

type measurement struct {
	Station     string
	Temperature float64
}

type hit struct {
	Time       time.Time
	Host, Path string
	Status     int32
	Bytes      int64
	Latency    float64
}

type station struct {
	Station               string
	Count                 int64
	Least, Mean, Greatest float64
}

type minute struct {
	Start                 time.Time `time:"unix"`
	Host                  string
	Count, Errors, Bytes  int64
	Least, Mean, Greatest float64
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: jobs count|group|save stations|csv|json FILE NAME|OUTPUT")
	}
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	p := stage.New(dev, options(os.Args[1], os.Args[4])...)
	job, format, text, last := os.Args[1], os.Args[2], files.Read(p, os.Args[3]), os.Args[4]
	var total int
	switch {
	case job == "count" && format == "stations":
		count(stage.Filter(measurements(text), "x.Station == name", ops.Vars{"name": last}), &total)
	case job == "count":
		count(stage.Filter(hits(text, format), "x.Host == name", ops.Vars{"name": last}), &total)
	case format == "stations":
		files.Write(records.FormatCSV(byStation(measurements(text))), last)
	default:
		files.Write(records.FormatCSV(byMinute(hits(text, format))), last)
	}
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("count", total)
	printPeakMemory()
}

func options(job, output string) []stage.Option {
	if job != "save" {
		return nil
	}
	if err := os.RemoveAll(output + ".checkpoint"); err != nil {
		log.Fatal(err)
	}
	return []stage.Option{stage.Checkpoint(output+".checkpoint", time.Second)}
}

func measurements(text *stage.Stream[byte]) *stage.Stream[measurement] {
	return records.ParseCSV[measurement](text, records.NoHeader(), records.Separator(';'))
}

func hits(text *stage.Stream[byte], format string) *stage.Stream[hit] {
	if format == "csv" {
		return records.ParseCSV[hit](text)
	}
	return records.ParseJSON[hit](text)
}

func count[T any](s *stage.Stream[T], total *int) {
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, kept []T) error {
		*total += len(kept)
		return nil
	})
}

func byStation(in *stage.Stream[measurement]) *stage.Stream[station] {
	return agg.Group[station](in, agg.Fields{
		"Station":  agg.Key("x.Station"),
		"Count":    agg.Count(),
		"Least":    agg.Min("x.Temperature"),
		"Mean":     agg.Mean("x.Temperature"),
		"Greatest": agg.Max("x.Temperature"),
	})
}

func byMinute(in *stage.Stream[hit]) *stage.Stream[minute] {
	return agg.Group[minute](in, agg.Fields{
		"Start":    agg.Window{Time: "x.Time", Size: time.Minute, Late: 10 * time.Second},
		"Host":     agg.Key("x.Host"),
		"Count":    agg.Count(),
		"Errors":   agg.Sum("x.Status >= 500"),
		"Bytes":    agg.Sum("x.Bytes"),
		"Least":    agg.Min("x.Latency"),
		"Mean":     agg.Mean("x.Latency"),
		"Greatest": agg.Max("x.Latency"),
	})
}

// printPeakMemory does not ask getrusage, whose figure may be that of the parent process.
func printPeakMemory() {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err == nil {
		fmt.Println("memory", kibibytes*1024/1e6)
	}
}
