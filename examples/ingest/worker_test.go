package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/natstest"
)

func TestWorkerPublishesEachMessagesMatchingLines(t *testing.T) {
	broker := natstest.New(t)
	flags := []string{"-match", "xy", "-chunk", "1K", "-nats", broker.URL(), "-subject", "logs.>"}
	r := start(t, nil, append(flags, "-publish", "found")...)
	name := r.stderr.waitFor(t, "reading stream logs__ as consumer ")
	consumer, err := broker.JS.Consumer(t.Context(), "logs__", name)
	must(t, err)

	broker.Publish("logs.web", "", "xy bare", "ends in x", "y starts", strings.Repeat("xy", 600), "xy ended\n", "a\nxy 1\nb\nxy 2\n")
	broker.UntilSettled(consumer)
	r.interrupt()
	r.want(t, "", "created stream found", "message 5 of stream logs__ is terminated", "raise -chunk", "8 lines, 4 matches, 47 bytes")
	if got, want := broker.Payloads("found"), []string{"xy bare", "xy ended\n", "xy 1\nxy 2\n"}; !slices.Equal(got, want) {
		t.Errorf("published %q; want %q", got, want)
	}

	// A worker with another job has another consumer, and so sees every message too.
	r = start(t, nil, flags...)
	r.stdout.waitFor(t, "xy 2\n")
	r.interrupt()
	r.want(t, "xy bare\nxy ended\nxy 1\nxy 2\n")
}

func TestEveryResultIsStoredOnceThoughAWorkerIsKilledAndTheServerRestarts(t *testing.T) {
	var messages, want []string
	for i := range scaled(t, 100_000) {
		messages = append(messages, fmt.Sprintf("%06d %s", i, []string{"error", "info", "debug", "errand"}[i%4]))
		if i%4 == 0 {
			want = append(want, messages[i])
		}
	}
	broker := natstest.New(t)
	broker.Stream(natsjs.StreamConfig{Name: "in"})
	consumer := broker.Consumer("in", natsjs.ConsumerConfig{Durable: "workers", AckWait: 2 * time.Second, MaxAckPending: len(messages) / 10})
	// An output that fills up stops the workers in the middle of their chunks, at any speed.
	allow := func(results int) {
		broker.Stream(natsjs.StreamConfig{Name: "out", MaxMsgs: int64(results), Discard: natsjs.DiscardNew, Duplicates: time.Hour})
	}
	allow(len(want) / 3)

	var workers [3]*exec.Cmd
	var logs [3]*transcript
	for i := range workers {
		workers[i], logs[i] = program(t, "-match", "error", "-nats", broker.URL(), "-subject", "in", "-publish", "out", "-consumer", "workers")
		must(t, workers[i].Start())
		t.Cleanup(func() { _ = workers[i].Wait() })
	}
	broker.Publish("in", messages...)
	for _, log := range logs {
		log.waitFor(t, "reading stream in")
	}

	victim := -1
	broker.Until("a worker holds results that it cannot store", func() bool {
		victim = slices.IndexFunc(logs[:], func(log *transcript) bool { return strings.Contains(log.String(), "maximum messages") })
		return victim >= 0
	})
	must(t, workers[victim].Process.Kill())

	allow(2 * len(want) / 3)
	broker.Until("half of the results are stored", func() bool { return broker.Count("out") > len(want)/2 })
	broker.Stop()
	broker.Resume()
	allow(-1)
	broker.UntilSettled(consumer)

	for i, worker := range workers {
		if i != victim {
			must(t, worker.Process.Signal(os.Interrupt))
			if err := worker.Wait(); err != nil {
				t.Errorf("worker %d: %v\n%s", i, err, logs[i])
			}
			wantParts(t, logs[i].String(), " matches, ")
		}
	}
	got := broker.Payloads("out")
	slices.Sort(got)
	wantText(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
	if deliveries := broker.Info(consumer).Delivered.Consumer; int(deliveries) <= len(messages) {
		t.Errorf("%d deliveries of %d messages: the killed worker held none", deliveries, len(messages))
	}
}
