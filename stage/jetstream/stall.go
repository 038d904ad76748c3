package jetstream

import (
	"context"
	"fmt"
	"time"
)

// A stall is a time in which messages that keep failing fill MaxAckPending, so that the server sends no others.
type stall struct {
	possible bool // the last chunk's message had already failed alone, and no MaxDeliver will remove it
	since    time.Time
	at       uint64 // the last message that the consumer had delivered
}

// checkStall reports a stall, and fails if it lasts. Until then a sink may only be away for a while.
func (s *Source) checkStall(ctx context.Context) error {
	if !s.stall.possible || !s.js.Conn().IsConnected() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	info, err := s.consumer.Info(ctx)
	if err != nil {
		return nil // the next fetch meets it
	}
	limit := info.Config.MaxAckPending
	if limit <= 0 || min(info.NumAckPending, info.NumRedelivered) < limit || info.NumPending == 0 {
		s.stall.at = 0
		return nil
	}
	trouble := fmt.Errorf("jetstream: messages that keep failing fill the MaxAckPending of consumer %s, %d, and hold up %d others; "+
		"mend their failure, delete them from stream %s, or raise MaxAckPending", s.info.Name, limit, info.NumPending, s.info.Stream)
	switch {
	case s.stall.at != info.Delivered.Stream:
		s.stall.at, s.stall.since = info.Delivered.Stream, time.Now()
		s.report(trouble)
	case time.Since(s.stall.since) > 2*s.limits.longestWait:
		return trouble
	}
	return nil
}
