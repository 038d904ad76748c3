package agg_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestInServeARecordWithNoTimeFailsOnlyItsOwnCall(t *testing.T) {
	p, w := stage.New(cltest.Shared(t, "plain")), hourly
	w.Idle = 10 * time.Millisecond
	var rows *output[tally]
	call := stage.Serve(p, 3, time.Hour, func(sales *stage.Stream[sale]) *stage.Stream[sale] {
		rows = collect(tallies(sales, w))
		return sales
	})
	wait := launch(t, p)
	var calls sync.WaitGroup
	for _, s := range []sale{{hour(1).Add(-time.Millisecond), "a", 1}, {Shop: "timeless"}, {hour(1).Add(-time.Millisecond), "b", 1}} {
		calls.Go(func() {
			_, err := call(cltest.Context(t), s)
			if _, isRejected := errors.AsType[*stage.RecordError](err); isRejected != s.Time.IsZero() || !isRejected && err != nil {
				t.Errorf("the call for %v gives %v", s, err)
			}
		})
	}
	calls.Wait()
	rows.await(t, tally{"a", hour(0), 1}, tally{"b", hour(0), 1})
	p.Stop()
	wait()
}

func TestRowsAreNoAnswers(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	stage.Serve(p, 3, 0, func(sales *stage.Stream[sale]) *stage.Stream[tally] { return tallies(sales, hourly) })
	_, err := p.Run(cltest.Context(t))
	wantError(t, err, clmem.ErrInvalid, "one for each query")
}
