package jetstream_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
	"github.com/clflow/clflow/stage/records"
)

// shout publishes the consumer's messages in upper case, until stop ends. Run it in as many
// processes as you like.
func shout(stop context.Context, js natsjs.JetStream, consumer natsjs.Consumer) error {
	ctx := context.Background()
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	prog, err := flow.Build(dev, `kernel void upper(global const uchar *in, global uchar *out) {
		uchar c = in[get_global_id(0)];
		out[get_global_id(0)] = c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
	}`)
	if err != nil {
		return err
	}

	p := stage.New(dev)
	source, err := jetstream.FromConsumer(ctx, p, js, consumer, 1<<20)
	if err != nil {
		return err
	}
	upper := stage.Apply(source.Data, "upper", func(_ *stage.Chunk, in, out clmem.View[byte]) flow.Command {
		return prog.Kernel("upper").Each(in.Len()).With(in, out)
	})
	// Each result is as long as its message, so the messages' ends serve for the results too.
	if err := source.Publish(ctx, "loud", upper, source.Ends); err != nil {
		return err
	}
	context.AfterFunc(stop, p.Stop)
	_, err = p.Run(ctx)
	return err
}

func Example() {
	server := check(natstest.Start()) // or run nats-server -js
	defer server.Close()
	conn := check(nats.Connect(server.URL(), nats.MaxReconnects(-1)))
	defer conn.Close()
	js := check(natsjs.New(conn))

	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	in := check(js.CreateStream(ctx, natsjs.StreamConfig{Name: "QUIET", Subjects: []string{"quiet"}}))
	out := check(js.CreateStream(ctx, natsjs.StreamConfig{Name: "LOUD", Subjects: []string{"loud"}}))
	workers := check(in.CreateConsumer(ctx, natsjs.ConsumerConfig{Durable: "workers"}))
	check(js.Publish(ctx, "quiet", []byte("hello")))
	check(js.Publish(ctx, "quiet", []byte("world")))

	go func() {
		defer stop()
		reader := check(out.CreateConsumer(ctx, natsjs.ConsumerConfig{}))
		for msg := range check(reader.Fetch(2, natsjs.FetchContext(ctx))).Messages() {
			fmt.Println(string(msg.Data()))
		}
	}()
	if err := shout(ctx, js, workers); err != nil {
		log.Fatal(err)
	}
	// Output:
	// HELLO
	// WORLD
}

// However often this is killed and started again, LONG ends up with each long word once, in order.
func ExampleWrite() {
	conn := check(nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1)))
	defer conn.Close()
	js := check(natsjs.New(conn))
	dev := check(clmem.Open())
	defer dev.Close()

	p := stage.New(dev, stage.Checkpoint("state", time.Second))
	words := records.Lines(jetstream.ReadText(p, jetstream.Stream{JS: js, Name: "WORDS", UntilEnd: true}))
	long := stage.Filter(words, "len(x) > 10")
	jetstream.Write(long, jetstream.Stream{JS: js, Name: "LONG"}, func(word string) (*nats.Msg, error) {
		return &nats.Msg{Subject: "long", Data: []byte(word)}, nil
	})
	check(p.Run(context.Background()))
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
