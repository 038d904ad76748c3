package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
	"github.com/clflow/clflow/stage/kafka"
	"github.com/clflow/clflow/stage/records"
)

// A broker is a Kafka topic or a JetStream stream, as a URL names it.
type broker struct {
	url    *url.URL
	topic  kafka.Topic
	stream jetstream.Stream
}

// settings are what each kind of URL may have after its "?".
var settings = map[string][]string{"kafka": {"partition", "group"}, "nats": {"subject"}}

// parseBroker returns nil for the name of a file.
func parseBroker(name string) (*broker, error) {
	scheme, _, isURL := strings.Cut(name, "://")
	if !isURL {
		return nil, nil
	}
	u, err := url.Parse(name)
	if err != nil || settings[scheme] == nil || !namesTopicOrStream(u) {
		return nil, fmt.Errorf("a URL that begins %s:// is neither kafka://HOST:PORT/TOPIC nor nats://HOST:PORT/STREAM", scheme)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Redacted(), err)
	}
	for key := range query {
		if !slices.Contains(settings[scheme], key) {
			known := english.WordSeries(settings[scheme], "and")
			return nil, fmt.Errorf("%s: there is no setting %s, only %s", u.Redacted(), key, known)
		}
	}
	b := &broker{
		url:    u,
		topic:  kafka.Topic{Name: u.Path[1:], Group: query.Get("group"), Client: []kgo.Opt{kgo.SeedBrokers(u.Host)}},
		stream: jetstream.Stream{Name: u.Path[1:], Subjects: query["subject"]},
	}
	for _, partition := range query["partition"] {
		number, err := strconv.ParseInt(partition, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%s: for several partitions, write partition=0&partition=1: %w", u.Redacted(), err)
		}
		b.topic.Partitions = append(b.topic.Partitions, int32(number))
	}
	return b, nil
}

func namesTopicOrStream(u *url.URL) bool {
	if u.Scheme == "kafka" && u.User != nil {
		return false
	}
	return u.Host != "" && len(u.Path) > len("/")
}

func (b *broker) isKafka() bool { return b.url.Scheme == "kafka" }

// connect may be called on nil. Package kafka makes its own connections.
func (b *broker) connect() (disconnect func(), _ error) {
	if b == nil || b.isKafka() {
		return func() {}, nil
	}
	server := url.URL{Scheme: "nats", User: b.url.User, Host: b.url.Host}
	conn, err := nats.Connect(server.String(), nats.Name("rollup"), nats.MaxReconnects(-1))
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", server.Redacted(), err)
	}
	b.stream.JS, err = natsjs.New(conn)
	if err != nil {
		conn.Close()
	}
	return conn.Close, err
}

// checkSubject refuses a stream to write for which no row would have a subject. It may be called on nil.
func (b *broker) checkSubject(ctx context.Context) error {
	if b == nil || b.isKafka() {
		return nil
	}
	subjects := b.stream.Subjects
	if subjects == nil {
		stream, err := b.stream.JS.Stream(ctx, b.stream.Name)
		if err != nil {
			return fmt.Errorf("-o %s: %w", b.url.Redacted(), err)
		}
		subjects = stream.CachedInfo().Config.Subjects
	}
	if len(subjects) != 1 || strings.ContainsAny(subjects[0], "*>") {
		return fmt.Errorf("-o %s: the rows need one subject, not %q; name it with ?subject=", b.url.Redacted(), subjects)
	}
	return nil
}

func (b *broker) read(p *stage.Pipeline, untilEnd bool) *stage.Stream[byte] {
	if b.isKafka() {
		b.topic.UntilEnd = untilEnd
		return kafka.ReadText(p, b.topic)
	}
	b.stream.UntilEnd = untilEnd
	return jetstream.ReadText(p, b.stream)
}

// write sends each row as a message, in the JSON that a file would get.
func (b *broker) write(rows *stage.Stream[row]) {
	lines := records.Lines(records.FormatJSON(rows))
	if b.isKafka() {
		kafka.Write(lines, b.topic, kafkaRecord)
	} else {
		jetstream.Write(lines, b.stream, natsMessage)
	}
}

// kafkaRecord has the host as its key, which keeps a host's rows in order.
func kafkaRecord(line string) (*kgo.Record, error) {
	var key struct{ Host string }
	if err := json.Unmarshal([]byte(line), &key); err != nil {
		return nil, err
	}
	return &kgo.Record{Key: []byte(key.Host), Value: []byte(line)}, nil
}

func natsMessage(line string) (*nats.Msg, error) { return &nats.Msg{Data: []byte(line)}, nil }
