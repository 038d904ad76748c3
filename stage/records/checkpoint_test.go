package records_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/records"
)

type price struct {
	Name string
	Cost float32
}

func TestParsersResumeAnywhereInTheirText(t *testing.T) {
	short := records.MaxRecord(30)
	csv := func(text *stage.Stream[byte]) *stage.Stream[price] { return records.ParseCSV[price](text, short) }
	json := func(text *stage.Stream[byte]) *stage.Stream[price] { return records.ParseJSON[price](text, short) }
	lines := func(text *stage.Stream[byte]) *stage.Stream[price] {
		return stage.Map[price](records.Lines(text, short), "(T){x, i}")
	}
	long := strings.Repeat("x", 35)
	dev := cltest.Shared(t, "plain")
	for _, test := range []struct {
		parse func(*stage.Stream[byte]) *stage.Stream[price]
		text  string
		want  string
	}{
		{csv, "\uFEFFtitle\r\nCost; Name\r\n1,5; \"a\r\nb\";\r\n2.5; c;\r\n" + long + "\r3; d", "Name,Cost\n\"a\r\nb\",1.5\nd,3\n[5 6]"},
		{json, "{\"name\":\"a\",\n\"cost\":1}\n{]\n more\n{\"name\":\"b\",\"cost\":2}", "Name,Cost\na,1\nb,2\n[3]"},
		{json, `[{"name":"a","cost":1}, 7, {"name":"b","cost":2}]`, "Name,Cost\na,1\nb,2\n[1]"},
		{lines, "a\r\n" + long + "\nb", "Name,Cost\na,0\nb,1\n[2]"},
	} {
		var rejected []int64
		job := resumetest.NewJob(t, stage.OnReject(func(e *stage.RecordError) error {
			rejected = append(rejected, e.Line)
			return nil
		}))
		pieces := resumetest.Pieces(slices.Collect(slices.Chunk([]byte(test.text), 1))...)
		for _, end := range resumetest.EverEnding(len(pieces)) {
			job.Run(dev, func(p *stage.Pipeline) {
				files.Write(records.FormatCSV(test.parse(resumetest.Source(p, pieces, end))), job.Output)
			})
		}
		if got := fmt.Sprint(job.Results(), rejected); got != test.want {
			t.Errorf("%q: got %q; want %q", test.text, got, test.want)
		}
	}
}

func TestASavedHeaderIsMatchedWithTheFieldsOfTheNextRun(t *testing.T) {
	type wider struct {
		Tax  float32
		Name string
	}
	type stranger struct{ Colour string }
	dev, job := cltest.Shared(t, "plain"), resumetest.NewJob(t)
	pieces := resumetest.Pieces([]byte("name,cost,tax\na,1,2\n"), []byte("b,3,4\n"))
	job.Run(dev, func(p *stage.Pipeline) {
		files.Write(records.FormatCSV(records.ParseCSV[price](resumetest.Source(p, pieces, resumetest.End{Saved: 1}))), job.Output)
	})
	err := job.Try(dev, func(p *stage.Pipeline) {
		in := records.ParseCSV[stranger](resumetest.Source(p, pieces, resumetest.End{}))
		files.Write(records.FormatCSV(stage.Map[price](in, "(T){x.Colour, 0}")), job.Output)
	})
	if err == nil || !strings.Contains(err.Error(), "lacks Colour") {
		t.Errorf("got %v; want an error about Colour", err)
	}
	job.Run(dev, func(p *stage.Pipeline) {
		in := records.ParseCSV[wider](resumetest.Source(p, pieces, resumetest.End{}))
		files.Write(records.FormatCSV(stage.Map[price](in, "(T){x.Name, x.Tax}")), job.Output)
	})
	if got, want := job.Results(), "Name,Cost\na,1\nb,4\n"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}
