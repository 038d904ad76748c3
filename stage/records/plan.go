package records

import (
	"encoding/binary"
	"math/big"
	"sync"
	"time"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/store"
)

// A plan is what the kernels must know of a partition.
type plan struct {
	*options
	dialect
	zeroRow  []byte
	fields   []*field // in CSV, by column
	keys     *schema  // nil but for JSON
	mark     byte     // as in converter
	inArray  bool
	fillsRow bool // as in schema
}

// shortest returns the least number of bytes that a line with a record has.
func (p plan) shortest() int {
	if p.keys == nil {
		return max(len(p.fields), 1)
	}
	n := len("{}\n")
	for _, f := range p.keys.top {
		if !f.optional {
			n += len(f.name) + len(`"":`)
		}
	}
	return n
}

// planHeader and planField are the Plan and the Field of kernels/plan.cl.
type (
	planHeader struct {
		rowSize, zeroRow, zeroSize       uint32
		fields, fieldCount, slots        uint32
		longest, textID, spareID         uint32
		separator, dropsSpace, pad, mark uint32
		isUTC, inArray, hasForeignNames  uint32
		powers                           uint32
	}
	planField struct {
		kind                                                    kind
		size, at, valid, optional, places, parent, name, length uint32
		_                                                       uint32
	}
)

const (
	keySlots = 2 * maxFields
	noByte   = 0x100 // equals no byte of a text
)

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// encode completes the header, and returns it with all that it points to.
func (p plan) encode(h planHeader) []uint64 {
	var encoded []byte
	put := func(data []byte) (offset uint32) {
		offset = uint32(len(encoded))
		encoded = append(encoded, data...)
		encoded = append(encoded, make([]byte, 8-len(encoded)%8)...)
		return offset
	}
	put(make([]byte, unsafe.Sizeof(h)))
	fields := make([]planField, len(p.fields))
	slots := make([]uint16, keySlots)
	for i, f := range p.fields {
		fields[i] = planField{kind: f.kind, at: uint32(f.inRow), valid: uint32(f.validInRow),
			optional: flag(f.optional), places: uint32(f.places)}
		if f.goType != nil {
			fields[i].size = uint32(f.goType.Size())
		}
		if p.keys == nil {
			continue
		}
		if f.parent != nil {
			fields[i].parent = uint32(f.parent.index + 1)
		}
		key := p.keys.key(f.name)
		fields[i].name, fields[i].length = put([]byte(key)), uint32(len(key))
		word := binary.LittleEndian.Uint64(encoded[fields[i].name:])
		slot := (word + uint64(len(key)) + uint64(fields[i].parent)<<8) * record.Multiplier >> 55
		for slots[slot%keySlots] != 0 {
			slot++
		}
		slots[slot%keySlots] = uint16(i + 1)
	}
	h.rowSize, h.zeroRow = uint32(len(p.zeroRow)), put(p.zeroRow)
	h.zeroSize = h.rowSize * flag(!p.fillsRow)
	h.fields, h.fieldCount = put(store.Bytes(fields)), uint32(len(fields))
	h.slots, h.powers = put(store.Bytes(slots)), put(store.Bytes(powersOfFive()))
	h.longest = min(h.longest, uint32(p.maxRecord+1))
	h.separator, h.dropsSpace = uint32(p.separator), flag(p.dropsSpace)
	h.pad, h.mark = ' ', uint32(p.mark)
	if p.separator == ' ' {
		h.pad = noByte
	}
	if p.mark == 0 {
		h.mark = noByte
	}
	h.isUTC, h.inArray = flag(p.zone == time.UTC), flag(p.inArray)
	h.hasForeignNames = flag(p.keys != nil && p.keys.hasForeignNames)
	copy(encoded, store.Bytes([]planHeader{h}))
	words := make([]uint64, len(encoded)/8)
	copy(store.Bytes(words), encoded)
	return words
}

// The powers of ten by which up to 19 digits can give a normal float64.
const leastPower, greatestPower = -342, 308

// powersOfFive returns the leading 128 bits of each, the high word first. They are cut off, but rounded up for those from
// 5⁻²⁷ to 5⁻¹, so that a product with one is not just below a float that the digits give exactly.
var powersOfFive = sync.OnceValue(func() (words []uint64) {
	for q := leastPower; q <= greatestPower; q++ {
		five := new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(max(q, -q))), nil)
		bits := new(big.Int).Lsh(five, 128)
		if q < 0 {
			bits.Quo(bits.Lsh(big.NewInt(1), uint(five.BitLen()+128)), five)
		}
		bits.Rsh(bits, uint(bits.BitLen()-128))
		if q < 0 && q >= -27 {
			bits.Add(bits, big.NewInt(1))
		}
		held := bits.FillBytes(make([]byte, 16))
		words = append(words, binary.BigEndian.Uint64(held), binary.BigEndian.Uint64(held[8:]))
	}
	return words
})
