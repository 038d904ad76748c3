package pool

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type (
	testPool  = Pool[int, struct{}]
	testBlock = Block[int, struct{}]
)

func anyBlock(*testBlock) bool { return true }

func TestRoundingWastesAtMostAnEighth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 10_000 {
		size := 1 + random.IntN(1<<random.IntN(40))
		if got := Round(size); got < size || got-size >= max(size/8, smallest) || Round(got) != got {
			t.Fatalf("Round(%d) = %d, and Round of that is %d", size, got, Round(got))
		}
	}
	if got := Round(math.MaxInt); got != math.MaxInt {
		t.Errorf("Round(MaxInt) = %d", got)
	}
}

func TestABlockHasOneOwnerAndIsFreedOnlyWhenIdle(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	var owned, unfinished []*testBlock
	live := map[*testBlock]bool{}
	p := testPool{Free: func(b *testBlock) {
		if !live[b] || slices.Contains(owned, b) || slices.Contains(unfinished, b) {
			t.Fatal("a block was freed twice, or in use")
		}
		delete(live, b)
	}}
	pick := func(from *[]*testBlock) *testBlock {
		i := random.IntN(len(*from))
		b := (*from)[i]
		*from = slices.Delete(*from, i, i+1)
		return b
	}
	for step := 0; step < 5000 || len(owned)+len(unfinished) > 0; step++ {
		switch action := random.IntN(3); {
		case action == 0 && step < 5000:
			key := Key[int]{random.IntN(2), 1 << (20 + random.IntN(4))}
			b := p.TakeReturned(key, func(*testBlock) bool { return random.IntN(2) == 0 })
			if b == nil {
				b = p.TakeIdle(key)
			}
			if b == nil {
				b = p.Add(key)
				live[b] = true
			}
			if b.Key != key || !live[b] || slices.Contains(owned, b) {
				t.Fatalf("asked for %v, and got a block of %v that is freed or owned", key, b.Key)
			}
			owned = append(owned, b)
		case action == 1 && len(owned) > 0:
			b := pick(&owned)
			p.Return(b)
			unfinished = append(unfinished, b)
		case len(unfinished) > 0:
			b := pick(&unfinished)
			if want := !slices.Contains(owned, b) && !slices.Contains(unfinished, b); p.Done(b) != want {
				t.Fatalf("Done says idle: %t", !want)
			}
		}
	}
	if p.Trim(0); p.InUse() != 0 || len(live) != 0 || len(p.shelves) != 0 {
		t.Errorf("%d bytes are in use, with %d blocks on %d shelves", p.InUse(), len(live), len(p.shelves))
	}
}

func TestReturnedBlocksComeOldestFirst(t *testing.T) {
	var p testPool
	key := Key[int]{Size: 1}
	first, second := p.Add(key), p.Add(key)
	p.Return(first)
	p.Return(second)
	if owned, returned := p.Count(key); owned != 0 || returned != 2 {
		t.Errorf("%d are owned and %d returned", owned, returned)
	}
	if p.TakeReturned(key, anyBlock) != first || p.TakeReturned(key, anyBlock) != second || p.TakeReturned(key, anyBlock) != nil {
		t.Error("the order is wrong")
	}
}

func TestGrowingSizesLeaveNoTrail(t *testing.T) {
	var held int
	p := testPool{Free: func(b *testBlock) { held -= b.Size }}
	for size := 1 << 24; size < 1<<30; size = Round(size + 1) {
		b := p.Add(Key[int]{Size: size})
		if held += size; held > 3*size {
			t.Fatalf("the pool has %d bytes for a request of %d", held, size)
		}
		p.Return(b)
		p.Done(b)
	}
}
