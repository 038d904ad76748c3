package command

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// Sizes is what Over or Each, Local and Offset were given.
type Sizes struct {
	Global, Local, Offset []int
	Each                  bool // the groups are ours to choose
	// OwnKernel, with Each, means that the kernel is sure to ignore all dimensions but the first.
	OwnKernel bool
}

// ranges returns the index spaces to launch, of which none is empty.
func (s Sizes) ranges(k *backend.Kernel, c *backend.Context, args []Arg) ([]cl.Range, error) {
	if !s.Each {
		launch, err := layout.CheckLaunch(s.Global, s.Local, s.Offset, k.Limits)
		if err != nil || launch.Empty() {
			return nil, err
		}
		return []cl.Range{cl.Range(launch)}, nil
	}
	switch {
	case len(s.Local) > 0 || len(s.Offset) > 0:
		return nil, errors.New("with Each there is no Local or Offset; use Over")
	case k.RequiredLocal[0] != 0:
		return nil, errors.New("the kernel has a reqd_work_group_size, so its groups are not for Each to choose; use Over")
	case slices.ContainsFunc(args, func(a Arg) bool { return a.Kind == ScratchArg }):
		return nil, errors.New("with Each the size of a group is unknown, and so is that of its Scratch; use Over and Local")
	}
	n := s.Global[0]
	if n < 0 {
		return nil, fmt.Errorf("the length in Each(%d) is negative", n)
	}
	if n == 0 {
		return nil, nil
	}
	if k.SeesLaunch && !s.OwnKernel {
		return Sizes{Global: s.Global}.ranges(k, c, args)
	}
	// Whole groups of a fixed size, and the rest in groups of one, since some drivers compile for each size.
	group := eachGroup(n, k, c)
	whole := n / group * group
	parts := [...]struct{ offset, size, group int }{{0, whole, group}, {whole, n - whole, 1}}
	// PoCL also compiles for an offset of zero and for others, so each size of group must meet only one of those.
	rank := 1
	switch {
	case !c.Quirks.Has(cl.CompilesEachShape):
	case s.OwnKernel: // no offset is zero in the second dimension
		rank = 2
	default: // the rest comes first, and is never empty, which may cost a launch
		rest := (n-1)%group + 1
		parts[0].offset, parts[0].size = rest, n-rest
		parts[1].offset, parts[1].size = 0, rest
	}
	ranges := make([]cl.Range, 0, len(parts))
	for _, part := range parts {
		if part.size > 0 {
			launch, err := layout.CheckLaunch([]int{part.size, 1}[:rank], []int{part.group, 1}[:rank],
				[]int{part.offset, 1}[:rank], k.Limits)
			if err != nil {
				return nil, err
			}
			ranges = append(ranges, cl.Range(launch))
		}
	}
	return ranges, nil
}

// onGPU is the size of the groups that Each makes there.
const onGPU = 256

// WholeGroups rounds n up so that Each takes one launch on a GPU. It is for kernels that ignore the extra work-items.
func WholeGroups(n int) int { return (n + onGPU - 1) / onGPU * onGPU }

// eachGroup returns the size of the groups for n work-items, a power of two.
func eachGroup(n int, k *backend.Kernel, c *backend.Context) int {
	// A CPU pays for each group, so it wants large ones, as long as there are enough for all its cores.
	// The line between few and many is where PoCL compiles anew anyway.
	const forFew, forMany, many = 64, 2048, 1 << 16
	group := onGPU
	if c.Info.Type&cl.TypeCPU != 0 || c.Quirks.Has(cl.CompilesEachShape) {
		group = forFew
		if n > many {
			group = forMany
		}
	}
	if safe := k.Limits.SafeLocal; safe != 0 {
		group = min(group, safe)
	}
	return 1 << (bits.Len(uint(max(min(group, k.Limits.MaxLocal, k.Limits.MaxLocalSizes[0]), 1))) - 1)
}
