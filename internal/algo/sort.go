package algo

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"strings"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/layout"
)

const (
	maxBuckets = 1024 // as in cpu/sort.cl
	digitBits  = 8    // as in gpu/sort.cl
)

// keyMacros describes a kind of number to rank.cl.
func keyMacros(kind reflect.Kind) []string {
	name := layout.ScalarName(kind)
	width := map[string]int{"char": 8, "short": 16, "int": 32, "float": 32, "long": 64, "double": 64}[strings.TrimPrefix(name, "u")]
	unsigned := map[int]string{8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}
	macros := []string{fmt.Sprint("KEY_BITS ", width), "Bits " + unsigned[width], "AS_BITS as_" + unsigned[width], "Rank " + unsigned[max(width, 32)]}
	switch {
	case kind == reflect.Float32 || kind == reflect.Float64:
		return append(macros, "FLOAT_KEYS")
	case name[0] != 'u':
		return append(macros, "SIGNED_KEYS")
	}
	return macros
}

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
func (o *operation) sorter(records string, keys reflect.Kind) sorter {
	o.compile(o.scanRecipe(sumOfCounts(expr.Empty(uint32Type))))
	return sorter{o, o.compile(recipe{file: o.family("cpu/sort.cl", "gpu/sort.cl"), variant: records, keys: keys})}
}

func sumOfCounts(counts *expr.Expr) *expr.Plan {
	return expr.NewPlan(counts, nil, expr.Sum.For(uint32Type))
}

// sort sorts src into dst, which may be src, by ranks of so many bits. It also reads dst.
func (s sorter) sort(dst, src expr.Array, rankBits int) {
	if spare := s.temp(src.Element, src.Len); s.GPU {
		s.sortByDigits(dst, spare, src, rankBits)
	} else {
		s.sortByBuckets(dst, spare, src)
	}
}

// distribute moves src to dst in the order of a small part of the ranks, which detail tells the kernels.
// Counts becomes the place of each block's first record in each part.
func (s sorter) distribute(dst, src, counts expr.Array, count, spread string, block, blocks, detail int) {
	s.numbers(src.Len, block, detail).reads(src).writes(counts).launchGroups(s.program, count, blocks)
	s.scan(counts, sumOfCounts(expr.In(counts)), true)
	s.numbers(src.Len, block, detail).reads(src, counts).writes(dst).launchGroups(s.program, spread, blocks)
}

func (s sorter) sortByBuckets(dst, spare, src expr.Array) {
	buckets := min(1<<bits.Len(uint(src.Len/s.Bucket)), maxBuckets)
	if buckets <= 2 {
		s.numbers(src.Len).reads(src).writes(spare, dst).launchGroups(s.program, "sort_all", 1)
		return
	}
	block, blocks := s.split(src.Len, min(s.MaxBlocks, 16*s.info.ComputeUnits))
	starts := s.temp(uint32Type, buckets*blocks)
	s.distribute(spare, src, starts, "count_buckets", "spread_buckets", block, blocks, buckets)
	s.numbers(src.Len, blocks).reads(starts).updates(spare).writes(dst).launchGroups(s.program, "sort_buckets", buckets)
}

func (s sorter) sortByDigits(dst, spare, src expr.Array, rankBits int) {
	block, blocks := s.split(src.Len, s.MaxBlocks)
	starts := s.temp(uint32Type, blocks<<digitBits)
	passes := max(divideUp(rankBits, digitBits), 1)
	to, other := spare, dst
	if passes%2 == 1 && !dst.Overlaps(src) {
		to, other = dst, spare
	}
	for pass := range passes {
		s.distribute(to, src, starts, "count_digits", "spread_digits", block, blocks, pass*digitBits)
		src, to, other = to, other, to
	}
	if !src.Same(dst) {
		s.copy(dst, src)
	}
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
		o.sorter("SORT_NUMBERS", in.Type().Kind()).sort(dst, src, in.Type().Bits())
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
	byRank, byPresence := o.sorter("SORT_ENTRIES", rank), sorter{}
	if in.Filtered() {
		byPresence = o.sorter("SORT_BY_PRESENCE", rank)
	}
	return func() expr.Array {
		entries := o.temp(entry, in.Len())
		o.params(plan).writes(entries).launchEach(p, "make_entries", entries.Len)
		if in.Filtered() { // a kept element may have the last rank too
			byPresence.sort(entries, entries, 1)
		}
		byRank.sort(entries, entries, keyBits)
		return entries
	}
}

// gather fills dst with the items that the entries stand for.
func (o *operation) gather(p *program, plan *expr.Plan, entries expr.Array, inPlace bool) {
	o.into(o.dst, inPlace, func(dst expr.Array) {
		o.params(plan).numbers(entries.Len).reads(entries).writes(dst).launchEach(p, "gather", dst.Len)
	})
}

// Top is ops.Top. Keys is a Map of in.
func Top(dst command.Regional, in, keys *expr.Expr) flow.Command {
	o, ok := beginByKey("top", dst, keys)
	if !ok {
		return o.command()
	}
	plan := expr.NewPlan(in, keys, nil)
	inPlace := o.readsInPlace(plan)
	p := o.compile(recipe{file: o.family("cpu/top.cl", "gpu/top.cl"), variant: "FALLING 1", keys: keys.Type().Kind(), plan: plan})
	sortAll := o.entrySorter(p, plan)
	switch n, k := in.Len(), o.dst.Len; {
	case k == 0 || o.err != nil:
	case n == 0 || o.GPU && k > p.group || !o.GPU && k > max(n/32, o.grain()):
		o.gather(p, plan, sortAll(), inPlace)
	default:
		o.gather(p, plan, o.choose(p, plan, min(k, n)), inPlace)
	}
	return o.command()
}

// choose returns the first k entries without sorting the others.
func (o *operation) choose(p *program, plan *expr.Plan, k int) expr.Array {
	n := plan.Item().Len()
	entry, _ := entriesFor(plan.Key().Type().Bits())
	// One work-group looks at n/block ranks and then at k*block elements. This makes their sum least.
	block := roundUp(int(math.Sqrt(float64(n/k))), o.grain())
	blocks := divideUp(n, block)
	ranks, bestBlocks, best := o.temp(entry, blocks), o.temp(entry, k), o.temp(entry, k)
	o.params(plan).numbers(block).writes(ranks).launchGroups(p, "rank_blocks", blocks)
	o.numbers(k, blocks).reads(ranks).writes(bestBlocks).launchGroups(p, "choose_blocks", 1)
	o.params(plan).numbers(k, block).reads(bestBlocks).writes(best).launchGroups(p, "choose_elements", 1)
	return best
}
