package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/natstest"
)

func TestWorkerPublishesEachMessagesMatchingLines(t *testing.T) {
	broker := natstest.New(t)
	flags := []string{"-match", "xy", "-chunk", "1K", "-nats", broker.URL(), "-subject", "logs.>"}
	r := start(t, nil, append(flags, "-publish", "found")...)
	name := r.stderr.WaitFor(t, "reading stream logs__ as consumer ")
	consumer, err := broker.JS.Consumer(t.Context(), "logs__", name)
	clitest.Check(t, err)

	long := strings.Repeat("xy", 600)
	broker.Publish("logs.web", "", "xy bare", "ends in x", "y starts", long, "xy ended\n", "a\nxy 1\nb\nxy 2\n")
	broker.Until("the others are published", func() bool { return broker.Count("found") == 3 })
	r.interrupt()
	r.want(t, "", "created stream found", "message 5 of stream logs__ takes 1201 bytes", "raise -chunk",
		"8 lines, 4 matches, 47 bytes")

	r = start(t, nil, append(flags, "-publish", "found", "-chunk", "2K")...)
	broker.UntilSettled(consumer)
	r.interrupt()
	r.want(t, "", "1 line, 1 match")
	want := []string{"xy bare", "xy ended\n", "xy 1\nxy 2\n", long}
	if got := broker.Payloads("found"); !slices.Equal(got, want) {
		t.Errorf("published %q; want %q", got, want)
	}

	// A worker with another job has another consumer, and so sees every message too.
	r = start(t, nil, flags...)
	r.stdout.WaitFor(t, "xy 2\n")
	r.interrupt()
	r.want(t, "xy bare\nxy ended\nxy 1\nxy 2\n")
}

// The names, the settings and the IDs here are stored data: a worker of any release must resume them.
func TestWorkerResumesWhatTheFirstReleaseLeft(t *testing.T) {
	const name = "ingest-1f5d32408147"
	broker := natstest.New(t)
	broker.Stream(natsjs.StreamConfig{Name: "logs__", Subjects: []string{"logs.>"}})
	broker.Stream(natsjs.StreamConfig{Name: "errors"})
	consumer := broker.Consumer("logs__", natsjs.ConsumerConfig{
		Durable: name, FilterSubject: "logs.>", AckWait: 10 * time.Second, MaxAckPending: 1 << 17,
	})
	config := consumer.CachedInfo().Config
	want := []string{"error acknowledged", "error only stored", "error also only stored", "error waiting", "error last"}
	broker.Publish("logs.web", want...)
	var ids []string
	for _, msg := range broker.Messages("logs__") {
		ids = append(ids, fmt.Sprintf("logs__.%s.%d.%x.errors", name, msg.Sequence, msg.Time.UnixNano()))
	}

	fetched, err := consumer.Fetch(3)
	clitest.Check(t, err)
	var held []natsjs.Msg
	for msg := range fetched.Messages() {
		_, err := broker.JS.Publish(t.Context(), "errors", msg.Data(), natsjs.WithMsgID(ids[len(held)]))
		clitest.Check(t, err)
		held = append(held, msg)
	}
	clitest.Check(t, errors.Join(held[0].DoubleAck(t.Context()), held[1].Nak(), held[2].Nak()))

	r := start(t, nil, "-match", "error", "-nats", broker.URL(), "-subject", "logs.>", "-publish", "errors")
	wantText(t, r.stderr.WaitFor(t, "reading stream logs__ as consumer "), name)
	broker.UntilSettled(consumer)
	r.interrupt()
	r.want(t, "", "4 lines, 4 matches")
	var gotIDs []string
	for _, result := range broker.Messages("errors") {
		gotIDs = append(gotIDs, result.Header.Get(natsjs.MsgIDHeader))
	}
	if got := broker.Payloads("errors"); !slices.Equal(got, want) || !slices.Equal(gotIDs, ids) {
		t.Errorf("the results are %q with the IDs %q; want %q with %q", got, gotIDs, want, ids)
	}
	if got := broker.Info(consumer).Config; !reflect.DeepEqual(got, config) {
		t.Errorf("the consumer's settings became %+v; want %+v", got, config)
	}
}

