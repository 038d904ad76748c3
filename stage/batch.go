package stage

import (
	"cmp"
	"context"

	"github.com/clflow/clflow/flow"
)

// A batch is what a slot's device is given at one time.
type batch struct {
	commands []flow.Command // uploads, steps and downloads
	maps     []flow.Command
	awaited  []store // those that are on their way to the host

	job *flow.Job
}

func (b *batch) empty() bool { return len(b.commands)+len(b.maps) == 0 }

// start does not wait for the device. Whatever it returns, wait must follow.
func (b *batch) start(ctx context.Context) (err error) {
	if len(b.commands) > 0 {
		b.job, err = flow.Start(ctx, b.commands...)
	}
	// The maps are a job of their own because a job is not done until its mappings are unmapped,
	// and the commands' verdict is needed before that. The device still gets both at once.
	if err == nil && len(b.maps) > 0 {
		_, err = flow.Start(ctx, b.maps...)
	}
	if err != nil {
		b.awaited = nil
	}
	return err
}

// wait returns when the commands have ended and the awaited stores are the host's. It takes each mapping
// even after a failure: an unclaimed one counts against MaxJobs, and holds back the slot's next chunk.
func (b *batch) wait(ctx context.Context) (err error) {
	if b.job != nil {
		<-b.job.Done()
		err = b.job.Err()
	}
	for _, s := range b.awaited {
		err = cmp.Or(err, s.await(ctx))
	}
	return err
}

func (b *batch) run(ctx context.Context) error {
	err := b.start(ctx)
	return cmp.Or(err, b.wait(ctx))
}
