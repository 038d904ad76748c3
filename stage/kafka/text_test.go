package kafka_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/kafka"
	"github.com/clflow/clflow/stage/records"
)

type item struct {
	Name string
	N    int32
}

// wantParsed checks what a parser makes of the messages, whose offsets start at 2, whether they come together or one by one.
func wantParsed[T comparable](
	f *fixture, parse func(*stage.Stream[byte], ...records.Option) *stage.Stream[T], messages []string, want []T, rejected []int64,
) {
	f.t.Helper()
	in := f.topic("in", 1)
	f.transact(in.Name, 0, "aborted")(kgo.TryAbort)
	f.produceSingly(in.Name, 0, messages...)
	must(f.t, f.Connect().ProduceSync(f.ctx, &kgo.Record{Topic: in.Name, Key: []byte("a tombstone")}).FirstErr())
	for _, from := range []kafka.Topic{in, bySips(in)} {
		onReject, rejects := rejecting()
		p := stage.New(f.dev, onReject)
		got := collect(parse(kafka.ReadText(p, untilEnd(from)), records.MaxRecord(100)))
		must(f.t, f.run(p))
		wantSame(f.t, got.all(), want)
		wantSame(f.t, linesOf(rejects), rejected)
		for _, e := range rejects.all() {
			if e.Partition != in.Name+"/0" {
				f.t.Errorf("rejected %#v", e)
			}
		}
	}
}

func TestEachMessageEndsAJSONRecord(t *testing.T) {
	wantParsed(newFixture(t), records.ParseJSON[item], []string{
		`{"Name": "a", "N": 1}`,
		`{"Name": "unclosed brace", "N": 2`,
		`{"Name": "b", "N": 3}` + "\n",
		`{"Name": "unclosed quote`,
		"{\n  \"Name\": \"c\",\n  \"N\": 4\n}",
		``,
		`[{"Name": "d", "N": 5}, {"Name": "e", "N": 6}]`,
		`{"Name": "f", "N": 7}` + "\n" + `{"Name": "no number", "N": "x"}` + "\n" + `{"Name": "g", "N": 8}`,
		`[{"Name": "h", "N": 9}, {"Name"`,
		`{"Name": "i", "N": 10}`,
	}, []item{{"a", 1}, {"b", 3}, {"c", 4}, {"d", 5}, {"e", 6}, {"f", 7}, {"g", 8}, {"h", 9}, {"i", 10}}, []int64{3, 5, 9, 10})
}

func TestEachMessageEndsACSVRecord(t *testing.T) {
	wantParsed(newFixture(t), records.ParseCSV[item], []string{
		"Name,N", "a,1", `"unclosed,2`, `b",3`, "\"two\nlines\",4", "", "c,5\r\nno number,x\r\nd,6\r\n", "e,7",
	}, []item{{"a", 1}, {`b"`, 3}, {"two\nlines", 4}, {"c", 5}, {"d", 6}, {"e", 7}}, []int64{4, 8})
}

func TestEachMessageEndsALine(t *testing.T) {
	wantParsed(newFixture(t), records.Lines, []string{"a", "b\n", "", "c\nd", strings.Repeat("long", 30), "e"},
		[]string{"a", "b", "", "c", "d", "e", ""}, []int64{6})
}

// produceLong returns the text of three messages, of which the second takes six chunks.
func (f *fixture) produceLong() (kafka.Topic, string) {
	in := f.topic("in", 1, "max.message.bytes=16000000")
	messages := []string{"first", strings.Join(series(strings.Repeat("x", 90), 110_000), "\n"), "last"}
	client := f.Connect(kgo.ProducerBatchMaxBytes(16_000_000))
	for _, value := range messages {
		must(f.t, client.ProduceSync(f.ctx, &kgo.Record{Topic: in.Name, Value: []byte(value)}).FirstErr())
	}
	return untilEnd(in), strings.Join(messages, "\n") + "\n"
}

func TestAMessageMayBeLongerThanAChunk(t *testing.T) {
	f := newFixture(t)
	in, text := f.produceLong()
	p := stage.New(f.dev)
	got := collect(records.Lines(kafka.ReadText(p, in), records.MaxRecord(100)))
	must(t, f.run(p))
	wantSame(t, got.all(), strings.Fields(text))
}

func TestARunResumesWithinALongMessage(t *testing.T) {
	f := newFixture(t)
	in, text := f.produceLong()
	name, runs := filepath.Join(t.TempDir(), "out"), 0
	var lines []string
	for ; len(lines) == 0 || lines[len(lines)-1] != "last"; runs++ {
		p := stage.New(f.dev, f.checkpoint(), stage.Depth(1))
		read := kafka.ReadText(p, in)
		stage.ToFunc(read, func(_ context.Context, _ *stage.Chunk, text []byte) error {
			if len(text) > 0 {
				p.Stop()
			}
			return nil
		})
		files.Write(read, name)
		got := collect(records.Lines(read, records.MaxRecord(100)))
		must(t, f.run(p))
		lines = append(lines, got.all()...)
	}
	written, err := os.ReadFile(name)
	must(t, err)
	wantSame(t, lines, strings.Fields(text))
	if string(written) != text || runs < 3 {
		t.Errorf("%d runs wrote %d bytes of %d", runs, len(written), len(text))
	}
}
