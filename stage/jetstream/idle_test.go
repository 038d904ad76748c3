package jetstream_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/jetstream"
)

const idle = 10 * time.Millisecond

type event struct {
	Time   time.Time
	Counts bool
}

// events reads a time in milliseconds from each message. Those that are padded do not count. It calls pause for each.
func events(p *stage.Pipeline, from jetstream.Stream, pause func()) *stage.Stream[event] {
	return jetstream.Read(p, from, func(msg natsjs.Msg) (event, error) {
		pause()
		digits, _, isPadded := strings.Cut(string(msg.Data()), " ")
		ms, err := strconv.ParseInt(digits, 10, 64)
		return event{time.UnixMilli(1e12 + ms), !isPadded}, err
	})
}

// tally keeps the count of each window, which closes after a few times Idle without input.
func (j *job) tally(in *stage.Stream[event]) {
	type row struct {
		Start time.Time
		N     int64
	}
	rows := agg.Group[row](stage.Filter(in, "x.Counts"), agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: idle, Late: idle, Idle: idle},
		"N":     agg.Count(),
	})
	stage.ToFunc(rows, func(_ context.Context, _ *stage.Chunk, rows []row) error {
		for _, r := range rows {
			j.add(fmt.Sprint(r.N))
		}
		return nil
	})
}

func TestAStreamThatIsEmptyOrCaughtUpTurnsIdle(t *testing.T) {
	f := newStreams(t)
	f.Stream(natsjs.StreamConfig{Name: "in", Subjects: []string{"in", "other"}})
	f.Publish("in", "1", "2", "3")
	f.Publish("other", "4")
	j := f.job()
	j.tally(stage.Merge(events(j.Pipeline, f.live("in"), func() {}), events(j.Pipeline, f.out(), func() {})))
	j.start().untilRead(1).stop().want("3")
}

func TestNeitherABacklogNorAnOutageIsIdleness(t *testing.T) {
	f := newStreams(t)
	f.Publish("in", "1")
	for range 16 {
		f.Publish("in", "1"+strings.Repeat(" ", 1_000_000))
	}
	f.Publish("in", "2")
	j, released := f.job(), make(chan struct{})
	var decoded atomic.Int64
	j.tally(events(j.Pipeline, f.live(), func() {
		if decoded.Add(1) == 6 { // in the second batch
			<-released
		}
		time.Sleep(idle) // a slow stage, in which windows could close
	}))
	j.start().until("it reads", func() bool { return decoded.Load() == 6 })
	f.Stop()
	close(released)
	time.Sleep(30 * idle) // the outage
	f.Resume()
	j.untilRead(1).stop().wantRejected()
	j.want("2")
}
