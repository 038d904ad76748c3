package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

const header = "minute,sensor,count,mean,least,greatest\n"

const minute = 60_000

// telemetry runs the program, and returns its output and what it said.
func telemetry(ctx context.Context, in []byte, args ...string) (string, string, error) {
	var rows, said strings.Builder
	c := command{chunk: 500, log: log.New(&said, "", 0)}
	err := c.run(ctx, append(args, "-sensors", "8"), bytes.NewReader(in), &rows)
	return rows.String(), said.String(), err
}

func encode(records ...record) (data []byte) {
	for _, r := range records {
		data = r.appendTo(data)
	}
	return data
}

// plainRows is the job in plain Go, for records in any order.
func plainRows(records []record) string {
	groups := map[[2]int64][]float32{}
	for _, r := range records {
		key := [2]int64{r.Time / minute, int64(r.Sensor)}
		groups[key] = append(groups[key], r.Value)
	}
	rows := bytes.NewBufferString(header)
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }) {
		values, sum := groups[key], 0.0
		for _, v := range values {
			sum += float64(v)
		}
		fmt.Fprintf(rows, "%s,%d,%d,%v,%v,%v\n", time.Unix(60*key[0], 0).UTC().Format(time.RFC3339), key[1],
			len(values), sum/float64(len(values)), slices.Min(values), slices.Max(values))
	}
	return rows.String()
}

// checkRows allows the means to differ in their seventh digit.
func checkRows(t testing.TB, got, want string) {
	t.Helper()
	gotRows, gotErr := csv.NewReader(strings.NewReader(got)).ReadAll()
	wantRows, wantErr := csv.NewReader(strings.NewReader(want)).ReadAll()
	clitest.Check(t, cmp.Or(gotErr, wantErr))
	if len(gotRows) != len(wantRows) {
		t.Fatalf("%d rows:\n%.2000s\nwant %d:\n%.2000s", len(gotRows), got, len(wantRows), want)
	}
	for i, row := range gotRows {
		mean, err := strconv.ParseFloat(row[3], 64)
		if exact, _ := strconv.ParseFloat(wantRows[i][3], 64); err == nil && math.Abs(mean-exact) <= 6e-7*math.Abs(exact) {
			row[3] = wantRows[i][3]
		}
		if !slices.Equal(row, wantRows[i]) {
			t.Fatalf("row %d is %q; want %q", i, row, wantRows[i])
		}
	}
}

func TestRowsAreThoseOfPlainGo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var records []record
	for clock := int64(demoStart); len(records) < 400; clock += random.Int64N(2000) {
		if random.IntN(80) == 0 {
			clock += random.Int64N(4 * minute) // whole minutes may be missing
		}
		records = append(records, record{clock - random.Int64N(10_000), random.Uint32N(5), 100*random.Float32() - 20})
	}
	for _, dev := range []*clmem.Device{cltest.Open(t), cltest.Open(t, cltest.Discrete())} {
		for _, chunk := range []int{7, 1000} {
			var rows, said strings.Builder
			c := command{sensors: 5, chunk: chunk, late: 10 * time.Second, log: log.New(&said, "", 0)}
			in := input{reader: io.NopCloser(bytes.NewReader(encode(records...)))}
			clitest.Check(t, c.summarize(cltest.Context(t), dev, in, &rows))
			checkRows(t, rows.String(), plainRows(records))
			if said.Len() > 0 {
				t.Errorf("it said %q", &said)
			}
		}
	}
}

func TestMeanKeepsWhatAFloat32SumWouldLose(t *testing.T) {
	records := append([]record{{demoStart, 0, 1e8}}, slices.Repeat([]record{{demoStart, 0, 1}}, 998)...)
	rows, _, err := telemetry(cltest.Context(t), encode(append(records, record{demoStart, 0, -1e8})...))
	if want := header + "2026-01-01T00:00:00Z,0,1000,0.998,-1e+08,1e+08\n"; err != nil || rows != want {
		t.Errorf("%v; the rows are\n%swant\n%s", err, rows, want)
	}
}

