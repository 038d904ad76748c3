package flow

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// Job is the commands of one [Start]. A job that nobody waits for still completes and leaves nothing behind.
type Job struct{ job engine.Job }

// Start enters the commands in the order, as a whole, and returns without waiting for them.
// They may be on several devices.
//
// It checks everything first: if it returns an error, nothing ran and nothing changed.
//
// It blocks, until ctx ends, while a device has clmem.MaxJobs unfinished jobs, and blocked calls are served in
// turn. While any mapping is claimed, the jobs that wait for a mapping's holder do not count, so a holder can always
// go on; see [ErrLimit]. A job may have 16,777,216 commands and groups.
//
// When ctx ends, the commands that the driver does not have yet are dropped, and unclaimed
// mappings are unmapped. The rest run out before the job is done. Done does not wait for what
// a dropped command waited for, except on a device that is more than 8,192 commands behind.
func Start(ctx context.Context, cmds ...Command) (*Job, error) { return start(ctx, cmds, false) }

func start(ctx context.Context, cmds []Command, wait bool) (*Job, error) {
	j := new(Job)
	if err := command.Start(ctx, &j.job, wait, cmds); err != nil {
		return nil, fmt.Errorf("flow: %w", err)
	}
	return j, nil
}

// Run starts the commands and waits until the job is done, even if ctx ends first.
// When it returns, the host slices are therefore the caller's again.
func Run(ctx context.Context, cmds ...Command) error {
	j, err := start(ctx, cmds, true)
	if err != nil {
		return err
	}
	return j.Err()
}

// Done returns a channel that is closed when the device has let go of every host
// slice of the job, and its mappings are unmapped.
func (j *Job) Done() <-chan struct{} { return j.job.Done() }

// Err returns nil until the job is done. Then, if any command failed, the error leads with the first.
// It also matches the first failure of each other kind: a command's own, [ErrSpoiled], and an interruption.
func (j *Job) Err() error {
	if j == nil {
		return fmt.Errorf("flow: %w", errs.Invalidf("the job is nil"))
	}
	return j.job.Err()
}

// Wait blocks until the job is done and returns its error. If ctx ends first it returns
// ctx's error: the job then goes on, and may still be using its host slices.
func (j *Job) Wait(ctx context.Context) error {
	if j == nil {
		return j.Err()
	}
	if ctx == nil {
		return fmt.Errorf("flow: %w", errs.Invalidf("the context is nil"))
	}
	select {
	case <-j.Done():
	case <-ctx.Done():
	}
	select {
	case <-j.Done():
		return j.Err()
	default:
		return ctx.Err()
	}
}
