package cl

import "unsafe"

// MemInfo describes a memory object.
type MemInfo struct {
	Context Context
	Buffer  bool // not an image or a pipe
	Parent  Mem  // 0 unless it is a sub-buffer
	Flags   MemFlags
	Size    int
	Host    unsafe.Pointer // with UseHostPtr

	References int
}

const (
	objectBuffer = 0x10F0

	memType       = 0x1100
	memFlags      = 0x1101
	memSize       = 0x1102
	memHostPtr    = 0x1103
	memReferences = 0x1105
	memContext    = 0x1106
	memParent     = 0x1107
)

// Inspect implements Driver.
func (l *library) Inspect(m Mem) (MemInfo, error) {
	q := newQuery(l.getMemInfo, uintptr(m))
	info := MemInfo{Context: property[Context](q, memContext), Buffer: q.count(memType) == objectBuffer}
	if !info.Buffer {
		return info, q.err
	}
	info.Parent, info.Size, info.References = property[Mem](q, memParent), q.size(memSize), q.count(memReferences)
	info.Flags = property[MemFlags](q, memFlags)
	if info.Flags&UseHostPtr != 0 {
		info.Host = Pointer(property[uintptr](q, memHostPtr))
	}
	return info, q.err
}

// Retain implements Driver.
func (l *library) Retain(m Mem) error { return l.retainMem.call(uintptr(m)) }
