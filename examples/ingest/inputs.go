package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/stage"
)

// linger is the longest that a line waits for others to share its chunk.
const linger = 10 * time.Millisecond

// errReported ends a run whose trouble the user has been told of.
var errReported = errors.New("some input could not be read")

// filterInputs filters the files and the connections, until they end or interrupt does. That ends
// each input, and not the pipeline, so that a part of a line is finished too.
func (c *command) filterInputs(ctx, interrupt context.Context, d *dataflow) error {
	interrupt, stopReading := context.WithCancel(interrupt)
	defer stopReading()
	d.files = &files{command: c, interrupt: interrupt, console: d.console, left: c.files}
	var listener net.Listener
	if c.listen != "" {
		tcp, err := net.Listen("tcp", onLoopback(c.listen))
		if err != nil {
			return err
		}
		d.console.Say("listening on %s", tcp.Addr())
		context.AfterFunc(interrupt, func() { _ = tcp.Close() })
		listener = &connections{Listener: tcp, interrupt: interrupt, console: d.console}
	}
	d.printMatches(listener)
	_, err := d.Run(ctx)
	if long, ok := errors.AsType[longLineError](err); ok {
		return long
	}
	return cmp.Or(err, d.files.verdict())
}

// reject decides about a line that is longer than a chunk. A sender cannot be asked for the rest again,
// so its connection goes on.
func (d *dataflow) reject(e *stage.RecordError) error {
	long, ok := errors.AsType[*stage.RecordTooLongError](e)
	switch {
	case !ok:
		return e
	case e.Partition == "" || e.Partition == e.Stage:
		return d.files.blame(long)
	}
	trouble := longLineError{input: "connection from " + e.Partition, offset: long.Offset, limit: long.Limit - 1}
	d.console.Say("%v; that line is left out", trouble)
	return nil
}

type longLineError struct {
	input  string
	offset int64
	limit  int
}

func (e longLineError) Error() string {
	limit := english.Plural(e.limit, "byte", "")
	return fmt.Sprintf("%s: the line at offset %d is longer than a chunk of %s; raise -chunk", e.input, e.offset, limit)
}
