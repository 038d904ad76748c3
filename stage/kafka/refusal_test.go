package kafka_test

import (
	"context"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

func TestMistakesAreRefused(t *testing.T) {
	f := newFixture(t)
	good := untilEnd(f.topic("in", 2))
	wantRefused := func(part string, declare func(p *stage.Pipeline)) {
		t.Helper()
		p := stage.New(f.dev)
		declare(p)
		err := f.run(p)
		wantIs(t, err, clmem.ErrInvalid)
		wantError(t, err, part)
	}
	wantSourceRefused := func(part string, from kafka.Topic) {
		t.Helper()
		wantRefused(part, func(p *stage.Pipeline) { collect(kafka.ReadText(p, from)) })
		wantRefused(part, func(p *stage.Pipeline) { collect(kafka.Read(p, from, valueOf)) })
	}
	wantSinkRefused := func(part string, to kafka.Topic) {
		t.Helper()
		wantRefused(part, func(p *stage.Pipeline) { kafka.Write(kafka.Read(p, good, valueOf), to, messageOf) })
	}
	// If one without brokers were not refused, it must still not reach the local host's.
	nowhere := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed })
	for part, topic := range map[string]kafka.Topic{
		"no Name":           {Client: good.Client},
		"SeedBrokers":       {Name: good.Name, Client: []kgo.Opt{nowhere}},
		"acks=all":          with(good, kgo.RequiredAcks(kgo.NoAck())),
		"ConsumerGroup":     with(good, kgo.ConsumerGroup("g")),
		"ShareGroup":        with(good, kgo.ShareGroup("g")),
		"ConsumeTopics":     with(good, kgo.ConsumeTopics(good.Name)),
		"ConsumePartitions": with(good, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{good.Name: {0: kgo.NewOffset()}})),
		"ConsumeRegex":      with(good, kgo.ConsumeRegex()),
		"TransactionalID":   with(good, kgo.TransactionalID("t")),
	} {
		wantSourceRefused(part, topic)
		wantSinkRefused(part, topic)
	}
	wantSourceRefused("BlockRebalanceOnPoll", with(good, kgo.BlockRebalanceOnPoll()))
	wantSourceRefused("negative", kafka.Topic{Name: good.Name, Client: good.Client, Partitions: []int32{-1}})
	wantSourceRefused("twice", kafka.Topic{Name: good.Name, Client: good.Client, Partitions: []int32{1, 0, 1}})
	wantSourceRefused("leave out Partitions", kafka.Topic{Name: good.Name, Client: good.Client, Partitions: []int32{0}, Group: "g"})
	wantSinkRefused("DisableIdempotentWrite", with(good, kgo.DisableIdempotentWrite()))
	wantSinkRefused("ManualFlushing", with(good, kgo.ManualFlushing()))
	wantRefused("decode is nil", func(p *stage.Pipeline) { collect(kafka.Read[string](p, good, nil)) })
	wantRefused("encode is nil", func(p *stage.Pipeline) { kafka.Write(kafka.Read(p, good, valueOf), good, nil) })
}
