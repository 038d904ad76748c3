package kafka_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

func TestAnotherClientWritesAndReads(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Fatalf("%v (make test installs kcat)", err)
	}
	f := newFixture(t)
	in, out := f.topic("in", 5), f.topic("out", 5)
	kcat := func(input string, args ...string) []string {
		cmd := exec.CommandContext(f.ctx, "kcat", append([]string{"-b", f.Addr, "-q"}, args...)...)
		var complaints strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("kcat: %v: %s", err, &complaints)
		}
		return sorted(strings.Fields(string(output)))
	}
	lines := strings.Join(series("key", 100), ":value\n") + ":value\n"
	kcat(lines, "-P", "-t", in.Name, "-K", ":", "-z", "gzip", "-X", "partitioner=murmur2_random") // as Java clients choose

	type pair struct{ Key, Value string }
	p := stage.New(f.dev, f.checkpoint())
	pairs := kafka.Read(p, untilEnd(in), func(m *kgo.Record) (pair, error) { return pair{string(m.Key), string(m.Value)}, nil })
	kafka.Write(pairs, out, func(x pair) (*kgo.Record, error) { return kgo.KeyStringRecord(x.Key, x.Value), nil })
	must(t, f.run(p))

	dump := func(topic string) []string {
		return kcat("", "-C", "-t", topic, "-e", "-f", `%p:%k:%s\n`, "-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=10")
	}
	got := dump(out.Name)
	wantSame(t, got, dump(in.Name))
	if len(got) != 100 {
		t.Errorf("kcat read %d messages", len(got))
	}
}
