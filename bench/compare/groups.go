package main

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
)

var groupsAgainstDuckDB = experiment{
	name: "groups", rounds: 5,
	contenders: []contender{{name: clflow, measure: groupWithJobs}, {name: duckDB, peer: true, measure: groupWithDuckDB}},
	rows: []row{
		{"Sum up 40 million `station;temperature` by station, whole process", "M/s", ours("stations"),
			ref{duckDB, "stations"}, atLeast(2).on(isPoCL)},
		{"6 million rows of CSV by host and minute", "M/s", ours("csv"), ref{duckDB, "csv"}, atLeast(1.5).on(isPoCL)},
		{"4 million lines of JSON, the same", "M/s", ours("json"), ref{duckDB, "json"}, atLeast(1.2).on(isPoCL)},
		{"The most memory that any of them takes", "MB", ours("memory"), ref{}, below(250).on(isPoCL)},
		{"The stations, against a tenth of them", "MB", ours("stations-memory"), ours("tenth-memory"), atMost(1.2)},
		{"10 million stations of one line each", "M/s", ours("keys"), ref{duckDB, "keys"}, target{}},
		{"The same, against a million", "M/s", ours("keys"), ours("tenth-keys"), atLeast(0.8)},
		{"Their memory", "MB", ours("keys-memory"), ours("tenth-keys-memory"), atMost(12)},
	},
}

var saving = experiment{
	name: "saving", rounds: 7,
	contenders: []contender{{name: clflow, measure: saveWithJobs("save")}, {name: unsaved, measure: saveWithJobs("group")}},
	rows: []row{
		{"6 million rows of CSV by host and minute, with a Checkpoint each second", "M/s", ours("csv"), ref{unsaved, "csv"}, atLeast(0.91)},
		{"40 million `station;temperature`, the same", "M/s", ours("stations"), ref{unsaved, "stations"}, target{}},
		{"A million stations of one line each, the same", "M/s", ours("tenth-keys"), ref{unsaved, "tenth-keys"}, target{}},
	},
}

const unsaved = "no Checkpoint"

// writeKeys gives each line a station of its own, in no order.
func (f *recordFile) writeKeys(w io.Writer, random *rand.Rand) {
	for _, k := range random.Perm(f.rows) {
		fmt.Fprintf(w, "station %d;%.1f\n", k, random.NormFloat64()*10)
	}
}

func (s *session) groupInputs() ([]*recordFile, error) {
	return s.recordFiles("tenth", "stations", "csv", "json", "tenth-keys", "keys")
}

// timeGroups runs a program that writes rows to a file, and checks them against those of the run before.
func (s *session) timeGroups(ctx context.Context, f *recordFile, all figures, output, program string, args ...string) error {
	start := time.Now()
	got, err := s.figuresOf(ctx, program, args...)
	if err != nil {
		return err
	}
	all[f.name], all[f.name+"-memory"] = float64(f.rows)/1e6/time.Since(start).Seconds(), got["memory"]
	defer os.Remove(output) //nolint:errcheck // it is in the scratch folder
	d, err := digestOf(output)
	if err != nil {
		return err
	}
	if f.digest.exact != 0 && (d.exact != f.digest.exact || math.Abs(d.means-f.digest.means) > 1e-9*d.magnitudes) {
		return fmt.Errorf("%w: its rows for %s differ from those of the run before", work.ErrWrong, f.name)
	}
	f.digest = d
	return nil
}

// A digest stands for rows in any order, whose last cell but one is a mean.
type digest struct {
	exact             uint64  // of all other cells
	means, magnitudes float64 // each weighted by the rest of its row
}

func digestOf(path string) (d digest, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan(); lines.Scan(); { // which passes over the header
		cells := strings.Split(lines.Text(), ",")
		mean, err := strconv.ParseFloat(cells[len(cells)-2], 64)
		if err != nil {
			return d, err
		}
		cells[len(cells)-2] = ""
		var hash uint32
		for _, cell := range cells {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				cell = strconv.FormatFloat(number+0, 'x', -1, 64)
			}
			hash = crc32.Update(hash, crc32.IEEETable, []byte(cell))
		}
		d.exact += uint64(hash)
		d.means += float64(hash) * mean
		d.magnitudes += float64(hash) * math.Abs(mean)
	}
	return d, lines.Err()
}

func groupWithJobs(ctx context.Context, s *session) (figures, error) {
	inputs, err := s.groupInputs()
	if err != nil {
		return nil, err
	}
	all, err := s.timeJobs(ctx, "group", inputs)
	if err != nil {
		return nil, err
	}
	all["memory"] = max(all["stations-memory"], all["csv-memory"], all["json-memory"])
	return all, nil
}

func saveWithJobs(job string) func(context.Context, *session) (figures, error) {
	return func(ctx context.Context, s *session) (figures, error) {
		inputs, err := s.recordFiles("csv", "stations", "tenth-keys")
		if err != nil {
			return nil, err
		}
		return s.timeJobs(ctx, job, inputs)
	}
}

func (s *session) timeJobs(ctx context.Context, job string, inputs []*recordFile) (figures, error) {
	all, output := figures{}, filepath.Join(s.scratch, "rows.csv")
	for _, f := range inputs {
		run := func() error {
			return s.timeGroups(ctx, f, all, output, s.program("jobs"), job, f.format, f.path, output)
		}
		if f.digest.exact == 0 { // this fills the driver's cache of compiled kernels
			_ = run()
		}
		if err := run(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func groupWithDuckDB(ctx context.Context, s *session) (figures, error) {
	inputs, err := s.groupInputs()
	all, output := figures{}, filepath.Join(s.scratch, "rows.csv")
	for _, f := range inputs {
		query := "SELECT name, count(*), min(v), avg(v), max(v) FROM " + f.table() + " GROUP BY name"
		if f.format != "stations" {
			query = "SELECT epoch_ms(time) // 60000 * 60, host, count(*), count(*) FILTER (status >= 500), sum(bytes), " +
				"min(latency), avg(latency), max(latency) FROM " + f.table() + " GROUP BY 1, 2"
		}
		if strings.HasPrefix(f.name, "tenth") {
			continue
		}
		if err := s.timeGroups(ctx, f, all, output, s.program("duckdb"), "-c", "COPY ("+query+") TO "+quoted(output)); err != nil {
			return nil, err
		}
	}
	return all, err
}
