package layout

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Launch is the index space of a kernel. Unused dimensions are zero.
type Launch struct {
	Rank                  int
	Offset, Global, Local [3]int
}

// LaunchLimits is what a device and a kernel allow.
type LaunchLimits struct {
	AddressBits   int
	MaxLocal      int
	MaxLocalSizes [3]int
	RequiredLocal [3]int // zero if the kernel has no reqd_work_group_size
	// What a driver can count without crashing. Zero is no limit.
	MaxGroups int // work-groups in a launch
	MaxIndex  int // global size plus offset, in each dimension
	// SafeLocal, unless zero, bounds the default size of a group, for a driver that would pick more
	// work-items than it has room for. It does so only if all of its ComputeUnits have a group.
	SafeLocal, ComputeUnits int
}

// Empty reports whether the launch has no work-items.
func (l Launch) Empty() bool { return slices.Contains(l.Global[:l.Rank], 0) }

// CheckLaunch checks the sizes given to Over, Local and Offset. The last two may be empty.
func CheckLaunch(global, local, offset []int, limits LaunchLimits) (Launch, error) {
	l := Launch{Rank: len(global)}
	switch {
	case l.Rank == 0:
		return Launch{}, errors.New("no global size; call Over")
	case l.Rank > 3:
		return Launch{}, fmt.Errorf("the global size has %d dimensions, and OpenCL has 3", l.Rank)
	case len(local) != 0 && len(local) != l.Rank:
		return Launch{}, fmt.Errorf("the local size has %d dimensions, but the global size has %d", len(local), l.Rank)
	case len(offset) != 0 && len(offset) != l.Rank:
		return Launch{}, fmt.Errorf("the offset has %d dimensions, but the global size has %d", len(offset), l.Rank)
	}
	copy(l.Global[:], global)
	copy(l.Offset[:], offset)
	copy(l.Local[:], local)

	maxIndex := math.MaxInt >> max(63-limits.AddressBits, 0)
	items := 1
	for axis, size := range global {
		if size < 0 || l.Offset[axis] < 0 {
			return Launch{}, fmt.Errorf("global size %v and offset %v must not be negative", quote(global), quote(l.Offset[:l.Rank]))
		}
		items = mulAdd(items, size, 0)
		if items == saturated || size > maxIndex-l.Offset[axis] {
			return Launch{}, fmt.Errorf("global size %v at offset %v overflows the device's size_t",
				quote(global), quote(l.Offset[:l.Rank]))
		}
		if limits.MaxIndex != 0 && size+l.Offset[axis] > limits.MaxIndex && !l.Empty() {
			return Launch{}, fmt.Errorf("global size %v at offset %v passes %d, the driver's limit in each dimension",
				quote(global), quote(l.Offset[:l.Rank]), limits.MaxIndex)
		}
	}
	if required := limits.RequiredLocal; required[0] != 0 {
		if len(local) == 0 {
			local = required[:l.Rank]
			copy(l.Local[:], local)
		}
		given := [3]int{1, 1, 1}
		copy(given[:], local)
		if given != required {
			return Launch{}, fmt.Errorf("local size %v is not the kernel's reqd_work_group_size %v", given, limits.RequiredLocal)
		}
	}
	if err := checkLocal(global, local, limits); err != nil {
		return Launch{}, err
	}
	tooMany := limits.MaxGroups != 0 && items > limits.MaxGroups
	switch {
	case len(local) != 0:
	case tooMany: // the driver might pick groups of one
		l.chooseLocal(limits.MaxLocal, limits)
	case limits.SafeLocal != 0 && items > limits.SafeLocal*limits.ComputeUnits:
		l.chooseLocal(min(limits.SafeLocal, limits.MaxLocal), limits)
	}
	if tooMany {
		if groups := items / (l.Local[0] * max(l.Local[1], 1) * max(l.Local[2], 1)); groups > limits.MaxGroups {
			return Launch{}, fmt.Errorf("global size %v in groups of %v makes %d work-groups, and the driver can count %d; "+
				"use larger groups",
				quote(global), quote(l.Local[:l.Rank]), groups, limits.MaxGroups)
		}
	}
	return l, nil
}

// quote formats a copy, so that the sizes of a launch with no mistake stay on the stack.
func quote(sizes []int) string { return fmt.Sprint(slices.Clone(sizes)) }

// chooseLocal makes groups of at most room work-items, as large as it can in each dimension in turn.
func (l *Launch) chooseLocal(room int, limits LaunchLimits) {
	for axis, size := range l.Global[:l.Rank] {
		local := max(min(room, limits.MaxLocalSizes[axis]), 1)
		for size%local != 0 {
			local--
		}
		l.Local[axis] = local
		room /= local
	}
}

func checkLocal(global, local []int, limits LaunchLimits) error {
	items := 1
	for axis, size := range local {
		if size < 1 || size > limits.MaxLocalSizes[axis] {
			return fmt.Errorf("local size %v must lie between 1 and %v", quote(local), quote(limits.MaxLocalSizes[:len(local)]))
		}
		if global[axis]%size != 0 {
			return fmt.Errorf("local size %v does not divide global size %v", quote(local), quote(global))
		}
		items = mulAdd(items, size, 0)
	}
	if items > limits.MaxLocal {
		return fmt.Errorf("local size %v has %d work-items, and this kernel's MaxLocal is %d", quote(local), items, limits.MaxLocal)
	}
	return nil
}
