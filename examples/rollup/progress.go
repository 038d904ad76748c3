package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/stage"
)

// progress says how far the run has come, and what the next rows wait for.
func progress(s stage.Stats, f format, t timing) string {
	if len(s.Groups) == 0 {
		return ""
	}
	read := humanize.BytesN(uint64(s.BytesIn), 3)
	open := english.Plural(int(s.Groups[0].Open), "row", "")
	return fmt.Sprintf("%s, %s rejected, %s open; %s", read, humanize.Comma(s.Rejected), open, waitsFor(s, f, t))
}

// waitsFor speaks of flags, where the group's own Status speaks of agg.Window's fields.
func waitsFor(s stage.Stats, f format, t timing) string {
	group := s.Groups[0]
	hasTime := !group.Time.IsZero()
	switch {
	case s.BytesIn > 0 && group.Open == 0 && !hasTime:
		return fmt.Sprintf("no record in %s yet (see -from)", f)
	case group.Open == 0:
		return "waiting for records"
	case t.late == 0:
		return "they come at the end (see -late)"
	case !hasTime && group.HeldBy != "":
		return "waiting for " + sourceName(group.HeldBy)
	case !hasTime:
		return "waiting for records"
	case group.HeldBy != "":
		return sourceName(group.HeldBy) + " is at " + group.Time.Format(time.TimeOnly) + " UTC"
	}
	return "the input is quiet, at " + group.Time.Format(time.TimeOnly) + " UTC"
}

func sourceName(partition string) string {
	if partition == standard {
		return "the pipe"
	}
	return partition
}