func TestSubjectThatTakesInTheServersOwnTrafficIsRefused(t *testing.T) {
	broker := natstest.New(t)
	worker := func(subject string) *running {
		return start(t, nil, "-match", "", "-nats", broker.URL(), "-subject", subject)
	}
	for _, subject := range []string{"*.*", "*.*.*", "*.>", ">", "_INBOX.>", "$JS.>"} {
		worker(subject).wantFailure(t, "", "-subject "+subject+": ", "own requests")
	}
	if account, err := broker.JS.AccountInfo(t.Context()); err != nil || account.Streams != 0 {
		t.Fatalf("got %+v, %v; want no stream", account, err)
	}

	broker.Stream(natsjs.StreamConfig{Name: "pairs", Subjects: []string{"*.*"}})
	worker("logs.web").wantFailure(t, "", "stream pairs stores *.*")
	clitest.Check(t, broker.JS.DeleteStream(t.Context(), "pairs"))

	// Over a narrower stream, the wildcards do no harm.
	broker.Stream(natsjs.StreamConfig{Name: "logs", Subjects: []string{"logs.*"}})
	broker.Publish("logs.web", "one")
	r := worker("*.*")
	r.stdout.WaitFor(t, "one\n")
	r.interrupt()
	r.want(t, "one\n")
}

func TestEveryResultIsStoredOnceThoughAWorkerIsKilledAndTheServerRestarts(t *testing.T) {
	var messages, want []string
	for i := range scaled(t, 20_000) {
		messages = append(messages, fmt.Sprintf("%06d %s", i, []string{"error", "info", "debug", "errand"}[i%4]))
		if i%4 == 0 {
			want = append(want, messages[i])
		}
	}
	broker := natstest.New(t)
	broker.Stream(natsjs.StreamConfig{Name: "in"})
	config := natsjs.ConsumerConfig{Durable: "workers", AckWait: 2 * time.Second, MaxAckPending: len(messages) / 10}
	consumer := broker.Consumer("in", config)
	// An output that fills up stops the workers in the middle of their chunks, at any speed.
	allow := func(results int) {
		broker.Stream(natsjs.StreamConfig{Name: "out", MaxMsgs: int64(results), Discard: natsjs.DiscardNew, Duplicates: time.Hour})
	}
	allow(len(want) / 3)

	var workers [3]*exec.Cmd
	var logs [3]*clitest.Transcript
	args := []string{"-match", "error", "-nats", broker.URL(), "-subject", "in", "-publish", "out", "-consumer", "workers"}
	for i := range workers {
		workers[i], logs[i] = clitest.Program(t, args...)
		clitest.Check(t, workers[i].Start())
		t.Cleanup(func() { _ = workers[i].Wait() })
	}
	broker.Publish("in", messages...)
	for _, log := range logs {
		log.WaitFor(t, "reading stream in")
	}

	victim := -1
	isStuck := func(log *clitest.Transcript) bool { return strings.Contains(log.String(), "maximum messages") }
	broker.Until("a worker holds results that it cannot store", func() bool {
		victim = slices.IndexFunc(logs[:], isStuck)
		return victim >= 0
	})
	clitest.Check(t, workers[victim].Process.Kill())
	_ = workers[victim].Wait() // only now may its results fit, so the output is whole only if another worker gets their messages

	allow(2 * len(want) / 3)
	broker.Until("half of the results are stored", func() bool { return broker.Count("out") > len(want)/2 })
	broker.Stop()
	broker.Resume()
	allow(-1)
	broker.UntilSettled(consumer)

	for i, worker := range workers {
		if i != victim {
			clitest.Check(t, worker.Process.Signal(os.Interrupt))
			if err := worker.Wait(); err != nil {
				t.Errorf("worker %d: %v\n%s", i, err, logs[i])
			}
			clitest.WantParts(t, logs[i].String(), " match")
		}
	}
	got := broker.Payloads("out")
	slices.Sort(got)
	wantText(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}
