//go:build unix

package crash

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/jetstream"
	"github.com/clflow/clflow/stage/kafka"
	"github.com/clflow/clflow/stage/records"
)

// A medium is a kind of source or of sink.
type medium string

const (
	inFiles     medium = "files"
	inKafka     medium = "kafka"
	inJetStream medium = "jetstream"
)

var media = []medium{inFiles, inKafka, inJetStream}

// A place is where a job reads or writes.
type place struct {
	Medium medium
	Names  []string // of the files, or of the one topic or stream
	Server string   // the broker's address
	Proxy  string   // the address to dial in its place, if any
}

// A broker gives so many messages at a time, so that a short input has many chunks.
const (
	batchLen   = 40
	batchBytes = 3000 // is room for one such batch of Kafka's
)

func (l *life) read(p *stage.Pipeline) (*stage.Stream[byte], error) {
	switch l.From.Medium {
	case inKafka:
		return kafka.ReadText(p, l.From.topic()), nil
	case inJetStream:
		from, err := l.connect(l.From)
		return jetstream.ReadText(p, from), err
	}
	return files.Read(p, l.From.Names...), nil
}

func (l *life) write(rows *stage.Stream[row]) error {
	switch l.To.Medium {
	case inKafka:
		kafka.Write(rows, l.To.topic(), func(r row) (*kgo.Record, error) { return kgo.StringRecord(r.text()), nil })
	case inJetStream:
		to, err := l.connect(l.To)
		jetstream.Write(rows, to, func(r row) (*nats.Msg, error) { return &nats.Msg{Data: []byte(r.text())}, nil })
		return err
	default:
		files.Write(records.FormatCSV(rows), l.To.Names[0])
	}
	return nil
}

func (at place) topic() kafka.Topic {
	client := append(kafkatest.Client(at.Server), kgo.FetchMaxPartitionBytes(batchBytes))
	if at.Proxy != "" { // the broker gives out its own address, so a seed would not do
		client = append(client, kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, at.Proxy)
		}))
	}
	return kafka.Topic{Name: at.Names[0], Client: client, UntilEnd: true}
}

func (l *life) connect(at place) (s jetstream.Stream, _ error) {
	conn, err := nats.Connect(cmp.Or(at.Proxy, at.Server),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.Timeout(cltest.Timeout))
	if err != nil {
		return s, err
	}
	l.conns = append(l.conns, conn)
	js, err := natsjs.New(conn)
	return jetstream.Stream{JS: js, Name: at.Names[0], UntilEnd: true}, err
}
