package jetstream_test

import (
	"context"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// Elections take seconds, so these tests have one node unless scripts/test-cluster runs them.
var nodes = flag.Int("nodes", 1, "the size of the TestCluster tests' clusters")

func TestClusterDeliversEachMessageToTheRequestForIt(t *testing.T) {
	f := fixtureOn(t, natstest.NewCluster(t, *nodes), natsjs.ConsumerConfig{AckWait: 20 * time.Second})
	var sent []string
	for _, padding := range []int{0, 2000} { // requests end at their count, and then at their size
		payloads := numbers(400)
		for i := range payloads {
			payloads[i] += strings.Repeat(".", padding)
		}
		f.Publish("in", payloads...)
		sent = append(sent, payloads...)
	}
	f.worker(1<<15, jetstream.MaxMessages(50)).echo().start(f.ctx).finish()
	f.wantOutput(sent...)
	if deliveries := f.Info(f.consumer).Delivered.Consumer; int(deliveries) != len(sent) {
		t.Errorf("%d deliveries of %d messages", deliveries, len(sent))
	}
}

func TestClusterLosesNothingToAFullStream(t *testing.T) {
	f := fixtureOn(t, natstest.NewCluster(t, *nodes), natsjs.ConsumerConfig{AckWait: time.Second})
	// Some servers take a refused result only once the duplicate window has passed.
	out := natsjs.StreamConfig{Name: "out", Duplicates: 5 * time.Second, MaxMsgs: 10, Discard: natsjs.DiscardNew}
	f.Stream(out)
	f.Publish("in", numbers(30)...)
	w := f.worker(1 << 12).echo().start(f.ctx)
	w.wantTrouble("retrying")
	time.Sleep(300 * time.Millisecond) // for some retries
	if acked := f.Info(f.consumer).AckFloor.Stream; acked > 10 {
		t.Errorf("%d messages are acknowledged, but only 10 results are stored", acked)
	}
	out.MaxMsgs = -1
	f.Stream(out)
	w.finish()
	f.wantOutput(numbers(30)...)
}

// Each has a cluster of its own, since a replica of nats-server 2.11.17 that is killed amid writes may never rejoin.
func TestClusterCopiesExactlyOnceThoughALeaderIsKilled(t *testing.T) {
	const stride = 3000
	for _, stream := range []string{"in", "out"} {
		t.Run(stream, func(t *testing.T) {
			t.Parallel()
			f := streamsOn(t, natstest.NewCluster(t, *nodes))
			f.Stream(natsjs.StreamConfig{Name: "out", Duplicates: shortWindow})
			sent, saving := numbers(2*stride), f.saving()
			f.Publish("in", sent[:stride]...)
			f.UntilReplicated("in", "out")
			leader, arrivals := f.Leader(stream), make(chan *nats.Msg, 1<<16)
			_, err := f.JS.Conn().ChanSubscribe("out", arrivals)
			must(t, err)

			j := f.copying(f.live(), saving).start()
			for range 100 { // so it dies amid a delivery
				receive(f, arrivals)
			}
			leader.Kill()
			if *nodes == 1 {
				f.Resume()
			}
			j.untilWritten(stride)
			j.until("in has a leader again", func() bool { return *nodes == 1 || f.Leader("in") != leader })
			f.Publish("in", sent[stride:]...)
			j.untilWritten(len(sent)).stop()
			f.copying(f.all(), saving).run() // neither stream is taken for another
			f.wantStored(sent...)
		})
	}
}

func TestClusterReadsOnThoughANodeIsKilledAmidABacklog(t *testing.T) {
	for name, victim := range map[string]func(*natstest.Broker, string) *natstest.Server{
		"the stream's leader": (*natstest.Broker).Leader,
		"the consumer's":      (*natstest.Broker).ConsumerNode,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := streamsOn(t, natstest.NewCluster(t, *nodes))
			j, release := f.held(f.all(), f.saving())
			f.UntilReplicated("in")
			victim(f.Broker, "in").Kill()
			release()
			if *nodes == 1 {
				f.Resume()
			}
			must(t, j.wait())
			j.want(numbers(16)...)
		})
	}
}

func TestClusterStoresEachResultOnceThoughEachNodeIsKilled(t *testing.T) {
	const perChunk, stride = 50, 12 // a stride is more chunks than the workers can hold
	f := fixtureOn(t, natstest.NewCluster(t, *nodes), natsjs.ConsumerConfig{AckWait: 2 * time.Second})
	sent := numbers((2**nodes + 1) * stride * perChunk)
	f.Publish("in", sent...)

	// A chunk finishes only with a pass, so each node dies amid the work, at any speed.
	passes := make(chan struct{})
	var workers []*worker
	for range 2 {
		w := f.worker(1<<12, jetstream.MaxMessages(perChunk)).echo()
		stage.ToFunc(w.Data, func(ctx context.Context, _ *stage.Chunk, _ []byte) error {
			select {
			case <-passes:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		workers = append(workers, w.start(f.ctx))
	}
	advance := func() {
		t.Helper()
		for range stride {
			select {
			case passes <- struct{}{}:
			case err := <-workers[0].ended:
				t.Fatal(err)
			case err := <-workers[1].ended:
				t.Fatal(err)
			}
		}
	}
	for _, node := range f.Nodes {
		advance()
		node.Kill()
		if *nodes == 1 {
			f.Resume()
			break
		}
		advance() // the others carry on without it
		must(t, node.Resume())
		f.UntilReplicated("in", "out")
	}
	close(passes)
	for _, w := range workers {
		w.finish()
	}
	f.wantOutput(sent...)
}
