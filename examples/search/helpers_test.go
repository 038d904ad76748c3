package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func randomVectors(seed uint64, n, dims int) [][]float64 {
	vectors := make([][]float64, n)
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range vectors {
		for range dims {
			vectors[i] = append(vectors[i], float64(random.IntN(2001)-1000)/100)
		}
	}
	return vectors
}

// linesOf numbers the vectors from 0.
func linesOf(t testing.TB, vectors ...[]float64) *bytes.Buffer {
	t.Helper()
	var lines bytes.Buffer
	for i, vector := range vectors {
		numbers, err := json.Marshal(vector)
		clitest.Check(t, err)
		fmt.Fprintf(&lines, `{"id": %d, "vector": %s}`+"\n", i, numbers)
	}
	return &lines
}

func fileOf(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "vectors.jsonl")
	clitest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// declare makes a service without its server. Its pipeline runs from start until the test ends.
func declare(t testing.TB, dev *clmem.Device, batch int, vectors [][]float64) (s *service, p *stage.Pipeline, start func()) {
	t.Helper()
	s = &service{batch: batch}
	p = stage.New(dev)
	clitest.Check(t, s.load(linesOf(t, vectors...)))
	clitest.Check(t, s.nearest(p, dev))
	var running sync.WaitGroup
	t.Cleanup(func() {
		p.Stop()
		running.Wait()
	})
	return s, p, func() {
		running.Go(func() {
			if _, err := p.Run(context.WithoutCancel(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
}

// serve runs the program on a free port. stop interrupts it and waits, as the end of the test does.
func serve(t *testing.T, args ...string) (url string, stop func()) {
	t.Helper()
	said, stderr := io.Pipe()
	interrupt, cancel := context.WithCancel(cltest.Context(t))
	var running sync.WaitGroup
	running.Go(func() {
		s := service{log: log.New(stderr, "", 0)}
		if err := s.run(interrupt, append(args, "-port", "0"), nil); err != nil {
			t.Error(err)
		}
		_ = stderr.Close()
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	line, err := bufio.NewReader(said).ReadString('\n')
	_, port, ok := strings.Cut(line, "on http://127.0.0.1:")
	if !ok {
		t.Fatalf("it said %q, and then %v", line, err)
	}
	return "http://127.0.0.1:" + strings.TrimSpace(port), stop
}

var client = http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: cltest.Timeout}

func post(t *testing.T, url, request string) (status int, body string) {
	t.Helper()
	response, err := client.Post(url, "application/json", strings.NewReader(request))
	clitest.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	clitest.Check(t, err)
	return response.StatusCode, string(text)
}
