package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// A process is a run of the program.
type process struct {
	said      clitest.Transcript
	interrupt context.CancelFunc
	wait      func() int
	hasFailed atomic.Bool
}

func start(t *testing.T, args ...string) *process {
	p := new(process)
	p.startOn(t, io.Discard, &p.said, args...)
	return p
}

func (p *process) startOn(t *testing.T, stdout, stderr io.Writer, args ...string) {
	interrupt, cancel := context.WithCancel(cltest.Context(t))
	status := make(chan int, 1)
	go func() {
		exit := run(interrupt, args, stdout, stderr)
		p.hasFailed.Store(exit == exitFailed)
		status <- exit
	}()
	p.interrupt = cancel
	p.wait = sync.OnceValue(func() int { return <-status })
	t.Cleanup(func() {
		cancel()
		p.wait()
	})
}

func (p *process) wantExit(t *testing.T, want int, saying ...string) {
	t.Helper()
	got := p.wait()
	if got != want {
		t.Fatalf("the exit status is %d, not %d, after %q", got, want, &p.said)
	}
	clitest.WantParts(t, p.said.String(), saying...)
}

func (p *process) waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(cltest.Timeout)
	for !holds() {
		if p.hasFailed.Load() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %q, after %q", what, &p.said)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// pipeToStdin returns the writing end of standard input.
func pipeToStdin(t *testing.T) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	clitest.Check(t, err)
	stdin := os.Stdin
	os.Stdin = r
	t.Cleanup(func() {
		os.Stdin = stdin
		_ = w.Close()
		_ = r.Close()
	})
	return w
}

// randomHits returns one a second, in order.
func randomHits(n int) (hits []hit) {
	random := rand.New(rand.NewPCG(3, uint64(n)))
	hosts := []string{"a.example", "bücher.example", "with,comma"}
	statuses := []int32{200, 404, 499, 500, 503}
	for second := range n {
		hits = append(hits, hit{
			Time:    demoStart.Add(time.Duration(second) * time.Second),
			Host:    hosts[random.IntN(len(hosts))],
			Status:  statuses[random.IntN(len(statuses))],
			Bytes:   random.Int64N(1 << 33),
			Latency: float32(20 * random.ExpFloat64()),
		})
	}
	return hits
}

func asCSV(hits []hit) string {
	text := []byte("path,time,host,status,bytes,latency\n")
	for _, h := range hits {
		text = fmt.Appendf(text, "/,%s,%q,%d,%d,%v\n", h.Time.Format(time.RFC3339Nano), h.Host, h.Status, h.Bytes, h.Latency)
	}
	return string(text)
}

func asJSON(hits []hit) string {
	var text strings.Builder
	for _, h := range hits {
		_ = json.NewEncoder(&text).Encode(h) // the latencies are finite
	}
	return text.String()
}

// plainRows is the job in plain Go.
func plainRows(hits []hit, window time.Duration) (rows []row) {
	type key struct {
		start time.Time
		host  string
	}
	groups := map[key][]hit{}
	for _, h := range hits {
		k := key{h.Time.Truncate(window), h.Host}
		groups[k] = append(groups[k], h)
	}
	inOrder := func(a, b key) int { return cmp.Or(a.start.Compare(b.start), cmp.Compare(a.host, b.host)) }
	for _, k := range slices.SortedFunc(maps.Keys(groups), inOrder) {
		r := row{Start: k.start, Host: k.host}
		var latencies []float32
		var sum float64
		for _, h := range groups[k] {
			r.Hits++
			if h.Status >= 500 {
				r.Errors++
			}
			r.Bytes += float64(h.Bytes)
			sum += float64(h.Latency)
			latencies = append(latencies, h.Latency)
		}
		slices.Sort(latencies)
		r.Mean = float32(sum / float64(r.Hits))
		r.P99 = latencies[(99*r.Hits+99)/100-1]
		rows = append(rows, r)
	}
	return rows
}

func readJSON[T any](t *testing.T, name string) (values []T) {
	t.Helper()
	for line := range strings.Lines(string(clitest.ReadFile(t, name))) {
		var value T
		clitest.Check(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func readCSV(t *testing.T, name string) (rows []row) {
	t.Helper()
	text, ok := strings.CutPrefix(string(clitest.ReadFile(t, name)), "start,host,hits,errors,bytes,mean_latency,p99_latency\n")
	if !ok {
		t.Fatalf("the header is wrong: %.100q", text)
	}
	table, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	clitest.Check(t, err)
	for _, cells := range table {
		r := row{Host: cells[1]}
		clitest.Check(t, r.Start.UnmarshalText([]byte(cells[0])))
		_, err = fmt.Sscan(strings.Join(cells[2:], " "), &r.Hits, &r.Errors, &r.Bytes, &r.Mean, &r.P99)
		clitest.Check(t, err)
		rows = append(rows, r)
	}
	return rows
}

func wantRows(t *testing.T, got, want []row) {
	t.Helper()
	isNear := func(a, b float32, share float64) bool { return math.Abs(float64(a-b)) <= share*float64(b) }
	agree := func(a, b row) bool {
		areNear := isNear(a.Mean, b.Mean, 1e-6) && isNear(a.P99, b.P99, 0.01)
		a.Mean, a.P99 = b.Mean, b.P99
		return areNear && a == b
	}
	if !slices.EqualFunc(got, want, agree) {
		t.Errorf("the rows are\n%v\nand not\n%v", got, want)
	}
}

// waitForRows waits until a file of JSON Lines has that many.
func (p *process) waitForRows(t *testing.T, name string, n int) {
	t.Helper()
	p.waitFor(t, "rows", func() bool {
		text, _ := os.ReadFile(name) // it may not exist yet
		return strings.Count(string(text), "\n") >= n
	})
}
