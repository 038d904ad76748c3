package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/internal/cltest"
)

// A Broker is a test's server and a client of it. Its methods fail the test on any error.
type Broker struct {
	Addr  string // also after Resume. Those of CLFLOW_KAFKA have commas between them
	Admin *kadm.Client

	t      testing.TB
	ctx    context.Context
	server *server // nil if it is not its own
	client *kgo.Client
	suffix string
}

// New starts a server that ends with the test.
func New(t testing.TB) *Broker {
	t.Helper()
	if addr := os.Getenv(brokersVariable); addr != "" {
		return At(t, addr)
	}
	s := &server{addr: "127.0.0.1:0", store: t.TempDir()}
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.kill)
	b := At(t, s.addr)
	b.server, b.suffix = s, ""
	return b
}

// At uses brokers that are running. It deletes its topics when the test ends.
func At(t testing.TB, addr string) *Broker {
	t.Helper()
	b := &Broker{Addr: addr, t: t, ctx: cltest.Context(t), suffix: "-" + rand.Text()}
	b.client = b.Connect()
	b.Admin = kadm.NewClient(b.client)
	return b
}

// NewKillable is New for a test that calls Kill or Stop, which it skips if the brokers are not the test's own.
func NewKillable(t testing.TB) *Broker {
	t.Helper()
	if os.Getenv(brokersVariable) != "" {
		t.Skipf("this test kills its broker, so it cannot use those of %s", brokersVariable)
	}
	return New(t)
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Kill ends the server of NewKillable with no warning, and keeps its store.
//
// Unlike Kafka, kfake does not recover a transaction that is open then. It writes no marker for it, so it may later show
// those messages, or hide the same producer's next ones. Where one may be open, use Stop.
func (b *Broker) Kill() { b.server.kill() }

// Stop is Kill for a server that first saves its transactions. Its clients cannot tell the difference.
func (b *Broker) Stop() {
	b.t.Helper()
	b.check(b.server.stop())
}

// Resume starts it again, with the same port and store.
func (b *Broker) Resume() {
	b.t.Helper()
	b.check(b.server.start())
}

// Client returns options for a Topic of package kafka.
func (b *Broker) Client() []kgo.Opt { return Client(b.Addr) }

// Client returns them for a process that has been given a Broker's Addr.
func Client(addr string) []kgo.Opt { return []kgo.Opt{kgo.SeedBrokers(strings.Split(addr, ",")...)} }

// Connect returns a client that is closed with the test. It produces to each record's Partition.
func (b *Broker) Connect(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	all := append(b.Client(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	client, err := kgo.NewClient(append(all, opts...)...)
	b.check(err)
	b.t.Cleanup(client.Close)
	return client
}

// Name returns a name for a topic or a group that no other test has.
func (b *Broker) Name(base string) string { return base + b.suffix }

// Until waits until the condition holds.
func (b *Broker) Until(what string, condition func() bool) {
	b.t.Helper()
	cltest.Until(b.ctx, b.t, what, condition)
}
