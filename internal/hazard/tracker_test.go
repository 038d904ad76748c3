package hazard

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// testUser is in a queue, where it implies the earlier ones, or else finishes in any order.
type testUser struct {
	span        Span
	write, done bool
	queue       int     // 0 for none
	index       int     // among the users of a test
	after       big.Int // the indexes of all that finish before it
	asked       *int    // counts the tracker's questions
}

func (u *testUser) Finished() bool {
	u.count()
	return u.done
}

func (u *testUser) Implies(earlier *testUser) bool {
	u.count()
	return u.queue != 0 && u.queue == earlier.queue
}

func (u *testUser) count() {
	if u.asked != nil {
		*u.asked++
	}
}

func (u *testUser) members() []*testUser { return []*testUser{u} }

func (u *testUser) follow(earlier *testUser) {
	u.after.Or(&u.after, &earlier.after).SetBit(&u.after, earlier.index, 1)
}

func (u *testUser) conflicts(other *testUser) bool {
	return (u.write || other.write) && max(u.span.Lo, other.span.Lo) < min(u.span.Hi, other.span.Hi)
}

// joinable is a testUser, or a join.
type joinable struct {
	user   *testUser
	joined []*joinable
}

func (j *joinable) Finished() bool {
	if j.user != nil {
		return j.user.Finished()
	}
	for len(j.joined) > 0 && j.joined[0].Finished() {
		j.joined = j.joined[1:]
	}
	return len(j.joined) == 0
}

func (j *joinable) Implies(*joinable) bool { return false }

func (j *joinable) Join(others []*joinable) *joinable { return &joinable{joined: append(others, j)} }

func (j *joinable) members() (all []*testUser) {
	if j.user != nil {
		return j.user.members()
	}
	for _, member := range j.joined {
		all = append(all, member.members()...)
	}
	return all
}

type modelUser[U any] interface {
	User[U]
	members() []*testUser
}

func asIs(u *testUser) *testUser       { return u }
func asJoinable(u *testUser) *joinable { return &joinable{user: u} }

func TestTrackerOrdersExactlyTheConflicts(t *testing.T) {
	for seed := range uint64(150) {
		checkAgainstModel(t, seed, asIs)
		checkAgainstModel(t, seed, asJoinable)
	}
}

func checkAgainstModel[U modelUser[U]](t *testing.T, seed uint64, wrap func(*testUser) U) {
	random := rand.New(rand.NewPCG(seed, 1))
	size, queues, writes, ends := uintptr(8<<random.IntN(8)), 1+random.IntN(4), 2<<random.IntN(6), 1<<random.IntN(5)
	below := func(n uintptr) uintptr { return uintptr(random.UintN(uint(n))) }
	var tracker Tracker[U]
	var users, unfinished []*testUser
	finish := func(last *testUser) {
		for _, u := range unfinished {
			if u == last || last.after.Bit(u.index) == 1 {
				u.done = true
				writer := &testUser{span: u.span, write: true}
				busy := slices.ContainsFunc(unfinished, func(other *testUser) bool { return !other.done && writer.conflicts(other) })
				if idle := tracker.Prune(u.span); idle == busy {
					t.Fatalf("seed %d: Prune(%v) = %v", seed, u.span, idle)
				}
			}
		}
		unfinished = slices.DeleteFunc(unfinished, func(u *testUser) bool { return u.done })
	}
	for index := range 250 {
		lo := below(size)
		u := &testUser{
			span:  Span{lo, lo + below(1+(size-lo)>>random.IntN(6)) + below(2)},
			write: random.IntN(writes) == 0, queue: random.IntN(queues), index: index,
		}
		if index < 100 && seed%3 == 0 { // many parts, with a writer each
			u.span, u.write = Span{lo, lo + 1}, true
		} else if index > 0 && random.IntN(4) == 0 {
			u.span = users[random.IntN(index)].span
		}
		for _, found := range tracker.Conflicts(nil, u.span, u.write) {
			if found.Finished() {
				t.Fatalf("seed %d: %v waits for a finished user", seed, u.span)
			}
			for _, member := range found.members() {
				if !u.conflicts(member) {
					t.Fatalf("seed %d: %v waits for %v without need", seed, u.span, member.span)
				}
				u.follow(member)
			}
		}
		for _, earlier := range unfinished {
			if u.conflicts(earlier) && u.after.Bit(earlier.index) == 0 {
				t.Fatalf("seed %d: %v does not wait for %v", seed, u.span, earlier.span)
			}
		}
		for _, earlier := range unfinished {
			if u.Implies(earlier) {
				u.follow(earlier)
			}
		}
		tracker.Record(u.span, u.write, wrap(u))
		users, unfinished = append(users, u), append(unfinished, u)
		if random.IntN(ends*3) == 0 {
			finish(unfinished[random.IntN(len(unfinished))])
		}
	}
	for len(unfinished) > 0 {
		finish(unfinished[random.IntN(len(unfinished))])
	}
	if !tracker.Empty() || tracker.parts != 0 {
		t.Fatalf("seed %d: %d parts are left", seed, tracker.parts)
	}
}

