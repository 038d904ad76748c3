package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/internal/natstest"
)

func asMessages(hits []hit) []string { return strings.Split(strings.TrimSpace(asJSON(hits)), "\n") }

func rowsIn(t *testing.T, messages []string) []row {
	clitest.WriteFile(t, "messages", strings.Join(messages, "\n"))
	return readJSON[row](t, "messages")
}

func TestKafkaToJetStreamGoesOnAfterAnInterrupt(t *testing.T) {
	t.Chdir(t.TempDir())
	kafka, nats, hits := kafkatest.New(t), natstest.New(t), randomHits(400)
	topic, group := kafka.Topic("access", 2), kafka.Name("rollup")
	nats.Stream(natsjs.StreamConfig{Name: "minutes"})
	host, _, _ := strings.Cut(kafka.Addr, ",")
	input := "kafka://" + host + "/" + topic + "?partition=1&group=" + group
	args := []string{input, "-o", nats.URL() + "/minutes", "-checkpoint", "state", "-rejects", "bad"}

	kafka.Produce(topic, 0, "of another process")
	kafka.Produce(topic, 1, slices.Concat([]string{"{oops"}, asMessages(hits[:150]))...)
	p := start(t, slices.Concat(args, []string{"-idle", "0"})...)
	p.waitFor(t, "the lag to be gone", func() bool { return kafka.Committed(group, topic)[1] == 151 })
	p.interrupt()
	p.wantExit(t, exitRejected)
	wantRows(t, rowsIn(t, nats.Payloads("minutes")), plainRows(hits[:120], time.Minute))

	kafka.Produce(topic, 1, asMessages(hits[150:])...)
	start(t, slices.Concat(args, []string{"-idle", "0", "-until-end", "-late", liveLate})...).wantExit(t, exitOK)
	wantRows(t, rowsIn(t, nats.Payloads("minutes")), plainRows(hits, time.Minute))
	if bad := readJSON[reject](t, "bad"); len(bad) != 1 || bad[0].Source != topic+"/1" || *bad[0].Line != 0 {
		t.Errorf("the rejects are %+v", bad)
	}
}

func TestJetStreamToKafkaKeysRowsByHost(t *testing.T) {
	t.Chdir(t.TempDir())
	kafka, nats, hits := kafkatest.New(t), natstest.New(t), randomHits(200)
	topic := kafka.Topic("minutes", 1)
	nats.Stream(natsjs.StreamConfig{Name: "logs", Subjects: []string{"logs.*"}})
	nats.Publish("logs.web", asMessages(hits)...)
	nats.Publish("logs.other", "not for it")
	host, _, _ := strings.Cut(kafka.Addr, ",")

	start(t, nats.URL()+"/logs?subject=logs.web", "-until-end", "-o", "kafka://"+host+"/"+topic).wantExit(t, exitOK)
	want := plainRows(hits, time.Minute)
	wantRows(t, rowsIn(t, kafka.Values(topic)), want)
	keyIsHost := func(got *kgo.Record, want row) bool { return string(got.Key) == want.Host }
	if !slices.EqualFunc(kafka.Records(topic), want, keyIsHost) {
		t.Error("the keys are not the hosts")
	}
}

func TestFilesWithACheckpointAreReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	hits := randomHits(240)
	clitest.WriteFile(t, "1.csv", asCSV(hits[:120]))
	clitest.WriteFile(t, "2.csv", asCSV(hits[120:]))
	start(t, "1.csv", "-o", "rows.csv", "-checkpoint", "state").wantExit(t, exitOK)
	start(t, "1.csv", "2.csv", "-o", "rows.csv", "-checkpoint", "state").wantExit(t, exitOK)
	p := start(t, "2.csv", "-o", "rows.csv", "-checkpoint", "state", "-window", shortWindow, "-late", shortLate)
	p.wantExit(t, exitFailed, "Size 1m0s", "Size 1s")
	wantRows(t, readCSV(t, "rows.csv"), plainRows(hits, time.Minute))
}

func TestAStreamWithNoOneSubjectIsRefusedBeforeReading(t *testing.T) {
	nats := natstest.New(t)
	nats.Stream(natsjs.StreamConfig{Name: "rows", Subjects: []string{"rows.*"}})
	start(t, "-demo", "-o", nats.URL()+"/rows").wantExit(t, exitFailed, "?subject=")
	start(t, "-demo", "-o", nats.URL()+"/rows?subject=other").wantExit(t, exitFailed, "nothing of other")
	start(t, "-demo", "-o", nats.URL()+"/rows?subject=rows.demo").wantExit(t, exitOK)
	if nats.Count("rows") != 15 {
		t.Errorf("the stream has %d rows", nats.Count("rows"))
	}
}
