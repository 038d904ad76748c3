// Package checkpoint keeps a pipeline's saved state in a folder. docs/contributing/checkpoint-format.md describes the format.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	magic   = "clflowck"
	version = 1
	align   = 8 // of each field, so that a table can be used where it was read
)

// ErrDamaged is for a checkpoint that no release has written as it is.
var ErrDamaged = errors.New("it is damaged")

// A Section is what one part of a pipeline has saved.
type Section struct {
	Name        string
	Declaration string   // which must be the same for the part to resume
	Data        [][]byte // fields, whose meaning is the part's own
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of the pieces, one after another.
func Checksum(pieces ...[]byte) (sum uint32) {
	for _, piece := range pieces {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	return sum
}

// An encoder gathers the pieces of a file, and copies only the small ones.
type encoder struct {
	pieces [][]byte
	small  []byte
}

func (e *encoder) number(n int) { e.small = binary.LittleEndian.AppendUint64(e.small, uint64(n)) }

func (e *encoder) field(data []byte) {
	const worthAWrite = 64 << 10
	e.number(len(data))
	if len(data) < worthAWrite {
		e.small = append(e.small, data...)
	} else {
		e.pieces = append(e.pieces, e.small, data)
		e.small = nil
	}
	e.small = append(e.small, make([]byte, padding(len(data)))...)
}

func padding(length int) int { return -length & (align - 1) }

// Encode returns the pieces of the file that holds the sections.
func Encode(sections []Section) [][]byte {
	e := &encoder{small: []byte(magic)}
	e.number(version)
	e.number(len(sections))
	for _, s := range sections {
		e.field([]byte(s.Name))
		e.field([]byte(s.Declaration))
		e.number(len(s.Data))
		for _, data := range s.Data {
			e.field(data)
		}
	}
	sum := Checksum(append(e.pieces, e.small)...)
	return append(e.pieces, binary.LittleEndian.AppendUint32(e.small, sum))
}

// A decoder gives zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n int) []byte {
	if d.failed || n > len(d.rest) {
		d.failed = true
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

// count reads a number of things, each of which takes at least the given bytes.
func (d *decoder) count(each int) int {
	word := d.take(8)
	if word == nil || binary.LittleEndian.Uint64(word) > uint64(len(d.rest)/each) {
		d.failed = true
		return 0
	}
	return int(binary.LittleEndian.Uint64(word))
}

func (d *decoder) field() []byte {
	data := d.take(d.count(1))
	d.take(padding(len(data)))
	return data
}

// Decode returns the sections of a file. Their data lies in it.
func Decode(file []byte) ([]Section, error) {
	if len(file) < len(magic)+8+crc32.Size || !bytes.HasPrefix(file, []byte(magic)) {
		return nil, fmt.Errorf("%w, or is no checkpoint: it does not begin as one does", ErrDamaged)
	}
	body := file[:len(file)-crc32.Size]
	if Checksum(body) != binary.LittleEndian.Uint32(file[len(body):]) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	d := &decoder{rest: body[len(magic):]}
	if saved := binary.LittleEndian.Uint64(d.take(8)); saved != version {
		return nil, fmt.Errorf("its format has version %d, and this release knows only %d; use the release that saved it, or a later one",
			saved, version)
	}
	sections := make([]Section, d.count(3*8))
	for i := range sections {
		s := &sections[i]
		s.Name = string(d.field())
		s.Declaration = string(d.field())
		s.Data = make([][]byte, d.count(8))
		for k := range s.Data {
			s.Data[k] = d.field()
		}
	}
	if d.failed || len(d.rest) > 0 {
		return nil, fmt.Errorf("%w: its sections do not fill it", ErrDamaged)
	}
	return sections, nil
}
