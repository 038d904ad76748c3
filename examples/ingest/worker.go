package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// The settings of a consumer that ingest creates.
const (
	ackWait       = 10 * time.Second // how soon a dead worker's messages go to the others
	maxAckPending = 1 << 17          // for all the workers together
)

// filterMessages works on the subject's messages until interrupt ends.
func (c *command) filterMessages(ctx, interrupt context.Context, d *dataflow) error {
	conn, err := nats.Connect(c.natsURL,
		nats.Name("ingest"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { d.console.report(err) }),
	)
	if err != nil {
		return fmt.Errorf("cannot connect to the -nats server: %w", err)
	}
	defer conn.Close()
	js, err := natsjs.New(conn)
	if err != nil {
		return err
	}
	consumer, err := c.setUp(ctx, js, d.console)
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("%w; start the server with -js", err)
	}
	if err != nil {
		return err
	}
	if err := d.publishMatches(ctx, js, consumer, c.publish); err != nil {
		return err
	}

	info := consumer.CachedInfo()
	d.console.Say("reading stream %s as consumer %s", info.Stream, info.Name)
	disarm := context.AfterFunc(interrupt, d.Stop)
	defer disarm()
	_, err = d.Run(ctx)
	return err
}

// setUp finds the streams and the consumer, and creates those that are missing.
func (c *command) setUp(ctx context.Context, js natsjs.JetStream, console *console) (natsjs.Consumer, error) {
	stream, err := streamFor(ctx, js, c.subject, console)
	if err != nil {
		return nil, fmt.Errorf("-subject %s: %w", c.subject, err)
	}
	if c.publish != "" {
		if _, err := streamFor(ctx, js, c.publish, console); err != nil {
			return nil, fmt.Errorf("-publish %s: %w", c.publish, err)
		}
	}

	name := c.consumer
	if name == "" {
		// Workers with the same job share the messages. A worker with another job must see them all.
		job := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.subject, c.publish, *c.match))
		name = fmt.Sprintf("ingest-%x", job[:6])
	}
	consumer, err := js.Consumer(ctx, stream, name)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		return js.CreateConsumer(ctx, stream, natsjs.ConsumerConfig{
			Durable: name, FilterSubject: c.subject, AckWait: ackWait, MaxAckPending: maxAckPending,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s: %w", name, err)
	}
	if filter := consumer.CachedInfo().Config.FilterSubject; filter != "" && filter != c.subject {
		return nil, fmt.Errorf("consumer %s reads %s, not -subject %s", name, filter, c.subject)
	}
	return consumer, nil
}

var (
	notInNames = regexp.MustCompile(`[^\w-]`)
	ownTraffic = regexp.MustCompile(`^(>|(\*|_INBOX|(\*|\$JS)(\.API|\.ACK)?)(\.[*>])+)$`)
)

func streamFor(ctx context.Context, js natsjs.JetStream, subject string, console *console) (string, error) {
	name, err := js.StreamNameBySubject(ctx, subject)
	if !errors.Is(err, natsjs.ErrStreamNotFound) {
		return name, err
	}
	if ownTraffic.MatchString(subject) {
		return "", errors.New("a stream of it would store NATS's own requests and answers; start it with a word, as in logs.*")
	}
	name = notInNames.ReplaceAllString(subject, "_")
	if _, err := js.CreateStream(ctx, natsjs.StreamConfig{Name: name, Subjects: []string{subject}}); err != nil {
		return "", err
	}
	console.Say("created stream %s for %s", name, subject)
	return name, nil
}

func (c *console) report(trouble error) { c.Say("%v", trouble) }

// passOver keeps one large message from stopping every worker. Any other failure ends the run.
func (c *console) passOver(_ *stage.Chunk, failure error) error {
	large, ok := errors.AsType[*jetstream.TooLargeError](failure)
	if !ok {
		return failure
	}
	advice := ""
	if large.Subject == "" {
		advice = " (raise -chunk)"
	}
	c.Say("%v%s; it stays in the stream, and comes again", large, advice)
	return nil
}

func (c *console) countAdded(messages []natsjs.Msg) {
	for _, msg := range messages {
		if data := msg.Data(); len(data) > 0 && data[len(data)-1] != '\n' {
			c.added.Add(1)
		}
	}
}
