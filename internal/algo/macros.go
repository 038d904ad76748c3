package algo

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/layout"
)

const (
	localBytes = 1 << 14 // that a group uses at most, so that several fit on a compute unit
	maxShare   = 7       // elements of a tile for each work-item
	foldLength = 16      // entries for each work-item of gpu/groupby.cl
	warp       = 32      // work-items that a GPU runs together, at the least
)

// tiling is how many work-items a group has, and how many elements each takes at a time.
type tiling struct{ group, share int }

// localUse returns the bytes of local memory that a file's kernels take, where that grows with the size of an item.
func (t tiling) localUse(file string, size int) int {
	switch file {
	case "gpu/reduce.cl", "gpu/rows.cl":
		return t.group * size
	case "gpu/scan.cl":
		return t.group * (t.share + 1) * size
	case "gpu/segments.cl":
		return t.group * (t.share + 1) * (size + 4)
	case "gpu/groupby.cl":
		return t.group * (size + 4*divideUp(t.group, warp))
	case "gpu/sort.cl":
		return t.group*t.share*size + 4<<digitBits
	}
	return 0
}

// tilingFor returns the largest tiles that fit in local memory, and whose items fit in registers.
func (d *device) tilingFor(r recipe, maxGroup int) tiling {
	const registerBytes = 128
	t, size, room := tiling{maxGroup, maxShare}, r.recordSize, int(min(d.info.LocalMemory, localBytes))
	if r.plan != nil {
		size = int(r.plan.Item().Type().Size())
	}
	for t.share > 1 && (t.share*size > registerBytes || t.localUse(r.file, size) > room) {
		t.share -= 2
	}
	for t.group > 1 && t.localUse(r.file, size) > room {
		t.group /= 2
	}
	return t
}

// macros defines the sizes and types that the kernels leave open.
func (d *device) macros(r recipe, t tiling) string {
	defines := []string{
		r.variant, fmt.Sprint("GROUP ", t.group), fmt.Sprint("SHARE ", t.share), fmt.Sprint("BINS ", d.Bins),
		fmt.Sprint("FOLD ", foldLength), fmt.Sprint("STRETCH ", d.stretch()), fmt.Sprint("POINTS ", d.Points),
	}
	position := "POSITION(i) (i)"
	if d.opened.Backend.Quirks.Has(cl.WideSums) {
		position = "POSITION(i) ((i) ^ n >> 31)"
	}
	address := "ADDRESS global uchar *"
	if d.opened.Backend.Quirks.Has(cl.NoCastStores) {
		address = "ADDRESS size_t"
	}
	defines = append(defines, position, address)
	if d.GPU {
		defines = append(defines, "ON_GPU")
	}
	if r.plan != nil && r.plan.Op() != nil {
		defines = append(defines, d.opMacros(r.plan)...)
	}
	if r.keys != reflect.Invalid {
		defines = append(defines, keyMacros(r.keys)...)
	}
	var text strings.Builder
	for _, define := range defines {
		if define != "" {
			text.WriteString("#define " + define + "\n")
		}
	}
	return text.String()
}

func (d *device) opMacros(plan *expr.Plan) []string {
	item, isBuiltin, lanes := plan.Item().Type(), plan.Op().Builtin() != "", 1
	// Compilers vectorise the built-in operators on integers unaided, and better.
	if element, _ := layout.ElementOf(item); clc.Lanes(item) > 0 && (!isBuiltin || element.HasFloats()) {
		lanes = min(256/int(item.Size()), 64)
	}
	defines := []string{fmt.Sprint("LANES ", lanes), fmt.Sprint("STRIP ", d.strip(item))}
	if isBuiltin {
		defines = append(defines, "COMMUTES")
	}
	if rounds(plan) {
		defines = append(defines, "ROUNDS")
	}
	return defines
}

// rounds reports whether the plan's Op may lose digits, so that a long run of items must be folded in parts.
func rounds(plan *expr.Plan) bool {
	element, _ := layout.ElementOf(plan.Item().Type())
	return element.HasFloats() && plan.Op().Builtin() != expr.Min && plan.Op().Builtin() != expr.Max
}

// keyMacros describes a kind of number to rank.cl.
func keyMacros(kind reflect.Kind) []string {
	name := layout.ScalarName(kind)
	width := map[string]int{"char": 8, "short": 16, "int": 32, "float": 32, "long": 64, "double": 64}[strings.TrimPrefix(name, "u")]
	unsigned := map[int]string{8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}
	macros := []string{
		fmt.Sprint("KEY_BITS ", width), "Bits " + unsigned[width], "AS_BITS as_" + unsigned[width], "Rank " + unsigned[max(width, 32)],
	}
	switch {
	case kind == reflect.Float32 || kind == reflect.Float64:
		return append(macros, "FLOAT_KEYS")
	case name[0] != 'u':
		return append(macros, "SIGNED_KEYS")
	}
	return macros
}
