package record

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"
)

// A Table is a hash table that kernels search. It has a power of two of entries, of which at least half are unused.
// A key is at its hash modulo that, or in the next entry that was unused. An unused entry has the value's zero.
type Table struct {
	// Entry is a struct with the fields Used, Key and Value. A Key is an int64, a uint64 or a String.
	Entry         reflect.Type
	Entries, Text []byte
}

// Multiplier spreads the bits of a hash. It is 2⁶⁴ over the golden ratio.
const Multiplier = 0x9E3779B97F4A7C15

func mix(hash, word uint64) uint64 {
	hash = (hash ^ word) * Multiplier
	return hash ^ hash>>32
}

// hashString takes the bytes as little-endian words, of which the last is padded with zeros.
func hashString(s string) uint64 {
	hash := uint64(len(s))
	for ; len(s) > 0; s = s[min(len(s), 8):] {
		var word [8]byte
		copy(word[:], s)
		hash = mix(hash, binary.LittleEndian.Uint64(word[:]))
	}
	return hash
}

// NewTable returns the table of the n pairs that each gives to add. Their strings get the text with the given ID.
func NewTable(key, value reflect.Type, n int, id uint32, each func(add func(key, value unsafe.Pointer))) (*Table, error) {
	values, err := LayoutOf(value)
	if err != nil {
		return nil, err
	}
	var held reflect.Type
	switch sample := reflect.Zero(key); {
	case key.Kind() == reflect.String:
		held = StringType
	case sample.CanInt():
		held = reflect.TypeFor[int64]()
	case sample.CanUint():
		held = reflect.TypeFor[uint64]()
	default:
		return nil, fmt.Errorf("its keys are of type %s, and must be integers or strings", key)
	}
	if value.Size() == 0 {
		values, _ = LayoutOf(reflect.TypeFor[bool]()) // a set, whose members are true
	}
	b := tableBuilder{key: key, values: values, text: Text{ID: id}, slots: 1 << bits.Len(uint(max(2*n-1, 0)))}
	b.Entry = reflect.StructOf([]reflect.StructField{
		{Name: "Used", Type: BoolType},
		{Name: "Key", Type: held},
		{Name: "Value", Type: values.Row},
	})
	b.keyAt, b.valueAt = b.Entry.Field(1).Offset, b.Entry.Field(2).Offset
	b.Entries = make([]byte, b.slots*int(b.Entry.Size()))
	zero := reflect.New(values.Go).UnsafePointer()
	for i := range b.slots {
		values.Encode(unsafe.Add(b.entry(uint64(i)), b.valueAt), zero, &b.text)
	}
	each(func(k, v unsafe.Pointer) {
		if value.Size() == 0 {
			v = unsafe.Pointer(new(true))
		}
		b.add(k, v)
	})
	if b.err == nil {
		b.Text, b.err = b.text.Bytes()
	}
	return &b.Table, b.err
}

type tableBuilder struct {
	Table
	key            reflect.Type
	values         *Layout
	text           Text
	slots          int
	keyAt, valueAt uintptr
	err            error
}

func (b *tableBuilder) entry(hash uint64) unsafe.Pointer {
	return unsafe.Pointer(&b.Entries[hash%uint64(b.slots)*uint64(b.Entry.Size())])
}

func (b *tableBuilder) add(key, value unsafe.Pointer) {
	k := reflect.NewAt(b.key, key).Elem()
	if _, err := b.values.Check(value); err != nil {
		b.err = fmt.Errorf("the value of %v: %w", k, err)
		return
	}
	var number, hash uint64
	switch {
	case k.CanInt():
		number = uint64(k.Int())
		hash = mix(0, number)
	case k.CanUint():
		number = k.Uint()
		hash = mix(0, number)
	default:
		hash = hashString(k.String())
	}
	for *At[Bool](b.entry(hash), 0) != 0 {
		hash++
	}
	entry := b.entry(hash)
	*At[Bool](entry, 0) = 1
	if k.Kind() == reflect.String {
		*At[String](entry, b.keyAt) = Add(&b.text, k.String())
	} else {
		*At[uint64](entry, b.keyAt) = number
	}
	b.values.Encode(unsafe.Add(entry, b.valueAt), value, &b.text)
}
