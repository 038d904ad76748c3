//go:build unix

package crash

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/internal/disk"
	"github.com/clflow/clflow/stage/records"
)

// A job is all that a worker is told. Every job has the same kernels, since they take seconds to compile.
type job struct {
	Dir      string
	From, To place
	Depth    int
	Freezes  bool // the worker stops itself in its first save
}

const (
	saveEvery = time.Millisecond
	chunkTime = 2 * time.Millisecond // at least, so that saves come between the chunks
)

// The checkpoint and the output are in folders apart, so that syncing one does nothing for the other.
func (j job) folder() string      { return filepath.Join(j.Dir, "work", "state") }
func (j job) saved() string       { return filepath.Join(j.folder(), "checkpoint") }
func (j job) journalName() string { return filepath.Join(j.Dir, "journal") }

// describe names a call of the disk alike in every job.
func (j job) describe(c disk.Call) string {
	name, isWithin := strings.CutPrefix(c.Name, j.Dir+"/")
	if !isWithin {
		name = "a folder above"
	}
	return c.Verb + " " + name
}

// A life is one run of a job.
type life struct {
	job
	*journal
	onChunk      func()
	onLastWindow func() // is called before its rows are saved
	conns        []*nats.Conn
}

func (j job) newLife() *life { return &life{job: j, onChunk: func() {}, onLastWindow: func() {}} }

func (l *life) run(ctx context.Context, dev *clmem.Device) (err error) {
	l.journal, err = openJournal(l.journalName())
	if err != nil {
		return err
	}
	defer l.close()
	p := stage.New(dev, stage.Checkpoint(l.folder(), saveEvery), stage.Depth(l.Depth), stage.OnReject(l.noteRejected))
	text, err := l.read(p)
	if err != nil {
		return err
	}
	events := records.ParseCSV[event](text)
	l.watch(events)
	rows := agg.Group[row](events, agg.Fields{
		"Start":  agg.Window{Time: "x.Time", Size: windowSize, Late: windowLate},
		"Shop":   agg.Key("x.Shop"),
		"Count":  agg.Count(),
		"Total":  agg.Sum("x.Price"),
		"Median": agg.Quantile("x.Took", 0.5),
		"Note":   agg.Last("x.Note", "x.Rank"),
	})
	stage.ToFunc(rows, l.noteRows)
	if err := l.write(rows); err != nil {
		return err
	}
	_, err = p.Run(ctx)
	return err
}

func (l *life) close() {
	_ = l.file.Close() // its writes have reported their errors
	for _, conn := range l.conns {
		conn.Close()
	}
}

// watch notes which events are read, and which of those the pipeline then calls safe.
func (l *life) watch(events *stage.Stream[event]) {
	var ids stage.Var[string]
	stage.Visit(events, "watch", func(_ context.Context, c *stage.Chunk, events []event) error {
		*ids.At(c) = ""
		if len(events) == 0 {
			return nil
		}
		l.onChunk()
		time.Sleep(chunkTime)
		*ids.At(c) = fmt.Sprint(events[0].ID, events[len(events)-1].ID)
		return l.note(noteRead, *ids.At(c))
	})
	events.Pipeline().AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
		if failure == nil && *ids.At(c) != "" {
			return l.note(noteSafe, *ids.At(c))
		}
		return nil
	})
}

func (l *life) noteRows(_ context.Context, _ *stage.Chunk, rows []row) error {
	var texts []string
	for _, r := range rows {
		texts = append(texts, r.text())
	}
	if slices.ContainsFunc(rows, row.isLast) {
		l.onLastWindow()
	}
	return l.note(noteRow, texts...)
}

func (l *life) noteRejected(e *stage.RecordError) error {
	if late, isEvent := e.Record.(event); isEvent && errors.Is(e, agg.ErrLate) {
		return l.note(noteRejected, fmt.Sprint("late ", late.ID))
	}
	if text, isText := e.Record.(string); isText && e.Field == "Price" {
		id, _, _ := strings.Cut(text, ",")
		return l.note(noteRejected, "bad "+id)
	}
	return e
}

// pass makes a call of the disk.
func (l *life) pass(c disk.Call, do func([]byte) error) error {
	if c.Verb == "truncate" {
		return errors.Join(l.note(noteEmptied, c.Name), do(nil))
	}
	return do(c.Data)
}
