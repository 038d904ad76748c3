package kafka

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clflow/clflow/stage/internal/broker"
)

// A partition is one that is being read. One that comes back after a rebalance is another. The backlog guards the fields that change.
type partition struct {
	number int32
	end    int64 // where its input ends, or math.MaxInt64

	leader    leader
	next      int64           // the offset to fetch
	given     broker.Position // after its last batch that has left the backlog
	queued    int             // its batches in the backlog
	served    int64           // the number of the last of them
	quietTill time.Time       // until when to trust that the broker has no more
	hasEnded  bool            // its last batch has entered the backlog
	isRevoked bool
}

func (p *partition) isQuiet() bool {
	return p.queued == 0 && (p.hasEnded || time.Now().Before(p.quietTill))
}

func nameOf(topic string, number int32) string { return fmt.Sprintf("%s/%d", topic, number) }

// numberOf takes what nameOf has returned.
func numberOf(name string) int32 {
	number, _ := strconv.ParseInt(name[strings.LastIndexByte(name, '/')+1:], 10, 32)
	return int32(number)
}

// check returns an error if the partition cannot be read from the offset next.
func (e extent) check(name string, next int64) error {
	switch {
	case next < e.start:
		return finalf("%s now begins at offset %d, so its messages from %d on were deleted before they were read", name, e.start, next)
	case next > e.end:
		return finalf("%s now ends at offset %d, and has been read up to %d, so it has lost messages", name, e.end, next)
	}
	return nil
}
