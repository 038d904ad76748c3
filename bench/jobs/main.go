// Jobs does the work on records that compare times against DuckDB, written as a user would write it.
//
//	jobs stations|csv|json FILE NAME
//
// It prints how many records have that station or host and, where the system tells, its own peak memory in MB.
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

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: jobs stations|csv|json FILE NAME")
	}
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	p := stage.New(dev)
	text, vars := files.Read(p, os.Args[2]), ops.Vars{"name": os.Args[3]}
	var total int
	switch os.Args[1] {
	case "stations":
		count(stage.Filter(records.ParseCSV[measurement](text, records.NoHeader(), records.Separator(';')), "x.Station == name", vars), &total)
	case "csv":
		count(stage.Filter(records.ParseCSV[hit](text), "x.Host == name", vars), &total)
	default:
		count(stage.Filter(records.ParseJSON[hit](text), "x.Host == name", vars), &total)
	}
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("count", total)
	printPeakMemory()
}

func count[T any](s *stage.Stream[T], total *int) {
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, kept []T) error {
		*total += len(kept)
		return nil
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
