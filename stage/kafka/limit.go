package kafka

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	unlimited     = math.MaxInt32
	usualLimit    = 1000012 // of a topic that does not say
	leastLimit    = 512     // that franz-go takes
	requestMargin = 1 << 10 // more than a request has beside its batch
)

// A limit is the most that a batch may take, and so a message.
type limit struct {
	bytes int
	name  string // of the setting
}

// limitOption passes franz-go's check of the range, which asks about the topic "".
func limitOption(bytes int) kgo.Opt {
	return kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
		if topic == "" {
			return leastLimit
		}
		return int32(bytes)
	})
}

// limit returns the least that the topic and the client state. The client's first option must be limitOption(unlimited).
func (t *remote) limit(ctx context.Context) (limit, error) {
	stated := int(option[func(string) int32](t.client, kgo.ProducerBatchMaxBytesFn)(t.name))
	ofTopic, err := t.maxMessageBytes(ctx)
	least := limit{ofTopic, "the topic's max.message.bytes"}
	if ofTopic == unlimited && stated == unlimited {
		least = limit{usualLimit, "the default of kgo.ProducerBatchMaxBytes"}
	}
	if stated < least.bytes {
		least = limit{stated, "Client's ProducerBatchMaxBytes"}
	}
	if room := int(option[int32](t.client, kgo.BrokerMaxWriteBytes)) - requestMargin; room < least.bytes {
		least = limit{room, "the room in Client's BrokerMaxWriteBytes"}
	}
	return least, err
}

// maxMessageBytes returns unlimited if the broker does not say. It takes a permission that a producer need not have.
func (t *remote) maxMessageBytes(ctx context.Context) (int, error) {
	described, err := kadm.NewClient(t.Client).DescribeTopicConfigs(ctx, t.name)
	for _, topic := range described {
		err = topic.Err
		for _, config := range topic.Configs {
			if config.Key == "max.message.bytes" && config.Value != nil {
				bytes, err := strconv.Atoi(*config.Value)
				if err == nil {
					return bytes, nil
				}
			}
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = nil
	}
	return unlimited, err
}
