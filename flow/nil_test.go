package flow_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func TestNilIsNamed(t *testing.T) {
	f := setUp(t)
	var (
		ctx   context.Context
		job   *flow.Job
		graph *flow.Graph
		trace *flow.Trace
	)
	f.fails(job.Err(), clmem.ErrInvalid, "the job is nil")
	f.fails(job.Wait(f.ctx), clmem.ErrInvalid, "the job is nil")
	f.fails(graph.WriteDOT(io.Discard), clmem.ErrInvalid, "the graph is nil")
	f.fails(trace.WriteJSON(io.Discard), clmem.ErrInvalid, "the trace is nil")
	f.fails(trace.WriteSVG(io.Discard), clmem.ErrInvalid, "the trace is nil")
	flow.BeginSpan(ctx, "lane", "name")()

	defer func() { f.mentions(fmt.Sprint(recover()), "the context is nil") }()
	flow.WithTrace(ctx, new(flow.Trace))
}
