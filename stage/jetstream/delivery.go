package jetstream

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// A delivery is a message that a cursor has read.
type delivery struct {
	message
	mark
}

// A receipt is what the server says of a delivery.
type receipt struct {
	mark
	number  uint64 // among the consumer's deliveries, from 1
	pending uint64 // about how many more there were
}

// receiptOf reads the subject for acknowledgements, at a fraction of the cost of the client's Metadata. That is
// $JS.ACK.stream.consumer.deliveries and our four numbers. A longer form has a domain and an account before the stream.
func receiptOf(msg *nats.Msg) (receipt, error) {
	rest, skipped := msg.Reply, 5
	if strings.Count(rest, ".") > 8 {
		skipped += 2
	}
	for range skipped {
		rest = rest[strings.IndexByte(rest, '.')+1:]
	}
	var numbers [4]uint64
	i := 0
	for _, c := range []byte(rest) {
		if c >= '0' && c <= '9' {
			numbers[i] = 10*numbers[i] + uint64(c-'0')
			continue
		}
		if c != '.' || i == len(numbers)-1 {
			break
		}
		i++
	}
	if i < len(numbers)-1 {
		return receipt{}, fmt.Errorf("a message came with %q, which does not say where it is from", msg.Reply)
	}
	return receipt{mark{numbers[0], int64(numbers[2])}, numbers[1], numbers[3]}, nil
}
