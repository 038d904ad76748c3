package flow_test

import (
	"flag"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

var largeFlag = flag.Bool("large", false, "test a buffer of over 4 GiB")

func TestLargeBufferWorksAtBothEnds(t *testing.T) {
	if !*largeFlag {
		t.Skip("it needs -large, and over 4 GiB of memory")
	}
	const width, rows = 1 << 20, 1<<10 + 2
	const n = width * rows
	f, rng := setUp(t), seeded(1)
	if limit := f.dev.Info().MaxAlloc; limit < 4*n {
		t.Skipf("the device's buffers end at %d bytes", limit)
	}
	x, err := clmem.New2D[uint32](f.dev, width, rows)
	f.check(err)
	// An offset cut to 32 bits would land on the alias.
	head, tail, alias := x.Slice(0, size), x.Slice(n-size, n), x.Slice(n-size-1<<30, n-1<<30)
	f.holds(tail, 0)

	first, last, got := noise[uint32](rng, size), noise[uint32](rng, size), make([]uint32, size)
	f.run(flow.Write(head, first), flow.Write(tail, last), mapOut(got, tail))
	sameElements(f, "mapped tail", got, last)
	sameElements(f, "head", fetch(f, head), first)
	f.run(flow.Copy(tail, head))
	sameElements(f, "copied tail", fetch(f, tail), first)

	sub, err := x.Sub(n-width, n)
	f.check(err)
	f.run(flow.Fill(sub, 3), f.add(head, x.Slice(n-width, n-width+size), 1))
	f.holds(tail, 3)
	f.holds(head, 4)
	f.run(f.kernel("add").Over(size).Offset(n-size).With(x, x, 2))
	f.holds(tail, 5)
	f.holds(alias, 0)

	edge := x.Rect([3]int{width - 3}, [3]int{3, rows, 1})
	column := noise[uint32](rng, edge.Len())
	f.run(flow.Write(edge, column))
	sameElements(f, "edge", fetch(f, edge), column)
	sameElements(f, "corner", fetch(f, x.Slice(n-3, n)), column[len(column)-3:])

	f.run(flow.Fill(x, 1, 2, 3))
	sameElements(f, "filled ends", append(fetch(f, x.Slice(0, 3)), fetch(f, x.Slice(n-3, n))...), []uint32{1, 2, 3, 1, 2, 3})
}
