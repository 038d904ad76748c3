package kafka

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/clflow/clflow/stage/internal/broker"
)

const watchEvery = time.Second

// survey makes sure that the topic has what is declared and what is saved, and notes where it ends.
func (r *reader) survey(ctx context.Context) error {
	leaders, err := r.topic.describe(ctx)
	if err != nil {
		return err
	}
	numbers := r.declared(leaders)
	for _, number := range numbers {
		if _, ok := leaders[number]; !ok {
			return finalf("it has no partition %d; they are 0 to %d", number, len(leaders)-1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.saved)) {
		number := numberOf(name)
		isOfTopic := name == nameOf(r.from.Name, number)
		if isOfTopic && r.saved[name].Origin != r.topic.origin() {
			return finalf("since the checkpoint was saved, %w; start afresh in another folder", errMadeAgain)
		}
		if !isOfTopic || !slices.Contains(numbers, number) {
			return finalf("the checkpoint has read %s, which is no longer among the partitions to read; "+
				"declare it as it was, or start afresh in another folder", name)
		}
	}
	if r.from.UntilEnd {
		r.extents, err = r.topic.extents(ctx, numbers)
	}
	return err
}

// declared returns the partitions that the Topic asks for.
func (r *reader) declared(leaders map[int32]leader) []int32 {
	switch {
	case r.extents != nil:
		return slices.Sorted(maps.Keys(r.extents))
	case len(r.from.Partitions) > 0:
		return r.from.Partitions
	}
	return slices.Sorted(maps.Keys(leaders))
}

func (r *reader) watch() error {
	for {
		select {
		case <-r.ctx.Done():
			return nil
		case <-r.stale:
		case <-time.After(watchEvery):
		}
		if err := retry(r.ctx, r.from.Name, func() error { return r.refresh(r.ctx) }); err != nil {
			return err
		}
	}
}

func (r *reader) lookAgain() {
	select {
	case r.stale <- struct{}{}:
	default:
	}
}

// refresh begins the partitions that are new, and has each fetched from its leader.
func (r *reader) refresh(ctx context.Context) error {
	leaders, err := r.topic.describe(ctx)
	if err != nil {
		return err
	}
	err = r.beginNew(ctx, r.declared(leaders))
	for _, node := range r.backlog.lead(leaders) { // even so, since the others need not wait for a new one
		switch {
		case node < 0 && err == nil:
			err = fmt.Errorf("a partition has no leader: %w", kerr.LeaderNotAvailable)
		case node >= 0 && !r.fetching[node]:
			r.fetching[node] = true
			r.start((&fetcher{reader: r, node: node, latest: -1}).run)
		}
	}
	switch {
	case err != nil || !r.from.UntilEnd:
		return err
	case r.member != nil:
		return r.checkGroupEnd(ctx)
	}
	r.backlog.complete()
	return nil
}

func (r *reader) beginNew(ctx context.Context, numbers []int32) error {
	if r.member != nil {
		numbers = r.member.share(numbers)
	}
	numbers = r.backlog.lacking(numbers)
	if len(numbers) == 0 {
		return nil
	}
	var committed map[int32]kadm.Offset
	var err error
	if r.member != nil {
		committed, err = r.topic.committed(ctx, r.from.Group)
	}
	if err != nil {
		return err
	}
	extents, err := r.topic.extents(ctx, numbers)
	if err != nil {
		return err
	}
	added := make([]*partition, len(numbers))
	for i, number := range numbers {
		added[i] = r.newPartition(number, extents[number].start, committed)
		if err := extents[number].check(added[i].given.Partition, added[i].given.Next); err != nil {
			return err
		}
	}
	if r.member != nil {
		r.member.begin(added)
	} else {
		r.backlog.begin(added)
	}
	return nil
}

func (r *reader) newPartition(number int32, oldest int64, committed map[int32]kadm.Offset) *partition {
	name := nameOf(r.from.Name, number)
	p := &partition{number: number, end: math.MaxInt64, leader: leader{node: -1}}
	p.given = broker.Position{Partition: name, Next: oldest, Origin: r.topic.origin()}
	if saved, ok := r.saved[name]; ok {
		p.given.Next = saved.Next
	}
	if offset, ok := committed[number]; ok {
		p.given.Next = offset.At
	}
	if r.from.UntilEnd {
		p.end = r.extents[number].stable
	}
	return p
}