func TestValuesAndTimesAtTheEndsOfTheirRange(t *testing.T) {
	const most = math.MaxFloat32
	earliest := time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	latest := time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	got, said, err := telemetry(cltest.Context(t), encode(
		record{math.MinInt64, 0, 1}, record{earliest, 0, 1},
		record{-60_001, 0, 2}, record{-1, 0, 3}, record{0, 0, 4}, record{math.MaxInt64, 0, 1},
		record{1, 1, most}, record{2, 1, most}, record{3, 2, most}, record{4, 2, 0}, record{5, 2, -most},
		record{6, 3, -most}, record{7, 3, -most}, record{8, math.MaxUint32, 1},
		record{1_700_000_000_000_000_000, 0, 1}, record{9, 0, 6}, record{latest, 0, 7},
	), "-sensors", "4")
	want := header + `1678-01-01T00:00:00Z,0,1,1,1,1
1969-12-31T23:58:00Z,0,1,2,2,2
1969-12-31T23:59:00Z,0,1,3,3,3
1970-01-01T00:00:00Z,0,2,5,4,6
1970-01-01T00:00:00Z,1,2,3.402823e+38,3.4028235e+38,3.4028235e+38
1970-01-01T00:00:00Z,2,3,0,-3.4028235e+38,3.4028235e+38
1970-01-01T00:00:00Z,3,2,-3.402823e+38,-3.4028235e+38,-3.4028235e+38
2262-01-01T00:00:00Z,0,1,7,7,7
`
	if err != nil || got != want || !strings.Contains(said, "3 with a time outside") {
		t.Errorf("%v, after %q; got\n%swant\n%s", err, said, got, want)
	}
}

func TestRecordsThatAreLeftOutAreCounted(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	kept := []record{
		{demoStart, 1, 5},
		{demoStart + 69_999, 1, 6},
		{demoStart + 59_999, 1, -7},
		{demoStart + 70_000, 7, math.MaxFloat32},
		{demoStart + 70_000, 6, 0},
	}
	rows, said, err := telemetry(cltest.Context(t), encode(append(kept,
		record{demoStart + minute, 8, 1}, record{demoStart + minute, 1, nan}, record{demoStart + minute, 1, inf},
		record{demoStart + 59_999, 1, 1}, record{0, 1, 1}, record{-1, 1, 1})...))
	clitest.Check(t, err)
	checkRows(t, rows, plainRows(kept))
	const want = "2026-01-01T00:01:00Z: records left out: 1 beyond -sensors, 2 NaN or infinite, 3 later than -late\n"
	if said != want {
		t.Errorf("it said %q; want %q", said, want)
	}
}

func TestCutLastRecordIsReportedAndCostsNothingElse(t *testing.T) {
	records := []record{{demoStart, 0, 1}, {demoStart + 75_000, 1, 2}, {demoStart + 121_000, 1, 3}}
	for n := range len(records) + 1 {
		path := filepath.Join(t.TempDir(), "cut.bin")
		clitest.Check(t, os.WriteFile(path, append(encode(records[:n]...), 1, 2, 3), 0o600))
		rows, _, err := telemetry(cltest.Context(t), nil, path)
		checkRows(t, rows, plainRows(records[:n]))
		clitest.WantError(t, err, "ends within a record")
	}
}

func TestConnectionsAreJoinedAndMinutesComeAsTheyEnd(t *testing.T) {
	said, stderr := io.Pipe()
	rows, stdout := io.Pipe()
	interrupt, stop := context.WithCancel(cltest.Context(t))
	defer stop()
	go func() {
		c := command{chunk: 3, log: log.New(stderr, "", 0)}
		err := c.run(interrupt, []string{"-port", "0", "-sensors", "8"}, nil, stdout)
		stdout.CloseWithError(err)
		stderr.CloseWithError(err)
	}()
	messages, lines := bufio.NewReader(said), bufio.NewReader(rows)
	next := func(r *bufio.Reader, want string) string {
		t.Helper()
		line, err := r.ReadString('\n')
		if err != nil || !strings.Contains(line, want) {
			t.Fatalf("read %q, with error %v; want %q", line, err, want)
		}
		return line
	}
	address := strings.Fields(next(messages, "listening on 127.0.0.1:"))[2]
	send := func(conn net.Conn, data []byte) net.Conn {
		t.Helper()
		var err error
		if conn == nil {
			conn, err = net.Dial("tcp", address)
			clitest.Check(t, err)
		}
		_, err = conn.Write(data)
		clitest.Check(t, err)
		return conn
	}

	// One sender pauses within a record, while another comes and is cut off.
	slow := encode(record{demoStart + 30_000, 1, 4}, record{demoStart + 70_000, 1, 9}, record{demoStart + 70_001, 1, 9})
	conn := send(nil, slow[:5])
	defer conn.Close()
	clitest.Check(t, send(nil, append(encode(record{demoStart, 1, 2}), 0xff)).Close())
	next(messages, "ends within a record")
	send(conn, slow[5:])
	next(lines, header)
	next(lines, "2026-01-01T00:00:00Z,1,2,3,2,4\n")
	stop()
	if rest, err := io.ReadAll(lines); err != nil || string(rest) != "2026-01-01T00:01:00Z,1,2,9,9,9\n" {
		t.Errorf("after the interrupt came %q, and %v", rest, err)
	}
}

