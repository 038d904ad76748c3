package hazard

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const spaceSize = 24

func randomSpan(random *rand.Rand) Span {
	a, b := random.UintN(spaceSize+1), random.UintN(spaceSize+1)
	return Span{uintptr(min(a, b)), uintptr(max(a, b))}
}

func overlap(a, b Span) bool { return max(a.Lo, b.Lo) < min(a.Hi, b.Hi) }

type testUser struct {
	span        Span
	write, done bool
	queue       int // 0 for none
	after       map[*testUser]bool
}

func (u *testUser) Finished() bool { return u.done }

func (u *testUser) Implies(earlier *testUser) bool { return u.queue != 0 && u.queue == earlier.queue }

func (u *testUser) follow(earlier *testUser) {
	u.after[earlier] = true
	for indirect := range earlier.after {
		u.after[indirect] = true
	}
}

func (u *testUser) conflicts(other *testUser) bool {
	return (u.write || other.write) && overlap(u.span, other.span)
}

func TestTrackerOrdersExactlyTheConflicts(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		var tracker Tracker[*testUser]
		var users []*testUser
		for range 60 {
			u := &testUser{span: randomSpan(random), write: random.IntN(3) == 0, queue: random.IntN(3), after: map[*testUser]bool{}}
			for _, found := range tracker.Conflicts(nil, u.span, u.write) {
				if found.done || !u.conflicts(found) {
					t.Fatalf("seed %d: %v waits for %v without need", seed, u.span, found.span)
				}
				u.follow(found)
			}
			for _, earlier := range users {
				if !earlier.done && u.conflicts(earlier) && !u.after[earlier] {
					t.Fatalf("seed %d: %v does not wait for %v", seed, u.span, earlier.span)
				}
			}
			for _, earlier := range users {
				if u.Implies(earlier) {
					u.follow(earlier)
				}
			}
			tracker.Record(u.span, u.write, u)
			users = append(users, u)

			if finishing := users[random.IntN(len(users))]; random.IntN(3) == 0 {
				finishing.done = true
				for earlier := range finishing.after {
					earlier.done = true
				}
				tracker.Prune(finishing.span)
			}
		}
		for _, u := range users {
			u.done = true
		}
		if !tracker.Prune(Span{0, spaceSize}) || !tracker.Empty() {
			t.Fatalf("seed %d: history is left", seed)
		}
	}
}

func TestAConstantReadOftenKeepsFewReaders(t *testing.T) {
	var tracker Tracker[*testUser]
	for i := range 100_000 {
		tracker.Record(Span{0, 8}, false, &testUser{queue: 1 + i%3})
	}
	if readers := len(tracker.Conflicts(nil, Span{0, 8}, true)); readers != 3 {
		t.Errorf("a writer waits for %d readers on 3 queues", readers)
	}
}

func TestSpoilsEqualAnArrayOfCauses(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var spoils Spoils[int]
	var want [spaceSize]int
	for cause := 1; cause < 5000; cause++ {
		span, value := randomSpan(random), cause*random.IntN(2)
		if value == 0 {
			spoils.Heal(span)
		} else {
			spoils.Spoil(span, value)
		}
		for i := span.Lo; i < span.Hi; i++ {
			want[i] = value
		}

		var got [spaceSize]int
		window := randomSpan(random)
		for run, cause := range spoils.In(window) {
			if !overlap(run, window) {
				t.Fatalf("%v is outside %v", run, window)
			}
			for i := run.Lo; i < run.Hi; i++ {
				got[i] = cause
			}
		}
		if !slices.Equal(got[window.Lo:window.Hi], want[window.Lo:window.Hi]) || spoils.Empty() != (want == [spaceSize]int{}) {
			t.Fatalf("in %v got %v, want %v", window, got, want)
		}
	}
}

func TestReduceLeavesExactlyTheEdgesThatNoPathImplies(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 3))
		predecessors := make([][]int, 40)
		ancestors := make([]uint64, len(predecessors))
		want := make([][]int, len(predecessors))
		for step := 1; step < len(predecessors); step++ {
			var direct, implied uint64
			for range random.IntN(5) {
				p := random.IntN(step)
				predecessors[step] = append(predecessors[step], p)
				direct, implied = direct|1<<p, implied|ancestors[p]
			}
			ancestors[step] = direct | implied
			for p := range step {
				if (direct&^implied)>>p&1 == 1 {
					want[step] = append(want[step], p)
				}
			}
		}
		if got := Reduce(predecessors); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