// A crowd gives the span of the i-th of n accesses of one kind.
type crowd struct {
	span  func(i, n uintptr) Span
	write bool
}

func narrow(i, _ uintptr) Span    { return Span{4 * i, 4*i + 2} }
func wide(_, n uintptr) Span      { return Span{0, 4 * n} }
func staggered(i, n uintptr) Span { return Span{i, 3*n + i} }
func nested(i, n uintptr) Span    { return Span{i, 4*n - i} }

// The measure is what the tracker asks of its users and returns, which does not depend on the machine.
func TestTrackerWorkGrowsAsNLogN(t *testing.T) {
	for name, crowds := range map[string][]crowd{
		"staggered readers":                 {{staggered, false}},
		"staggered writers":                 {{staggered, true}},
		"nested readers, narrow writers":    {{nested, false}, {narrow, true}},
		"narrow writers, wide readers":      {{narrow, true}, {wide, false}},
		"narrow writers, staggered readers": {{narrow, true}, {staggered, false}},
		"wide readers, narrow writers":      {{wide, false}, {narrow, true}},
		"narrow readers, wide writers":      {{narrow, false}, {wide, true}},
		"narrow readers, wide readers":      {{narrow, false}, {wide, false}, {narrow, true}},
	} {
		for kind, work := range map[string]func(n uintptr) int{
			"queued":            func(n uintptr) int { return workOf(crowds, n, 3, false, asIs) },
			"joined":            func(n uintptr) int { return workOf(crowds, n, 0, false, asJoinable) },
			"joined, backwards": func(n uintptr) int { return workOf(crowds, n, 0, true, asJoinable) },
		} {
			if small, large := work(200), work(2000); large > 30*small {
				t.Errorf("%s, %s: ten times the accesses cost %d steps against %d", name, kind, large, small)
			}
		}
	}
}

func workOf[U User[U]](crowds []crowd, n uintptr, queues int, backwards bool, wrap func(*testUser) U) (work int) {
	var tracker Tracker[U]
	var users []*testUser
	for _, c := range crowds {
		for i := range n {
			u := &testUser{span: c.span(i, n), asked: &work}
			if queues > 0 {
				u.queue = 1 + int(i)%queues
			}
			found := tracker.Conflicts(nil, u.span, c.write)
			work += len(found)
			tracker.Record(u.span, c.write, wrap(u))
			users = append(users, u)
		}
		if backwards && !c.write {
			slices.Reverse(users[len(users)-int(n):])
		}
	}
	for _, u := range users {
		u.done = true
		tracker.Prune(u.span)
	}
	return work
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

func TestFinishedPartsGoWithoutPrune(t *testing.T) {
	const n = 10_000
	var tracker Tracker[*testUser]
	for i := range uintptr(n) {
		tracker.Record(narrow(i, n), true, &testUser{done: i > 0})
	}
	if tracker.parts > 2*shortList {
		t.Errorf("one unfinished writer keeps %d parts", tracker.parts)
	}

	tracker = Tracker[*testUser]{}
	writer := new(testUser)
	for i := range uintptr(n) {
		tracker.Record(narrow(i, n), true, writer)
	}
	writer.done = true
	if tracker.Record(wide(0, n), false, new(testUser)); tracker.parts != 1 {
		t.Errorf("one reader of finished parts keeps %d", tracker.parts)
	}
}

func TestSteadyUseAllocatesNothing(t *testing.T) {
	for name, spans := range map[string][]Span{
		"one buffer":          {{0, 64}},
		"a parent and 4 subs": {{0, 16}, {16, 32}, {32, 48}, {48, 64}, {0, 64}},
	} {
		var tracker Tracker[*testUser]
		found, users := make([]*testUser, 0, 64), []testUser{{queue: 1}, {queue: 2}, {queue: 3}}
		use := func() {
			for i := range 100 {
				found = tracker.Conflicts(found[:0], spans[i%len(spans)], i%7 == 0)
				tracker.Record(spans[i%len(spans)], i%7 == 0, &users[i%len(users)])
			}
		}
		for range 100 {
			use()
		}
		if allocations := testing.AllocsPerRun(20, use); allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkWholeBuffer(b *testing.B) {
	var tracker Tracker[*testUser]
	found, user := make([]*testUser, 0, 4), &testUser{queue: 1}
	for write := false; b.Loop(); write = !write {
		found = tracker.Conflicts(found[:0], Span{0, 64}, write)
		tracker.Record(Span{0, 64}, write, user)
	}
}
