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
	"slices"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
)

const duckDB = "DuckDB"

var recordsAgainstDuckDB = experiment{
	name: "records", rounds: 5,
	contenders: []contender{{name: clflow, measure: countWithJobs}, {name: duckDB, peer: true, measure: countWithDuckDB}},
	rows: []row{
		{"Parse, filter and count 40 million `station;temperature`, whole process", "s", ours("stations"),
			ref{duckDB, "stations"}, below(1).on(isPoCL)},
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
	rows               int
	wanted             string // station or host
	count              int
	digest             digest // of its groups
}

// writeStations has the shape of the One Billion Row Challenge.
func (f *recordFile) writeStations(w io.Writer, random *rand.Rand) {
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
	for range f.rows {
		k := random.IntN(len(names))
		fmt.Fprintf(w, "%s;%.1f\n", names[k], float64(k%30)+random.NormFloat64()*10)
		if k == 7 {
			f.count++
		}
	}
}

// writeHits is an access log of 2,000 requests a second to 200 hosts, up to five seconds out of order.
func (f *recordFile) writeHits(w io.Writer, random *rand.Rand) {
	line := `{"time":"%s","host":"web-%03d.example.org","path":"/api/v1/items/%d","status":%d,"bytes":%d,"latency":%.4f}` + "\n"
	if f.format == "csv" {
		line = "%s,web-%03d.example.org,/api/v1/items/%d,%d,%d,%.4f\n"
		fmt.Fprintln(w, "time,host,path,status,bytes,latency")
	}
	f.wanted = "web-007.example.org"
	start, statuses := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), []int{200, 200, 200, 200, 200, 200, 304, 404, 500, 503}
	for i := range f.rows {
		at := start.Add(time.Duration(i/2+random.IntN(5000)) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
		host := random.IntN(200)
		fmt.Fprintf(w, line, at, host, random.IntN(100000), statuses[random.IntN(len(statuses))],
			random.IntN(50000), random.ExpFloat64()*0.05)
		if host == 7 {
			f.count++
		}
	}
}

var recordInputs = []recordFile{
	{name: "tenth", format: "stations", rows: 4e6}, {name: "stations", format: "stations", rows: 40e6},
	{name: "csv", format: "csv", rows: 6e6}, {name: "json", format: "json", rows: 4e6},
	{name: "tenth-keys", format: "stations", rows: 1e6}, {name: "keys", format: "stations", rows: 10e6},
}

// recordFiles returns the inputs with these names, and writes those that are not there yet.
func (s *session) recordFiles(names ...string) (files []*recordFile, _ error) {
	for _, name := range names {
		i := slices.IndexFunc(s.records, func(f *recordFile) bool { return f.name == name })
		if i < 0 {
			f := recordInputs[slices.IndexFunc(recordInputs, func(f recordFile) bool { return f.name == name })]
			f.path = filepath.Join(s.scratch, name)
			if err := f.write(); err != nil {
				return nil, err
			}
			i = len(s.records)
			s.records = append(s.records, &f)
		}
		files = append(files, s.records[i])
	}
	return files, nil
}

func (f *recordFile) write() error {
	file, err := os.Create(f.path)
	if err != nil {
		return err
	}
	w, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
	switch {
	case strings.HasSuffix(f.name, "keys"):
		f.writeKeys(w, random)
	case f.format == "stations":
		f.writeStations(w, random)
	default:
		f.writeHits(w, random)
	}
	// Unless it is on disk now, writing it back would disturb a measurement.
	return errors.Join(w.Flush(), file.Sync(), file.Close())
}

// table returns the file as DuckDB reads it, with the types given.
func (f *recordFile) table() string {
	const hits = "columns={time: 'TIMESTAMP', host: 'VARCHAR', path: 'VARCHAR', status: 'INTEGER', bytes: 'BIGINT', latency: 'DOUBLE'}"
	return fmt.Sprintf(map[string]string{
		"stations": "read_csv(%s, auto_detect=false, header=false, delim=';', columns={name: 'VARCHAR', v: 'DOUBLE'})",
		"csv":      "read_csv(%s, auto_detect=false, header=true, " + hits + ")",
		"json":     "read_json(%s, format='newline_delimited', " + hits + ")",
	}[f.format], quoted(f.path))
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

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
	inputs, err := s.recordFiles("tenth", "stations", "csv", "json")
	if err != nil {
		return nil, err
	}
	all := figures{}
	var f *recordFile
	var got figures
	for _, f = range inputs {
		if isFirst { // which fills the driver's cache of compiled kernels
			_, _ = s.timeCount(ctx, f, s.program("jobs"), "count", f.format, f.path, f.wanted)
		}
		got, err = s.timeCount(ctx, f, s.program("jobs"), "count", f.format, f.path, f.wanted)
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
	cold, err := s.timeCount(ctx, f, "env", "POCL_CACHE_DIR="+cache, s.program("jobs"), "count", f.format, f.path, f.wanted)
	all["compile"] = max(cold["seconds"]-got["seconds"], 0)
	return all, err
}

func countWithDuckDB(ctx context.Context, s *session) (figures, error) {
	inputs, err := s.recordFiles("stations", "csv", "json")
	if err != nil {
		return nil, err
	}
	all := figures{}
	for _, f := range inputs {
		column := "host"
		if f.format == "stations" {
			column = "name"
		}
		query := fmt.Sprintf("SELECT 'count', count(*) FROM %s WHERE %s = %s", f.table(), column, quoted(f.wanted))
		got, err := s.timeCount(ctx, f, s.program("duckdb"), "-list", "-separator", " ", "-noheader", "-c", query)
		if err != nil {
			return nil, err
		}
		all[f.name] = got["seconds"]
	}
	return all, nil
}
