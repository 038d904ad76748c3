package simtest

import "github.com/clflow/clflow/internal/clsim"

// Mixed is what the kernel "mixin" makes of an element.
func Mixed(old, src, salt uint32) uint32 { return 31*old + src + salt }

// Derived is what the kernel "derive" makes of an element.
func Derived(src, salt uint32) uint32 { return 7*src + salt }

// Source is for real drivers, and kernels is the same for the simulator. Only there does derive's src lack
// its const, which tests flow.In: a tool that watches a real driver's calls would have to take it for written.
const Source = `
kernel void mixin(global uint *dst, global const uint *src, uint salt) {
	size_t i = get_global_id(0);
	dst[i] = 31*dst[i] + src[i] + salt;
}
kernel void derive(global uint *dst, global const uint *src, uint salt) {
	size_t i = get_global_id(0);
	dst[i] = 7*src[i] + salt;
}`

var kernels = []clsim.Kernel{
	{Name: "mixin", Params: []clsim.Param{clsim.Written, clsim.Const, clsim.Value}, Run: func(args [][]uint32) {
		for i, src := range args[1] {
			args[0][i] = Mixed(args[0][i], src, args[2][0])
		}
	}},
	{Name: "derive", Params: []clsim.Param{clsim.Written, clsim.Unwritten, clsim.Value}, Run: func(args [][]uint32) {
		for i, src := range args[1] {
			args[0][i] = Derived(src, args[2][0])
		}
	}},
	{Name: "refused", Params: []clsim.Param{clsim.Written, clsim.Const, clsim.Value}},
}
