package layout

import (
	"math"
	"testing"
)

var limits = LaunchLimits{AddressBits: 32, MaxLocal: 64, MaxLocalSizes: [3]int{32, 32, 4}}

func TestLaunchSizesAreCheckedAgainstTheLimits(t *testing.T) {
	for _, c := range []struct {
		global, local, offset []int
		problem               string
	}{
		{[]int{64, 4, 4}, []int{8, 2, 4}, []int{1, 2, 3}, ""},
		{[]int{1<<32 - 2}, nil, []int{1}, ""},
		{[]int{8, 0}, []int{4, 4}, nil, ""},
		{nil, nil, nil, "call Over"},
		{[]int{1, 1, 1, 1}, nil, nil, "4 dimensions"},
		{[]int{4, 4}, []int{2}, nil, "the local size has 1 dimensions"},
		{[]int{4}, nil, []int{0, 0}, "the offset has 2 dimensions"},
		{[]int{-4}, nil, nil, "negative"},
		{[]int{4}, nil, []int{-1}, "negative"},
		{[]int{1<<32 - 1}, nil, []int{1}, "overflows"},
		{[]int{1}, nil, []int{math.MaxInt}, "overflows"},
		{[]int{1 << 31, 1 << 31, 4}, nil, nil, "overflows"},
		{[]int{4}, []int{0}, nil, "between 1 and [32]"},
		{[]int{8, 8, 8}, []int{1, 1, 8}, nil, "between 1 and [32 32 4]"},
		{[]int{10}, []int{4}, nil, "does not divide"},
		{[]int{32, 32}, []int{16, 8}, nil, "128 work-items"},
	} {
		if _, err := CheckLaunch(c.global, c.local, c.offset, limits); !says(err, c.problem) {
			t.Errorf("%+v gives error %v", c, err)
		}
	}
}

func TestARequiredLocalSizeIsTheDefaultAndTheOnlyChoice(t *testing.T) {
	required := limits
	required.RequiredLocal = [3]int{4, 2, 1}
	got, err := CheckLaunch([]int{8, 8}, nil, []int{1, 0}, required)
	if want := (Launch{Rank: 2, Offset: [3]int{1}, Global: [3]int{8, 8}, Local: [3]int{4, 2}}); err != nil || got != want || got.Empty() {
		t.Errorf("got %+v with error %v, want %+v", got, err, want)
	}
	for want, sizes := range map[string][2][]int{
		"[2 2 1] is not": {{8, 8}, {2, 2}}, "[4 1 1] is not": {{8}, nil}, "does not divide": {{8, 3}, nil},
	} {
		if _, err := CheckLaunch(sizes[0], sizes[1], nil, required); !says(err, want) {
			t.Errorf("%v gives error %v, want %q", sizes, err, want)
		}
	}
}

func TestALaunchWithASideOfZeroIsEmpty(t *testing.T) {
	if l, err := CheckLaunch([]int{5, 0}, nil, nil, limits); err != nil || !l.Empty() {
		t.Errorf("got %+v with error %v", l, err)
	}
}

func TestLaunchesStayWithinWhatTheDriverCanCount(t *testing.T) {
	counted := LaunchLimits{AddressBits: 64, MaxLocal: 64, MaxLocalSizes: [3]int{32, 32, 4}, MaxGroups: 100, MaxIndex: 5000}
	for _, c := range []struct {
		global, local, offset []int
		chosen                [3]int
		problem               string
	}{
		{[]int{100}, nil, nil, [3]int{}, ""},
		{[]int{200}, []int{2}, nil, [3]int{2}, ""},
		{[]int{3000}, nil, nil, [3]int{30}, ""},
		{[]int{7, 900}, nil, nil, [3]int{7, 9}, ""},
		{[]int{0, 9000}, nil, nil, [3]int{}, ""},
		{[]int{101}, nil, nil, [3]int{}, "makes 101 work-groups"},
		{[]int{11, 10}, []int{1, 1}, nil, [3]int{}, "makes 110 work-groups"},
		{[]int{2}, nil, []int{4999}, [3]int{}, "passes 5000"},
	} {
		if l, err := CheckLaunch(c.global, c.local, c.offset, counted); !says(err, c.problem) || l.Local != c.chosen {
			t.Errorf("%+v gives %+v, with error %v", c, l, err)
		}
	}
}

func TestDefaultGroupsAreKeptSmallWhereLargeOnesAreUnsafe(t *testing.T) {
	cautious := limits
	cautious.SafeLocal, cautious.ComputeUnits = 8, 2
	for _, c := range []struct {
		global, local []int
		want          [3]int
	}{
		{[]int{16}, nil, [3]int{}}, {[]int{18}, nil, [3]int{6}}, {[]int{4, 64}, nil, [3]int{4, 2}}, {[]int{64}, []int{32}, [3]int{32}},
	} {
		if l, err := CheckLaunch(c.global, c.local, nil, cautious); err != nil || l.Local != c.want {
			t.Errorf("%+v gives %+v, with error %v", c, l, err)
		}
	}
}
