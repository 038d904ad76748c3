// Search is an HTTP service that finds the vectors nearest to a query, by cosine similarity.
//
//	search embeddings.jsonl &
//	curl localhost:8080 -d '{"vector": [0.1, 0.7, 0.2], "k": 3}'
//
// Each request is a plain call, and the pipeline packs those that come together into one launch.
// Start reading at the method nearest. The manual is docs/examples.md.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed search.cl
var source string

// The most dimensions, matches and bytes in a request, and how many vectors or answers a work-item takes.
const maxDims, maxK, maxRequest, block = 4096, 16, 256 << 10, 64

// A query has unit length, and zeros after its dimensions.
type query struct{ Vector [maxDims]float32 }

// An answer has the nearest rows, nearest first.
type answer struct {
	Scores [maxK]float32
	Rows   [maxK]uint32
}

// An entry is a line of the file, or a request. An ID stays whatever JSON it was.
type entry struct {
	ID     json.RawMessage
	Vector []*float64 // pointers, or null would pass for 0
	K      int
}

type match struct {
	ID    json.RawMessage `json:"id"`
	Score float32         `json:"score"`
}

// A service is one run of the program.
type service struct {
	cli.Flags
	batch, dims int
	ids         []json.RawMessage
	vectors     []float32
	ask         func(context.Context, query) (answer, error)
	log         *log.Logger
}

func main() {
	interrupt, _ := cli.Interrupt()
	s := service{log: log.New(os.Stderr, "search: ", 0)}
	if err := s.run(interrupt, os.Args[1:], os.Stdout); err != nil {
		s.log.Fatal(err)
	}
}

// run answers the requests that it has begun when interrupt ends.
func (s *service) run(interrupt context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("search", flag.ContinueOnError)
	flags.IntVar(&s.batch, "batch", 64, "pack up to `N` requests into one launch")
	host, port := flags.String("host", "127.0.0.1", "listen on `ADDRESS`"), flags.String("port", "8080", "listen on `PORT`")
	demo := flags.Bool("demo", false, "make up the vectors: colours, as red, green and blue")
	files, done, err := s.Parse(flags, args, "Usage: search [flags] FILE\n\nServes the nearest of a file's vectors, each a line like {\"id\": \"a\", \"vector\": [1, 2]}.\n\n", stdout)
	var in io.ReadCloser
	switch {
	case done:
		return err
	case *demo == (len(files) > 0) || len(files) > 1 || s.batch < 1 || s.batch > 1024:
		return errors.New("name one file or give -demo, with a -batch from 1 to 1024; -h lists the flags")
	case *demo:
		in = demoLines()
	default:
		in, err = os.Open(files[0])
	}
	dev, openErr := s.OpenOne()
	if err := cmp.Or(err, openErr, cli.CheckOutputs(cli.Stat(in), s.Trace)); err != nil {
		return errors.Join(err, dev.Close())
	}
	defer dev.Close()
	p := stage.New(dev)
	if err := cmp.Or(s.load(in), in.Close(), s.nearest(p, dev)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, *port))
	if err != nil {
		return err
	}
	s.log.Printf("serving %d vectors of %d dimensions on http://%s", len(s.ids), s.dims, listener.Addr())
	server := &http.Server{Handler: s, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer context.AfterFunc(interrupt, func() { _ = server.Shutdown(context.Background()); p.Stop() })()
	_, err = p.Run(s.Context(context.Background()))
	return cmp.Or(err, server.Close(), s.WriteTrace())
}

// nearest declares the pipeline. It does not linger: requests gather while the device is busy.
func (s *service) nearest(p *stage.Pipeline, dev *clmem.Device) error {
	vectors, uploadErr := clmem.From(dev, s.vectors)
	prog, err := flow.Build(dev, source, flow.Struct[query]("Query"), flow.Struct[answer]("Answer"), flow.Define("BLOCK", fmt.Sprint(block)))
	s.vectors, s.ask = nil, stage.Serve(p, s.batch, 0, func(queries *stage.Stream[query]) *stage.Stream[answer] {
		return stage.Apply(queries, "nearest", func(_ *stage.Chunk, in clmem.View[query], out clmem.View[answer]) flow.Command {
			parts := clmem.Temp[answer](dev, in.Len()*((len(s.ids)+block-1)/block))
			steps := []flow.Command{prog.Kernel("scan").Each(parts.Len()).With(in, in.Len(), vectors, len(s.ids), s.dims, flow.Out(parts))}
			for count := parts.Len() / in.Len(); count > 1; count = parts.Len() / in.Len() {
				merged := clmem.Temp[answer](dev, in.Len()*((count+block-1)/block))
				steps, parts = append(steps, prog.Kernel("merge").Each(merged.Len()).With(parts, in.Len(), count, flow.Out(merged))), merged
			}
			return flow.Group("", append(steps, flow.Copy(out, parts))...)
		})
	})
	return cmp.Or(uploadErr, err)
}

// load reads JSON Lines, in UTF-8 or, after a byte order mark, UTF-16.
func (s *service) load(in io.Reader) error {
	for entries := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(encoding.UTF8Validator))); ; {
		e, q, err := s.decode(entries)
		if errors.Is(err, io.EOF) && s.ids != nil {
			return nil
		} else if err != nil || e.ID == nil {
			return fmt.Errorf("entry %d: %w", len(s.ids)+1, cmp.Or(err, errors.New(`it has no "id"`)))
		}
		s.dims, s.ids, s.vectors = len(e.Vector), append(s.ids, e.ID), append(s.vectors, q.Vector[:len(e.Vector)]...)
	}
}

// decode reads an entry, and gives its vector unit length. A vector of zeros stays one.
func (s *service) decode(entries *json.Decoder) (e entry, q query, err error) {
	err = entries.Decode(&e)
	if n := cmp.Or(s.dims, min(max(len(e.Vector), 1), maxDims)); err != nil || len(e.Vector) != n || slices.Contains(e.Vector, nil) {
		return e, q, cmp.Or(err, fmt.Errorf(`"vector" has %d elements, and must have %d, all numbers`, len(e.Vector), n))
	}
	largest, length := math.SmallestNonzeroFloat64, 0.0
	for _, x := range e.Vector {
		largest = max(largest, math.Abs(*x))
	}
	for _, x := range e.Vector {
		length = math.Hypot(length, *x/largest) // the true length may be out of range
	}
	for i, x := range e.Vector {
		q.Vector[i] = float32(*x / largest / max(length, 1))
	}
	return e, q, nil
}

// ServeHTTP answers a query, on any path.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, q, err := s.decode(json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("the request is larger than %d bytes", maxRequest), http.StatusRequestEntityTooLarge)
	} else if err != nil || e.K < 0 || e.K > maxK {
		http.Error(w, fmt.Sprintf(`%v; post {"vector": [%d numbers], "k": 1 to %d}`, cmp.Or(err, fmt.Errorf(`"k" is %d`, e.K)), s.dims, maxK), http.StatusBadRequest)
	} else if found, err := s.ask(r.Context(), q); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		var matches []match
		for k := range min(cmp.Or(e.K, 10), len(s.ids)) {
			matches = append(matches, match{s.ids[found.Rows[k]], found.Scores[k]})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(matches)
	}
}
