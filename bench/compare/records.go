package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
)

const duckDB = "DuckDB"

var recordsAgainstDuckDB = experiment{
	name: "records", rounds: 5,
	contenders: []contender{{name: clflow, measure: countWithJobs}, {name: duckDB, peer: true, measure: countWithDuckDB}},
	rows: []row{
		{"Parse, filter and count 40 million `station;temperature`, whole process", "s", ours("stations"), ref{duckDB, "stations"}, below(1).on(isPoCL)},
		{"6 million rows of CSV", "s", ours("csv"), ref{duckDB, "csv"}, below(1).on(isPoCL)},
		{"4 million lines of JSON", "s", ours("json"), ref{duckDB, "json"}, below(1).on(isPoCL)},
		{"The stations", "s", ours("stations"), ours("tenth"), atMost(12)},
		{"The most memory that any of them takes", "MB", ours("memory"), ref{}, below(250).on(isPoCL)},
		{"The stations", "MB", ours("stations-memory"), ours("tenth-memory"), atMost(1.2)},
		{"The first run on JSON, less a later one", "s", ours("compile"), ref{}, below(5).on(isPoCL)},
	},
}

// A recordFile is an input, and the answer to the question about it.
type recordFile struct {
	name, format, path string
	wanted             string // station or host
	count              int
}

// writeStations has the shape of the One Billion Row Challenge.
func (f *recordFile) writeStations(w io.Writer, random *rand.Rand, rows int) {
	syllables := []string{"ka", "lo", "mün", "são", "ber", "ti", "gra", "no", "vík", "sha", " de "}
	names := make([]string, 413)
	for i := range names {
		var middle strings.Builder
		for range 1 + random.IntN(4) {
			middle.WriteString(syllables[random.IntN(len(syllables))])
		}
		names[i] = fmt.Sprintf("%c%s%c", 'A'+i%26, &middle, 'a'+i/26)
	}
	f.wanted = names[7]
	for range rows {
		k := random.IntN(len(names))
		fmt.Fprintf(w, "%s;%.1f\n", names[k], float64(k%30)+random.NormFloat64()*10)
		if k == 7 {
			f.count++
		}
	}
}

// writeHits is an access log of 2,000 requests a second to 200 hosts, up to five seconds out of order.
func (f *recordFile) writeHits(w io.Writer, random *rand.Rand, rows int) {
	line := `{"time":"%s","host":"web-%03d.example.org","path":"/api/v1/items/%d","status":%d,"bytes":%d,"latency":%.4f}` + "\n"
	if f.format == "csv" {
		line = "%s,web-%03d.example.org,/api/v1/items/%d,%d,%d,%.4f\n"
		fmt.Fprintln(w, "time,host,path,status,bytes,latency")
	}
	f.wanted = "web-007.example.org"
	start, statuses := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), []int{200, 200, 200, 200, 200, 200, 304, 404, 500, 503}
	for i := range rows {
		at := start.Add(time.Duration(i/2+random.IntN(5000)) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
		host := random.IntN(200)
		fmt.Fprintf(w, line, at, host, random.IntN(100000), statuses[random.IntN(len(statuses))], random.IntN(50000), random.ExpFloat64()*0.05)
		if host == 7 {
			f.count++
		}
	}
}

func (s *session) makeRecords() error {
	if s.records != nil {
		return nil
	}
	for _, input := range []struct {
		name, format string
		rows         int
	}{{"tenth", "stations", 4e6}, {"stations", "stations", 40e6}, {"csv", "csv", 6e6}, {"json", "json", 4e6}} {
		f := &recordFile{name: input.name, format: input.format, path: filepath.Join(s.scratch, input.name)}
		file, err := os.Create(f.path)
		if err != nil {
			return err
		}
		w, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
		if f.format == "stations" {
			f.writeStations(w, random, input.rows)
		} else {
			f.writeHits(w, random, input.rows)
		}
		// Unless it is on disk now, writing it back would disturb a measurement.
		if err := errors.Join(w.Flush(), file.Sync(), file.Close()); err != nil {
			return err
		}
		s.records = append(s.records, f)
	}
	return nil
}

// timeCount returns the figures that a program prints, after checking its count, and its time as "seconds".
func (s *session) timeCount(ctx context.Context, f *recordFile, program string, args ...string) (figures, error) {
	start := time.Now()
	got, err := s.figuresOf(ctx, program, args...)
	if err != nil {
		return nil, err
	}
	got["seconds"] = time.Since(start).Seconds()
	if int(got["count"]) != f.count {
		return nil, fmt.Errorf("%w: it counts %v records in %s, and there are %d", work.ErrWrong, got["count"], f.name, f.count)
	}
	return got, nil
}

func countWithJobs(ctx context.Context, s *session) (figures, error) {
	isFirst := s.records == nil
	if err := s.makeRecords(); err != nil {
		return nil, err
	}
	all := figures{}
	var f *recordFile
	var got figures
	var err error
	for _, f = range s.records {
		if isFirst { // which fills the driver's cache of compiled kernels
			_, _ = s.timeCount(ctx, f, s.program("jobs"), f.format, f.path, f.wanted)
		}
		got, err = s.timeCount(ctx, f, s.program("jobs"), f.format, f.path, f.wanted)
		if err != nil {
			return nil, err
		}
		all[f.name], all[f.name+"-memory"] = got["seconds"], got["memory"]
		all["memory"] = max(all["memory"], got["memory"])
	}
	cache, err := os.MkdirTemp(s.scratch, "cache")
	if err != nil {
		return nil, err
	}
	cold, err := s.timeCount(ctx, f, "env", "POCL_CACHE_DIR="+cache, s.program("jobs"), f.format, f.path, f.wanted)
	all["compile"] = max(cold["seconds"]-got["seconds"], 0)
	return all, err
}

func countWithDuckDB(ctx context.Context, s *session) (figures, error) {
	if err := s.makeRecords(); err != nil {
		return nil, err
	}
	const hits = "columns={time: 'TIMESTAMP', host: 'VARCHAR', path: 'VARCHAR', status: 'INTEGER', bytes: 'BIGINT', latency: 'DOUBLE'}"
	queries := map[string]string{
		"stations": "read_csv('%s', auto_detect=false, header=false, delim=';', columns={name: 'VARCHAR', v: 'DOUBLE'}) WHERE name = '%s'",
		"csv":      "read_csv('%s', auto_detect=false, header=true, " + hits + ") WHERE host = '%s'",
		"json":     "read_json('%s', format='newline_delimited', " + hits + ") WHERE host = '%s'",
	}
	all := figures{}
	for _, f := range s.records[1:] {
		query := "SELECT 'count', count(*) FROM " + fmt.Sprintf(queries[f.format], strings.ReplaceAll(f.path, "'", "''"), f.wanted)
		got, err := s.timeCount(ctx, f, s.program("duckdb"), "-list", "-separator", " ", "-noheader", "-c", query)
		if err != nil {
			return nil, err
		}
		all[f.name] = got["seconds"]
	}
	return all, nil
}
