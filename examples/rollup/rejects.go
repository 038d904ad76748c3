package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

const mostShown = 10 // and then one a minute, so that a bad log floods nothing and a long run does not fall silent

// rejects counts, shows and saves the records that are in no row.
type rejects struct {
	console  *cli.Console
	input    input
	file     *os.File // may be nil
	lateCure string

	count, late int64
	lastShown   time.Time
}

// A reject is a line of the rejects file.
type reject struct {
	Source string `json:"source,omitempty"`
	Line   *int64 `json:"line,omitempty"` // or the offset or sequence of its message
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
	Base64 []byte `json:"base64,omitempty"` // of text that is not UTF-8, which JSON cannot hold
}

// open adds to the file of a run that may resume, since that does not reject the earlier records again.
func (r *rejects) open(name string, in input, resumes bool) (err error) {
	r.input = in
	r.lateCure = "raise -late, or -idle if the input had paused"
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if resumes {
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
		r.lateCure += ", and start afresh in another -checkpoint"
	}
	if name != "" {
		r.file, err = os.OpenFile(name, flags, 0o666)
	}
	return err
}

func (r *rejects) close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// add is for stage.OnReject, whose calls come one at a time.
func (r *rejects) add(e *stage.RecordError) error {
	bad := *e
	switch {
	case errors.Is(e, agg.ErrLate):
		r.late++
		bad.Err = errors.New("the record is late: " + r.lateCure)
	case r.input.isNoJSON(e) && r.input.isLive:
		bad.Err = r.input.withFormatHint(e.Err)
	case r.input.isNoJSON(e):
		return e // the parser would pass over a whole file of CSV as one bad record
	}
	r.count++
	if r.count <= mostShown || time.Since(r.lastShown) >= time.Minute {
		r.console.Say("%v", &bad)
		r.lastShown = time.Now()
	}
	return r.save(&bad)
}

// save does not buffer, so that the file of a live run can be followed.
func (r *rejects) save(e *stage.RecordError) error {
	if r.file == nil {
		return nil
	}
	line := reject{
		Source: e.Partition,
		Field:  strings.ToLower(e.Field),
		Reason: e.Err.Error(),
		Text:   textOf(e.Record),
	}
	if e.Line >= 0 {
		line.Line = &e.Line
	}
	if !utf8.ValidString(line.Text) {
		line.Base64 = []byte(line.Text)
	}
	encoder := json.NewEncoder(r.file)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

// textOf gives a record that was rejected after parsing, whose own text is gone, as a row of CSV.
func textOf(record any) string {
	h, ok := record.(hit)
	if !ok {
		return fmt.Sprint(record)
	}
	cells := []string{h.Time.Format(time.RFC3339Nano), h.Host, fmt.Sprint(h.Status), fmt.Sprint(h.Bytes), fmt.Sprint(h.Latency)}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{cells}) // a Builder cannot fail
	return strings.TrimSuffix(text.String(), "\n")
}

func (r *rejects) sumUp() {
	if r.count == 0 {
		return
	}
	where := "-rejects FILE would keep them"
	if r.file != nil {
		where = "they are in " + r.file.Name()
	}
	r.console.Say("records rejected: %d; %s", r.count, where)
	if r.late > 0 {
		r.console.Say("late among them: %d; %s", r.late, r.lateCure)
	}
}
