package hazard

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/clflow/clflow/internal/layout"
)

const spaceSize = 600

// randomShape mostly takes one of a few pitches, so that shapes share them.
func randomShape(random *rand.Rand) layout.Shape {
	for {
		s := layout.Shape{Offset: random.IntN(spaceSize) >> random.IntN(4), RowPitch: []int{2, 3, 4, 6, 6, 12, 7}[random.IntN(7)]}
		s.Width, s.Rows, s.Slices = random.IntN(s.RowPitch+1), 1+random.IntN(100)>>random.IntN(6), 1+random.IntN(2)*random.IntN(12)
		s.SlicePitch = s.RowPitch * (s.Rows + random.IntN(3))
		if s.End() <= spaceSize {
			return s
		}
	}
}

func bytesOf(s layout.Shape) (all []int) {
	for i := range s.Bytes() {
		all = append(all, s.Offset+i%s.Width+i/s.Width%s.Rows*s.RowPitch+i/s.Width/s.Rows*s.SlicePitch)
	}
	return all
}

func anyCause(int) bool { return true }

func causesOf(spoils *Spoils[int]) (causes [spaceSize]int) {
	for at := range causes {
		causes[at] = spoils.Find(layout.Linear(at, 1), anyCause)
	}
	return causes
}

func TestSpoilsEqualAnArrayOfCauses(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 2))
		var spoils Spoils[int]
		var want [spaceSize]int
		for cause := 1; cause < 12; cause++ {
			shape, change := randomShape(random), func(int) int { return cause }
			switch random.IntN(4) {
			case 0:
				change = func(int) int { return 0 }
				spoils.Heal(shape)
			case 1:
				change = func(old int) int { return (old + cause) % 3 }
				spoils.Respoil(shape, change)
			default:
				spoils.Spoil(shape, cause)
			}
			for _, at := range bytesOf(shape) {
				want[at] = change(want[at])
			}
			if got := causesOf(&spoils); got != want || spoils.Empty() != (want == [spaceSize]int{}) {
				t.Fatalf("seed %d: after %+v got %v, want %v", seed, shape, got, want)
			}

			for range 5 {
				sought, first := randomShape(random), 0
				matches := func(c int) bool { return c != 0 && c%3 != cause%4 }
				for _, at := range slices.Backward(bytesOf(sought)) {
					if matches(want[at]) {
						first = want[at]
					}
				}
				if got := spoils.Find(sought, matches); got != first {
					t.Fatalf("seed %d: %+v has cause %d, want %d", seed, sought, got, first)
				}
				inShape := bytesOf(shape)
				shared := slices.ContainsFunc(bytesOf(sought), func(at int) bool { return slices.Contains(inShape, at) })
				if shape.Overlaps(sought) != shared {
					t.Fatalf("%+v and %+v share a byte: %v, but Overlaps disagrees", shape, sought, shared)
				}
			}
		}
		checkForget(t, &spoils, 1+random.IntN(12), uintptr(random.IntN(spaceSize)))
	}
}

func checkForget(t *testing.T, spoils *Spoils[int], fresh int, used uintptr) {
	before := causesOf(spoils)
	spoils.Forget(0, func(c int) bool { return c != fresh }, func(s Span) bool { return !s.Contains(Span{used, used + 1}) })
	for at, cause := range causesOf(spoils) {
		if cause != before[at] && (cause != 0 || before[at] == fresh || at == int(used)) {
			t.Fatalf("keeping cause %d and byte %d, Forget changed byte %d from %d to %d", fresh, used, at, before[at], cause)
		}
	}
	if spoils.Forget(0, anyCause, func(Span) bool { return true }); !spoils.Empty() {
		t.Fatalf("with nothing to keep, Forget left %v", causesOf(spoils))
	}
}

func TestTheCostOfAShapeDoesNotGrowWithItsRows(t *testing.T) {
	const offset, pitch = 1 << 20, 1000
	allocations := func(rows, slices int) float64 {
		column := func(x int) layout.Shape {
			return layout.Shape{Offset: offset + x, Width: 4, Rows: rows, Slices: slices, RowPitch: pitch, SlicePitch: (rows + 1) * pitch}
		}
		return testing.AllocsPerRun(20, func() {
			var spoils Spoils[int]
			spoils.Spoil(column(0), 1)
			spoils.Respoil(column(2), func(old int) int { return old + 2 })
			spoils.Heal(layout.Linear(offset+(slices/2*(rows+1)+rows/2)*pitch, pitch))
			if spoils.Find(column(3), anyCause) != 3 || spoils.Find(column(6), anyCause) != 0 || column(0).Overlaps(column(4)) {
				t.Fatal("wrong causes")
			}
			spoils.Heal(column(0))
			if spoils.Heal(column(4)); !spoils.Empty() {
				t.Fatal("bytes are left")
			}
		})
	}
	if few, many := allocations(10, 1), allocations(1<<40, 1); many > 2*few {
		t.Errorf("%v allocations against %v", many, few)
	}
	if few, many := allocations(10, 10), allocations(1<<20, 1<<20); many > 2*few {
		t.Errorf("in three dimensions, %v allocations against %v", many, few)
	}
}

func TestTheCostOfColumnsAndRowsGrowsAsNLogN(t *testing.T) {
	allocations := func(n int) float64 {
		return testing.AllocsPerRun(1, func() {
			var spoils Spoils[int]
			for x := range n {
				spoils.Spoil(layout.Shape{Offset: 7 + x, Width: 1, Rows: n, Slices: 1, RowPitch: n, SlicePitch: n * n}, 1+x)
			}
			for y := range n {
				spoils.Heal(layout.Linear(7+(y*7%n)*n, n))
			}
			if !spoils.Empty() {
				t.Fatal("bytes are left")
			}
		})
	}
	if small, large := allocations(200), allocations(2000); large > 30*small {
		t.Errorf("ten times the columns take %v allocations against %v", large, small)
	}
}
