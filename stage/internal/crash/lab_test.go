//go:build unix

package crash

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/internal/natstest"
)

// The files are longer than a run's first chunk, which so ends within a record.
var shapes = map[medium]shape{
	inFiles:     {partitions: 12, each: 60, shops: 7, inTurn: true, filler: 5000},
	inKafka:     {partitions: 3, each: 240, shops: 7},
	inJetStream: {partitions: 1, each: 720, shops: 7},
}

// briefShapes are for the tests that try every point.
var briefShapes = map[medium]shape{
	inFiles:     {partitions: 6, each: 40, shops: 7, inTurn: true},
	inKafka:     {partitions: 2, each: 100, shops: 1},
	inJetStream: {partitions: 1, each: 200, shops: 1},
}

// A lab has a test's brokers, which it starts when they are needed. They serve one input and one output.
type lab struct {
	t     *testing.T
	kafka *kafkatest.Broker
	nats  *natstest.Broker
}

func newLab(t *testing.T) *lab { return &lab{t: t} }

// create makes a topic or a stream.
func (l *lab) create(m medium, name string, partitions int) place {
	if m == inKafka {
		if l.kafka == nil {
			l.kafka = kafkatest.New(l.t)
		}
		return place{Medium: m, Names: []string{l.kafka.Topic(name, partitions)}, Server: l.kafka.Addr}
	}
	if l.nats == nil {
		l.nats = natstest.Configured(l.t, fmt.Sprintf("jetstream { limits { max_request_batch: %d } }", batchLen))
	}
	l.nats.Stream(natsjs.StreamConfig{Name: name})
	return place{Medium: m, Names: []string{name}, Server: strings.TrimPrefix(l.nats.URL(), "nats://")}
}

// An input may serve many trials.
type input struct {
	place
	want outcome
}

func (l *lab) input(from medium, shapes map[medium]shape, random *rand.Rand) input {
	partitions := shapes[from].generate(random)
	want := shapes[from].serially(partitions)
	if from == inFiles {
		return input{l.saveFiles(partitions), want}
	}
	at := l.create(from, "events", len(partitions))
	for i, records := range partitions {
		for batch := range slices.Chunk(textsOf(records), batchLen) {
			if from == inKafka {
				l.kafka.Produce(at.Names[0], i, batch...)
			} else {
				l.nats.Publish(at.Names[0], batch...)
			}
		}
	}
	return input{at, want}
}

// saveFiles packs every third.
func (l *lab) saveFiles(partitions [][]record) place {
	at, dir := place{Medium: inFiles}, l.t.TempDir()
	for i, records := range partitions {
		name, text := filepath.Join(dir, fmt.Sprint(i, ".csv")), []byte(strings.Join(textsOf(records), ""))
		if i%3 == 1 {
			name, text = name+".gz", gzipped(text)
		}
		must(l.t, os.WriteFile(name, text, 0o600))
		at.Names = append(at.Names, name)
	}
	return at
}

func textsOf(records []record) []string {
	texts := []string{eventHeader}
	for _, r := range records {
		texts = append(texts, r.text())
	}
	return texts
}

func gzipped(text []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text) // a Buffer cannot fail
	_ = w.Close()
	return packed.Bytes()
}
