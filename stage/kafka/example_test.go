package kafka_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/kafka"
	"github.com/clflow/clflow/stage/records"
)

// This sums up an access log by host and minute. However often it is killed and started again, the file has each row once.
func Example() {
	type hit struct {
		Time    time.Time
		Host    string
		Status  int32
		Latency float64
	}
	type minute struct {
		Start        time.Time
		Host         string
		Hits, Errors int64
		P99          float64
	}
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	brokers := []kgo.Opt{kgo.SeedBrokers("localhost:9092")}

	p := stage.New(dev, stage.Checkpoint("state", time.Second))
	hits := records.ParseJSON[hit](kafka.ReadText(p, kafka.Topic{Name: "access", Client: brokers}))
	minutes := agg.Group[minute](stage.Filter(hits, `x.Host != "canary"`), agg.Fields{
		"Start":  agg.Window{Time: "x.Time", Size: time.Minute, Late: 10 * time.Second, Idle: time.Minute},
		"Host":   agg.Key("x.Host"),
		"Hits":   agg.Count(),
		"Errors": agg.Sum("x.Status >= 500"),
		"P99":    agg.Quantile("x.Latency", 0.99),
	})
	files.Write(records.FormatCSV(minutes), "minutes.csv")

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(interrupted, p.Stop)
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
