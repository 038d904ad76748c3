package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/errs"
)

// A job keeps the earliest error of each of these kinds, so that none hides another.
const (
	ownFailure = iota
	spoiledInput
	interrupted
	failureKinds
)

// stepError is the error of the command at an index.
type stepError struct {
	err         error
	index, kind int
}

func (e *execution) report(o *op) {
	if o.Kind == Segment {
		return // its members have been reported
	}
	kind := ownFailure
	if o.inheritedCause() != nil {
		kind = spoiledInput
	} else if o.interrupted {
		kind = interrupted
	}
	if kept := &e.failures[kind]; kept.err == nil || o.index < kept.index {
		*kept = stepError{o.blame(o.err), o.index, kind}
	}
}

// outcome is the error of a job whose commands have all ended.
func (e *execution) outcome() error {
	var failures jobError
	for _, failure := range e.failures {
		if failure.err != nil {
			failures = append(failures, failure)
		}
	}
	for _, d := range e.devices {
		if d.lost != nil {
			failures = append(failures, stepError{err: d.lost, index: e.commands})
		}
	}
	if failures == nil {
		return nil
	}
	slices.SortStableFunc(failures, func(a, b stepError) int { return cmp.Compare(a.index, b.index) })
	sorted := failures // on the heap only if there are any
	return &sorted
}

// jobError leads with the error that a serial run would meet first, and matches them all.
type jobError []stepError

func (e *jobError) Error() string {
	message := "flow: " + errs.Text((*e)[0].err)
	for _, later := range (*e)[1:] {
		// Spoiled input mostly repeats the first error.
		if text := errs.Text(later.err); later.kind != spoiledInput && !strings.Contains(message, text) {
			message += "; " + text
		}
	}
	return message
}

func (e *jobError) Unwrap() []error {
	all := make([]error, len(*e))
	for i, failure := range *e {
		all[i] = failure.err
	}
	return all
}
