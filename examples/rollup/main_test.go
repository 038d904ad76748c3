package main

import (
	"net"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/examples/internal/clitest"
)

// Each pair of -window and -late takes seconds to compile, so the tests share this one and the two defaults.
const (
	shortWindow = "1s"
	shortLate   = "100ms"
)

func TestFilesInAnyOrderGiveThePlainLoopsRows(t *testing.T) {
	t.Chdir(t.TempDir())
	hits := randomHits(2000)
	older, newer := hits[:1230], hits[1230:]
	slices.Reverse(older)
	clitest.WriteFile(t, "log.csv", asCSV(newer))
	clitest.WriteFile(t, "log.csv.1.gz", clitest.Gzipped(t, asCSV(older)))
	clitest.WriteFile(t, "log.JSONL", asJSON(newer))
	clitest.WriteFile(t, "log.old", asJSON(older))

	start(t, "log.csv", "log.csv.1.gz", "-o", "rows.jsonl").wantExit(t, exitOK)
	wantRows(t, readJSON[row](t, "rows.jsonl"), plainRows(hits, time.Minute))
	start(t, "log.JSONL", "log.old", "-o", "rows").wantExit(t, exitOK)
	wantRows(t, readCSV(t, "rows"), plainRows(hits, time.Minute))
}

func TestDemoHasOneBadMinute(t *testing.T) {
	t.Chdir(t.TempDir())
	start(t, "-demo", "-o", "rows.csv").wantExit(t, exitOK)
	rows := readCSV(t, "rows.csv")
	bad := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.Errors == 0 })
	if len(rows) != 15 || len(bad) != 1 {
		t.Errorf("the rows are %v", rows)
	}
}

func TestRejectsAreCountedAndKept(t *testing.T) {
	t.Chdir(t.TempDir())
	hits := randomHits(200)
	const (
		wrong  = "/<a>,2026-03-01T09:03:00Z,a,OK,1,1"
		latin1 = "/,2026-03-01T09:03:00Z,b\xfccher,200,1,1"
		late   = "2026-03-01T09:00:00Z,a,200,1,NaN"
	)
	clitest.WriteFile(t, "log.csv", asCSV(hits)+wrong+"\n"+latin1+"\n"+strings.Repeat("/,"+late+"\n", 20))

	p := start(t, "log.csv", "-late", liveLate, "-rejects", "bad", "-o", "rows.csv")
	p.wantExit(t, exitRejected, "log.csv, line 202", "records rejected: 22; they are in bad", "late among them: 20; raise -late")
	wantRows(t, readCSV(t, "rows.csv"), plainRows(hits, time.Minute))
	if strings.Count(p.said.String(), "\n") != mostShown+2 || strings.Contains(p.said.String(), clitest.EraseLine) {
		t.Errorf("it said %q", &p.said)
	}

	got := readJSON[reject](t, "bad")
	for i := range got {
		clitest.WantParts(t, got[i].Reason, []string{`"OK"`, "UTF-8", "-late"}[min(i, 2)])
		got[i].Reason = ""
	}
	want := []reject{
		{Source: "log.csv", Line: new(int64(202)), Field: "status", Text: wrong},
		{Source: "log.csv", Line: new(int64(203)), Field: "host", Text: strings.ToValidUTF8(latin1, "\uFFFD"), Base64: []byte(latin1)},
	}
	want = append(want, slices.Repeat([]reject{{Source: "log.csv", Text: late}}, 20)...)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the rejects are\n%+v\nand not\n%+v", got, want)
	}
	clitest.WantParts(t, string(clitest.ReadFile(t, "bad")), wrong)
}

func TestMistakesFailAndNameTheCure(t *testing.T) {
	t.Chdir(t.TempDir())
	hits := randomHits(3)
	clitest.WriteFile(t, "a.csv", asCSV(hits))
	clitest.WriteFile(t, "b.json", asJSON(hits))
	clitest.Check(t, os.Link("a.csv", "link"))
	for args, want := range map[string]string{
		"a.csv b.json":                          "a.csv is CSV and b.json is JSON",
		"-from json b.json a.csv -o x":          "read as JSON; -from",
		"-from csv b.json -o x":                 "read as CSV; -from",
		"-from xml a.csv":                       "csv or json",
		"a.csv -o link":                         "is the input",
		"a.csv -rejects ./a.csv":                "is the input",
		"a.csv -trace a.csv":                    "is the input",
		"a.csv -o x -rejects x":                 "two outputs",
		"a.csv -rejects -":                      "name of a file",
		"a.csv -o rows.csv.gz":                  "not packed",
		"missing.csv -rejects a.csv":            "missing.csv",
		"a.csv -demo":                           "only one",
		"a.csv -late 0":                         "above zero",
		"a.csv -window 0":                       "-window",
		"a.csv -idle -1s":                       "-idle",
		"-demo -checkpoint state -o x":          "read again",
		"a.csv -checkpoint state":               "needs -o",
		"a.csv -until-end":                      "for a broker",
		"a.csv kafka://127.0.0.1:1/t":           "only input",
		"kafka://127.0.0.1:1":                   "kafka://HOST:PORT/TOPIC",
		"kafka://127.0.0.1:1/t?group=g":         "needs -checkpoint",
		"kafka://127.0.0.1:1/t?partitions=0":    "only partition and group",
		"kafka://127.0.0.1:1/t?partition=0,1":   "partition=0&partition=1",
		"a.csv -to csv -o nats://127.0.0.1:1/s": "as JSON",
		"-port 0 -late end":                     "no end",
	} {
		t.Run(args, func(t *testing.T) { start(t, strings.Fields(args)...).wantExit(t, exitFailed, want) })
	}
	if string(clitest.ReadFile(t, "a.csv")) != asCSV(hits) {
		t.Error("the input has changed")
	}
}

func TestInterruptedFilesAreAFailure(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.WriteFile(t, "log.csv", asCSV(randomHits(3)))
	p := start(t, "log.csv", "-o", "rows.csv")
	p.interrupt()
	p.wantExit(t, exitFailed, "interrupted")
}

func TestPipeGivesMinutesAsTheyCloseAndTheRestAtAnInterrupt(t *testing.T) {
	t.Chdir(t.TempDir())
	hits := randomHits(150)
	pipe := pipeToStdin(t)
	p := start(t, "-idle", "0", "-to", "json", "-o", "rows")
	clitest.Send(t, pipe, asCSV(hits))
	closed := plainRows(hits[:120], time.Minute)
	p.waitForRows(t, "rows", len(closed))
	wantRows(t, readJSON[row](t, "rows"), closed)
	p.interrupt()
	p.wantExit(t, exitOK)
	wantRows(t, readJSON[row](t, "rows"), plainRows(hits, time.Minute))
}

func TestQuietPortGivesItsLastWindow(t *testing.T) {
	t.Chdir(t.TempDir())
	p := start(t, "-port", "0", "-from", "json", "-window", shortWindow, "-late", shortLate, "-idle", "100ms", "-o", "rows.json")
	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)
	p.waitFor(t, "the port", func() bool { return listening.MatchString(p.said.String()) })
	conn, err := net.Dial("tcp", listening.FindStringSubmatch(p.said.String())[1])
	clitest.Check(t, err)
	defer conn.Close()

	hits := randomHits(5)
	clitest.Send(t, conn, "time,host\n"+asJSON(hits))
	p.waitForRows(t, "rows.json", len(hits))
	p.interrupt()
	p.wantExit(t, exitRejected, "read as JSON; -from", "records rejected: 1;")
	wantRows(t, readJSON[row](t, "rows.json"), plainRows(hits, time.Second))
}