func TestOneWrongClockCostsNoOtherRecord(t *testing.T) {
	var records []record
	for second := range int64(600) {
		records = append(records, record{demoStart + 1000*second, 0, 1})
	}
	records[30].Time += 3600_000
	rows, said, err := telemetry(cltest.Context(t), encode(records...))
	clitest.Check(t, err)
	checkRows(t, rows, plainRows(records))
	if said != "" {
		t.Errorf("it said %q", said)
	}
}

func TestLateZeroWaitsForNothing(t *testing.T) {
	kept := []record{{demoStart + 59_999, 0, 1}, {demoStart + minute, 0, 2}, {demoStart + minute, 0, 3}}
	rows, said, err := telemetry(cltest.Context(t), encode(append(kept, kept[0])...), "-late", "0")
	clitest.Check(t, err)
	checkRows(t, rows, plainRows(kept))
	if !strings.Contains(said, "1 later than -late") {
		t.Errorf("it said %q", said)
	}
}

func TestAQuietStreamGivesItsLastMinute(t *testing.T) {
	in, sender := io.Pipe()
	rows, stdout := io.Pipe()
	go func() {
		c := command{chunk: 500, log: log.New(io.Discard, "", 0)}
		stdout.CloseWithError(c.run(cltest.Context(t), []string{"-late", "0"}, in, stdout))
	}()
	_, err := sender.Write(encode(record{demoStart + 59_900, 0, 1}))
	clitest.Check(t, err)
	want := header + "2026-01-01T00:00:00Z,0,1,1,1,1\n"
	got := make([]byte, len(want))
	_, err = io.ReadFull(rows, got)
	clitest.Check(t, cmp.Or(err, sender.Close()))
	rest, err := io.ReadAll(rows)
	if err != nil || string(got)+string(rest) != want {
		t.Errorf("%v, after %q and %q; want %q", err, got, rest, want)
	}
}

func TestTextIsNotTakenForRecords(t *testing.T) {
	for _, lines := range []int{16, 17} {
		rows, _, err := telemetry(cltest.Context(t), bytes.Repeat([]byte("1767225600000,3,21.5\n"), lines))
		if err == nil || !strings.Contains(err.Error(), "16 bytes") || rows != header {
			t.Errorf("%d lines give %q, and the error %v", lines, rows, err)
		}
	}
}

func TestDemoNeedsNoInput(t *testing.T) {
	rows, said, err := telemetry(cltest.Context(t), nil, "-demo")
	if err != nil || said != "" || strings.Count(rows, "\n") != 1+5*4 {
		t.Errorf("%v, after %q; want 20 rows in\n%s", err, said, rows)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"-late 2m":      "-late must",
		"a b":           "one input",
		"-demo a":       "one input",
		"-demo -port 0": "one input",
		"-port 0 a":     "one input",
		"nowhere.bin":   "nowhere.bin",
		"-port 99999":   "invalid port",
	} {
		rows, _, err := telemetry(t.Context(), nil, strings.Fields(args)...)
		clitest.WantError(t, err, want)
		if rows != "" {
			t.Errorf("telemetry %s wrote %q", args, rows)
		}
	}
}
