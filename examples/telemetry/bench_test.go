package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

const recordSize = 16

// BenchmarkAgainstPlainGo sums up a file of 1 GiB, of 1,000 sensors at 10 Hz, in turn with the pipeline and
// with a loop on one core. It reports how many times as fast the pipeline is, from the best time of each.
func BenchmarkAgainstPlainGo(b *testing.B) {
	const size, sensors = 1 << 30, 1000
	path := filepath.Join(b.TempDir(), "records.bin")
	random := rand.New(rand.NewPCG(5, 6))
	clitest.Check(b, cli.WriteFile(path, func(w io.Writer) (err error) {
		var data []byte
		for i := int64(0); i < size/recordSize && err == nil; i++ {
			data = record{demoStart + i/10, random.Uint32N(sensors), 10 + 20*random.Float32()}.appendTo(data[:0])
			_, err = w.Write(data)
		}
		return err
	}))
	timed := func(job func(io.Reader, io.Writer) error) (string, time.Duration) {
		f, err := os.Open(path)
		clitest.Check(b, err)
		defer f.Close()
		var rows strings.Builder
		began := time.Now()
		clitest.Check(b, job(f, &rows))
		return rows.String(), time.Since(began)
	}
	dev := cltest.Open(b)
	pipeline := func(in io.Reader, out io.Writer) error {
		c := command{sensors: sensors, chunk: chunkLen, late: 10 * time.Second, log: log.Default()}
		return c.summarize(b.Context(), dev, input{reader: io.NopCloser(in)}, out)
	}
	plain := func(in io.Reader, out io.Writer) error { return plainLoop(in, out, sensors) }

	got, ours := timed(pipeline)
	want, theirs := timed(plain)
	checkRows(b, got, want)
	for b.Loop() {
		_, first := timed(pipeline)
		_, second := timed(plain)
		ours, theirs = min(ours, first), min(theirs, second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds(), "s")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x-plain-Go")
}

// plainLoop is the job as a careful Go programmer would write it: large reads, and arrays rather than maps.
func plainLoop(in io.Reader, out io.Writer, sensors int) error {
	type summary struct {
		count           int
		sum             float64
		least, greatest float32
	}
	none := slices.Repeat([]summary{{least: math.MaxFloat32, greatest: -math.MaxFloat32}}, sensors)
	tables := [2][]summary{slices.Clone(none), slices.Clone(none)}
	open := int64(0) // the earliest minute in the tables
	csv := bufio.NewWriter(out)
	closeMinutes := func(upTo int64) {
		for m := open; m < min(upTo, open+2); m++ {
			when := time.Unix(60*m, 0).UTC().Format(time.RFC3339)
			for sensor, s := range tables[m&1] {
				if s.count > 0 {
					fmt.Fprintf(csv, "%s,%d,%d,%.9g,%v,%v\n", when, sensor, s.count, s.sum/float64(s.count), s.least, s.greatest)
				}
			}
			copy(tables[m&1], none)
		}
		open = upTo
	}
	fmt.Fprint(csv, header)
	block := make([]byte, 256<<10)
	for {
		n, err := io.ReadFull(in, block)
		for data := block[:n]; len(data) >= recordSize; data = data[recordSize:] {
			ms := int64(binary.LittleEndian.Uint64(data))
			sensor := int(binary.LittleEndian.Uint32(data[8:]))
			value := math.Float32frombits(binary.LittleEndian.Uint32(data[12:]))
			if key := (ms - 10_000) / minute; key > open {
				closeMinutes(key)
			}
			if m := ms / minute; m >= open && sensor < sensors && value-value == 0 {
				s := &tables[m&1][sensor]
				s.count++
				s.sum += float64(value)
				if value < s.least {
					s.least = value
				}
				if value > s.greatest {
					s.greatest = value
				}
			}
		}
		if err != nil {
			closeMinutes(open + 2)
			return csv.Flush()
		}
	}
}
