// Search is an HTTP service that finds the vectors nearest to a query, by cosine similarity.
//
//	search embeddings.jsonl &
//	curl localhost:8080 -d '{"vector": [0.1, 0.7, 0.2], "k": 3}'
//
// Each request is a plain call, and the pipeline packs those that come together into one launch.
// Start reading at nearest.go.
//
// The file has a line such as {"id": "a", "vector": [1, 2, 3]} for each vector, of up to 4,096 dimensions. It is UTF-8,
// or UTF-16 with a byte-order mark. The answer is the k nearest, 10 by default and at most 16, as [{"id": "a", "score":
// 0.75}]. The search is exact, and an ID comes back as the JSON that it was.
//
// A request over 256 KiB gets status 413, and a wrong one 400, with the reason. The service has no authentication, and
// listens on 127.0.0.1 unless -host says otherwise.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

const usage = `Usage: search [flags] FILE

Serves the nearest of a file's vectors, each a line like {"id": "a", "vector": [1, 2]}.

`

// A service is one run of the program.
type service struct {
	cli.Flags
	batch      int
	host, port string
	demo       bool
	log        *log.Logger

	dims    int
	ids     []json.RawMessage
	vectors []float32 // one after another, until they are on the device
	ask     func(context.Context, query) (answer, error)
}

func main() {
	interrupt, _ := cli.Interrupt()
	s := service{log: log.New(os.Stderr, "search: ", 0)}
	if err := s.run(interrupt, os.Args[1:], os.Stdout); err != nil {
		s.log.Fatal(err)
	}
}

func (s *service) run(interrupt context.Context, args []string, stdout io.Writer) error {
	files, done, err := s.Parse(s.flagSet(), args, usage, stdout)
	if done {
		return err
	}
	if err := s.checkFlags(); err != nil {
		return err
	}
	if err := s.loadInput(files); err != nil {
		return err
	}
	dev, err := s.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	p := stage.New(dev)
	if err := s.nearest(p, dev); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.host, s.port))
	if err != nil {
		return err
	}
	err = s.serve(interrupt, p, listener)
	return cmp.Or(err, s.WriteTrace())
}

func (s *service) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("search", flag.ContinueOnError)
	flags.IntVar(&s.batch, "batch", 64, "pack up to `N` requests into one launch")
	flags.StringVar(&s.host, "host", "127.0.0.1", "listen on `ADDRESS`")
	flags.StringVar(&s.port, "port", "8080", "listen on `PORT`")
	flags.BoolVar(&s.demo, "demo", false, "make up the vectors: colours, as red, green and blue")
	return flags
}

func (s *service) checkFlags() error {
	if s.batch < 1 || s.batch > 1024 {
		return errors.New("-batch must be from 1 to 1024")
	}
	return cli.CheckOutputs(nil, s.Trace)
}

func (s *service) loadInput(files []string) error {
	if s.demo && len(files) == 0 {
		return s.load(demoLines())
	}
	if s.demo || len(files) != 1 {
		return errors.New("name one file, or give -demo; -h lists the flags")
	}
	f, err := os.Open(files[0])
	if err != nil {
		return err
	}
	defer f.Close()
	if err := cli.CheckOutputs(cli.Stat(f), s.Trace); err != nil {
		return err
	}
	return s.load(f)
}

// serve runs the server and its pipeline. When interrupt ends, it answers the requests that it has begun.
func (s *service) serve(interrupt context.Context, p *stage.Pipeline, listener net.Listener) error {
	vectors := english.Plural(len(s.ids), "vector", "")
	dimensions := english.Plural(s.dims, "dimension", "")
	s.log.Printf("serving %s of %s on http://%s", vectors, dimensions, listener.Addr())

	server := &http.Server{Handler: s, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	disarm := context.AfterFunc(interrupt, func() {
		_ = server.Shutdown(context.Background()) // first, since its requests still need the pipeline
		p.Stop()
	})
	defer disarm()

	_, err := p.Run(s.Context(context.Background()))
	return cmp.Or(err, server.Close())
}
