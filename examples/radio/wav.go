package main

import (
	"encoding/binary"
	"io"
	"math"
)

// A wavHeader is the start of a WAV file, field by field.
type wavHeader struct {
	RIFF                 [4]byte
	Size                 uint32
	WAVEfmt              [8]byte
	FormatSize           uint32
	Format, Channels     uint16
	Rate, BytesPerSecond uint32
	FrameSize, Bits      uint16
	Data                 [4]byte
	DataSize             uint32
}

// writeHeader begins a WAV file of 16-bit mono sound.
func writeHeader(w io.Writer, rate uint32) error {
	const (
		pcm         = 1
		untilItEnds = math.MaxUint32 // as players take it
	)
	return binary.Write(w, binary.LittleEndian, wavHeader{
		RIFF:           [4]byte([]byte("RIFF")),
		Size:           untilItEnds,
		WAVEfmt:        [8]byte([]byte("WAVEfmt ")),
		FormatSize:     16,
		Format:         pcm,
		Channels:       1,
		Rate:           rate,
		BytesPerSecond: 2 * rate,
		FrameSize:      2,
		Bits:           16,
		Data:           [4]byte([]byte("data")),
		DataSize:       untilItEnds,
	})
}
