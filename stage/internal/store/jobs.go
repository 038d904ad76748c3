package store

import (
	"cmp"
	"context"

	"github.com/clflow/clflow/flow"
)

// Jobs are what a slot's device is given at one time.
type Jobs struct {
	Commands []flow.Command // uploads, steps and downloads
	maps     []flow.Command
	awaited  []Store // those that are on their way to the host

	job *flow.Job
}

// Empty reports whether there is nothing to start.
func (jobs *Jobs) Empty() bool { return len(jobs.Commands)+len(jobs.maps) == 0 }

// Awaits reports whether a store is on its way to the host.
func (jobs *Jobs) Awaits() bool { return len(jobs.awaited) > 0 }

// Start does not wait for the device. Whatever it returns, Wait must follow.
func (jobs *Jobs) Start(ctx context.Context) (err error) {
	if len(jobs.Commands) > 0 {
		jobs.job, err = flow.Start(ctx, jobs.Commands...)
	}
	// The maps are a job of their own because a job is not done until its mappings are unmapped,
	// and the commands' verdict is needed before that. The device still gets both at once.
	if err == nil && len(jobs.maps) > 0 {
		_, err = flow.Start(ctx, jobs.maps...)
	}
	if err != nil {
		jobs.awaited = nil
	}
	return err
}

// Wait returns when the commands have ended and the awaited stores are the host's. It takes each mapping
// even after a failure: an unclaimed one counts against MaxJobs, and holds back the slot's next chunk.
func (jobs *Jobs) Wait(ctx context.Context) (err error) {
	if jobs.job != nil {
		<-jobs.job.Done()
		err = jobs.job.Err()
	}
	for _, s := range jobs.awaited {
		err = cmp.Or(err, s.await(ctx))
	}
	return err
}

// Run is Start, and then Wait.
func (jobs *Jobs) Run(ctx context.Context) error {
	err := jobs.Start(ctx)
	return cmp.Or(err, jobs.Wait(ctx))
}
