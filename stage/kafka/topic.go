package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
)

// A Topic is one to read or to write. [Write] uses only its Name and Client.
type Topic struct {
	Name string
	// Client has the brokers, which it must name, and whatever else it takes to reach them, such as TLS and SASL.
	//
	// Its options cannot weaken a promise. Those that say where to start, what is committed or when to give up have no effect.
	// Those that name topics, a group or a transactional ID are refused, as are DisableIdempotentWrite and ManualFlushing by Write.
	// A source fetches from each partition's leader, as much at a time as FetchMaxBytes and FetchMaxPartitionBytes allow.
	Client []kgo.Opt
	// Partitions are those to read. None means all, and those that are added, which are found within seconds.
	Partitions []int32
	// Group is the consumer group, if any. Without a Checkpoint its workers share the partitions, so Partitions is refused.
	// With one it is not joined, and only shows the lag: the positions are committed to it after each save.
	Group string
	// UntilEnd has the input end where the topic ended when Run began, or before a transaction that was then open. A worker that
	// shares the partitions then waits for the others to get there, in case it must take over, for at most two session timeouts.
	UntilEnd bool
}

// check refuses what neither a source nor a sink can use.
func (t Topic) check(p *stage.Pipeline, caller string) {
	if t.Name == "" {
		p.Refuse("%s: the Topic has no Name", caller)
	}
	// With no brokers, franz-go would try the local host.
	err := kgo.ValidateOpts(slices.Concat([]kgo.Opt{kgo.SeedBrokers()}, t.Client)...)
	switch {
	case err == nil:
	case kgo.ValidateOpts(t.Client...) == nil:
		p.Refuse("%s: the Topic's Client names no broker; add kgo.SeedBrokers", caller)
	default:
		p.Refuse("%s: the Topic's Client: %v", caller, err)
	}
}

// checkSource also refuses what a source cannot.
func (t Topic) checkSource(p *stage.Pipeline, caller string, saves bool) {
	t.check(p, caller)
	for i, number := range t.Partitions {
		if number < 0 {
			p.Refuse("%s: partition %d is negative", caller, number)
		}
		if slices.Contains(t.Partitions[:i], number) {
			p.Refuse("%s: partition %d is given twice", caller, number)
		}
	}
	if len(t.Partitions) > 0 && t.Group != "" && !saves {
		p.Refuse("%s: the workers of a Group share all partitions; leave out Partitions, or keep to them with stage.Checkpoint", caller)
	}
}
