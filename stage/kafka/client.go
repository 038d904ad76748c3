package kafka

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/clmem"
)

// metadataMinAge replaces franz-go's five seconds, for which it would not find a new leader.
const metadataMinAge = 100 * time.Millisecond

// A client is one that can be closed at once, whatever it is waiting for.
type client struct {
	*kgo.Client
	cancel context.CancelFunc
}

// newClient lets later options win.
func newClient(opts ...[]kgo.Opt) (*client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	always := []kgo.Opt{
		kgo.WithContext(ctx), kgo.RetryBackoffFn(pause),
		kgo.DisableClientMetrics(), // or Close would wait a second for a broker that is away
	}
	c, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.MetadataMinAge(metadataMinAge)}, slices.Concat(opts...), always)...)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%w: the Topic's Client: %w", clmem.ErrInvalid, err)
	}
	return &client{c, cancel}, nil
}

// impatient has franz-go give up on a request soon, so that retry knows why it waits.
var impatient = []kgo.Opt{kgo.RetryTimeout(time.Second)}

// close may be called on a nil client.
func (c *client) close() {
	if c != nil {
		c.cancel()
		c.Close()
	}
}

// refuse returns an error if the client has an option that consumes, or one of the others. No later option could undo them all.
func (c *client) refuse(others ...string) error {
	consuming := []string{"ConsumeTopics", "ConsumePartitions", "ConsumeRegex", "ConsumerGroup", "ShareGroup", "TransactionalID"}
	for _, name := range append(consuming, others...) {
		value := reflect.ValueOf(c.OptValue(name))
		if value.IsValid() && !value.IsZero() {
			return fmt.Errorf("%w: the Topic's Client has kgo.%s; leave that to the Topic's other fields, and to stage.Checkpoint",
				clmem.ErrInvalid, name)
		}
	}
	return nil
}

// option returns the value that the client has for one.
func option[T any](c *client, opt any) T {
	value, _ := c.OptValue(opt).(T)
	return value
}
