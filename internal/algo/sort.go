package algo

import (
	"math/bits"
	"reflect"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

const (
	maxBuckets = 1024 // as in cpu/sort.cl
	digitBits  = 8    // as in gpu/sort.cl
)

// entriesFor returns a type of the size of rank.cl's Entry for such keys, and the kind of its rank.
func entriesFor(keyBits int) (reflect.Type, reflect.Kind) {
	if keyBits > 32 {
		return reflect.TypeFor[[2]uint64](), reflect.Uint64
	}
	return reflect.TypeFor[[2]uint32](), reflect.Uint32
}

// sorter is a compiled stable sort, for one of the records of record.cl.
type sorter struct {
	*operation
	program *program
}

// sorter compiles all that a sort of any length needs.
func (o *operation) sorter(records string, record reflect.Type, keys reflect.Kind) sorter {
	if !o.GPU {
		o.compile(o.scanRecipe(sumOfCounts(expr.Empty(uint32Type))))
	}
	file := o.family("cpu/sort.cl", "gpu/sort.cl")
	return sorter{o, o.compile(recipe{file: file, variant: records, keys: keys, recordSize: int(record.Size())})}
}

func sumOfCounts(counts *expr.Expr) *expr.Plan {
	return expr.NewPlan(counts, nil, expr.Sum.For(uint32Type))
}

// sort sorts src into dst, which may be src, by ranks of so many bits. It also reads dst.
func (s sorter) sort(dst, src expr.Array, rankBits int) {
	spare, passes := s.temp(src.Element, src.Len), divideUp(rankBits, digitBits)
	switch {
	case !s.GPU:
		s.sortByBuckets(dst, spare, src)
	case passes%2 == 0:
		s.sortByDigits(src, spare, dst, passes)
	case !dst.Overlaps(src):
		s.sortByDigits(src, dst, spare, passes)
	default:
		s.copy(dst, s.sortByDigits(src, spare, dst, passes))
	}
}

// sorted returns the records of a temporary in order, in it or in another.
func (s sorter) sorted(records expr.Array, rankBits int) expr.Array {
	if s.GPU {
		return s.sortByDigits(records, s.temp(records.Element, records.Len), records, divideUp(rankBits, digitBits))
	}
	s.sort(records, records, rankBits)
	return records
}

func (s sorter) sortByBuckets(dst, spare, src expr.Array) {
	buckets := min(1<<bits.Len(uint(src.Len/s.Bucket)), maxBuckets)
	if buckets <= 2 {
		s.numbers(src.Len).reads(src).writes(spare, dst).launchGroups(s.program, "sort_all", 1)
		return
	}
	block, blocks := s.split(src.Len, min(s.MaxBlocks, 16*s.info.ComputeUnits))
	starts := s.temp(uint32Type, buckets*blocks)
	s.numbers(src.Len, block, buckets).reads(src).writes(starts).launchGroups(s.program, "count_buckets", blocks)
	s.scan(starts, sumOfCounts(expr.In(starts)), true)
	s.numbers(src.Len, block, buckets).reads(src, starts).writes(spare).launchGroups(s.program, "spread_buckets", blocks)
	s.numbers(src.Len, blocks).reads(starts).updates(spare).writes(dst).launchGroups(s.program, "sort_buckets", buckets)
}

// sortByDigits moves the records from src to one buffer, and then back and forth with another. It returns the one that has them.
func (s sorter) sortByDigits(src, to, other expr.Array, passes int) expr.Array {
	block, blocks := s.split(src.Len, min(s.MaxBlocks, divideUp(src.Len, s.MinBlock))) // less than a tile would cost as much
	counts := s.temp(uint32Type, blocks<<digitBits)
	varying := expr.Temp(s.Device, uint32Type, 1, clmem.Name(s.verb+" temporary"))
	for pass := range passes {
		// From the third pass on, the kernels may find that the records go the other way.
		maybeSource, maybeTarget, mode := src, to, expr.Writes
		if pass >= 2 {
			maybeSource, maybeTarget, mode = to, src, expr.Updates
		}
		s.numbers(src.Len, block, pass, passes).updates(varying).reads(src, maybeSource).writes(counts)
		s.launchGroups(s.program, "count_digits", blocks)
		s.scanCounts(s.program, counts, blocks)
		s.numbers(src.Len, block, pass, passes).reads(varying, src).uses(mode, to, maybeTarget).reads(counts)
		s.launchGroups(s.program, "spread_digits", blocks)
		src, to, other = to, other, to
	}
	return src
}

// Sort is ops.Sort.
func Sort(dst command.Regional, in *expr.Expr) flow.Command {
	o, ok := begin("sort", dst, in.Err())
	if !ok {
		return o.command()
	}
	if clc.Lanes(in.Type()) != 1 {
		o.refuse("Sort is for numbers, not %s; use SortBy", in.Type())
		return o.command()
	}
	plan := expr.NewPlan(in, nil, nil)
	o.needsWhole(in)
	o.readsInPlace(plan)
	o.into(o.dst, !o.dst.Allows(expr.Reads), func(dst expr.Array) {
		src, stored := in.Stored()
		if !stored {
			o.store(dst, plan)
			src = dst
		}
		o.sorter("SORT_NUMBERS", in.Type(), in.Type().Kind()).sort(dst, src, in.Type().Bits())
	})
	return o.command()
}

// beginByKey is begin for an operation that orders by keys.
func beginByKey(verb string, dst command.Regional, keys *expr.Expr) (*operation, bool) {
	o, ok := begin(verb, dst, keys.Err())
	if ok && clc.Lanes(keys.Type()) != 1 {
		o.refuse("a key must be a number, not %s", keys.Type())
	}
	return o, o.err == nil
}

// SortBy is ops.SortBy. Keys is a Map of in.
func SortBy(dst command.Regional, in, keys *expr.Expr) flow.Command {
	o, ok := beginByKey("sort", dst, keys)
	if !ok {
		return o.command()
	}
	plan := expr.NewPlan(in, keys, nil)
	o.needsWhole(in)
	inPlace := o.readsInPlace(plan)
	p := o.compile(recipe{file: "entries.cl", variant: "FALLING 0", keys: keys.Type().Kind(), plan: plan})
	o.gather(p, plan, o.entrySorter(p, plan)(), inPlace)
	return o.command()
}

// entrySorter compiles at once, and returns the function that adds the launches. They give the entries of all elements, in order.
func (o *operation) entrySorter(p *program, plan *expr.Plan) func() expr.Array {
	in, keyBits := plan.Item(), plan.Key().Type().Bits()
	entry, rank := entriesFor(keyBits)
	byRank, byPresence := o.sorter("SORT_ENTRIES", entry, rank), sorter{}
	if in.Filtered() {
		byPresence = o.sorter("SORT_BY_PRESENCE", entry, rank)
	}
	return func() expr.Array {
		entries := o.temp(entry, in.Len())
		o.params(plan).writes(entries).launchEach(p, "make_entries", entries.Len)
		if in.Filtered() { // a kept element may have the last rank too
			entries = byPresence.sorted(entries, 1)
		}
		return byRank.sorted(entries, keyBits)
	}
}

// gather fills dst with the items that the entries stand for.
func (o *operation) gather(p *program, plan *expr.Plan, entries expr.Array, inPlace bool) {
	o.into(o.dst, inPlace, func(dst expr.Array) {
		o.params(plan).numbers(entries.Len).reads(entries).writes(dst).launchEach(p, "gather", dst.Len)
	})
}
