package iq

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/examples/internal/clitest"
)

// reception returns I and Q in turn, where 1 is full scale: stations of one strength, and noise.
func reception(seed uint64, stations int, strength, noise float64) (values []float64) {
	random := rand.New(rand.NewPCG(seed, 1))
	offsets := []float64{0, 0.25, -0.31, 0.12}
	for i := range headSize {
		sample := complex(noise*random.NormFloat64(), noise*random.NormFloat64())
		for k := range stations {
			sample += cmplx.Rect(strength, 2*math.Pi*offsets[k]*float64(i)+20*math.Sin(float64(i*(k+1))/300+float64(seed)))
		}
		values = append(values, real(sample), imag(sample))
	}
	return values
}

func scaled(v, full float64) float64 { return math.Floor(min(max(v*full, -full), full-1)) }

var sampleFormats = map[string]struct {
	add  func(data []byte, v float64) []byte
	want string
}{
	"u8": {func(d []byte, v float64) []byte { return append(d, byte(scaled(v, 128)+128)) }, ""},
	"s8": {func(d []byte, v float64) []byte { return append(d, byte(int8(scaled(v, 128)))) }, "are signed"},
	"s16": {func(d []byte, v float64) []byte {
		return binary.LittleEndian.AppendUint16(d, uint16(int16(scaled(v, 32768))))
	}, "are signed"},
	"f32": {func(d []byte, v float64) []byte {
		return binary.LittleEndian.AppendUint32(d, math.Float32bits(float32(v)))
	}, "are floats"},
	"s16be": {func(d []byte, v float64) []byte {
		return binary.BigEndian.AppendUint16(d, uint16(int16(scaled(v, 32768))))
	}, "s16be"},
	"u16": {func(d []byte, v float64) []byte {
		return binary.LittleEndian.AppendUint16(d, uint16(scaled(v, 32768)+32768))
	}, "u16le"},
	"s32": {func(d []byte, v float64) []byte {
		return binary.LittleEndian.AppendUint32(d, uint32(int32(scaled(v, 1<<31))))
	}, "s32le"},
	"f32be": {func(d []byte, v float64) []byte {
		return binary.BigEndian.AppendUint32(d, math.Float32bits(float32(v)))
	}, "f32be"},
	"f64": {func(d []byte, v float64) []byte { return binary.LittleEndian.AppendUint64(d, math.Float64bits(v)) }, "are floats"},
}

func stored(format string, values []float64) (data []byte) {
	for _, v := range values {
		data = sampleFormats[format].add(data, v)
	}
	return data
}

func TestOnlyUnsignedBytesPassAtAnyStrength(t *testing.T) {
	for name, format := range sampleFormats {
		for seed, stations := range []int{0, 1, 1, 2, 4} {
			for _, level := range []float64{0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1.2, 3} {
				for _, noise := range []float64{0.02, 0.15} {
					if name != "u8" && level*(1+2*noise) > 1 {
						continue // overloaded, and so noise in any format
					}
					values := reception(uint64(seed), stations, level/float64(max(stations, 1)), level*noise+0.005)
					_, err := io.ReadAll(Unsigned(iotest.HalfReader(bytes.NewReader(stored(name, values)))))
					if (err == nil) != (format.want == "") || !strings.Contains(fmt.Sprint(err), format.want) {
						t.Errorf("%s, %d stations at %g with noise of %g: %v; want %q", name, stations, level, noise, err, format.want)
					}
				}
			}
		}
	}
}

func TestUnsignedBytesPassAtAnyLevel(t *testing.T) {
	for level := -0.75; level <= 0.75; level += 1.0 / 64 {
		values := reception(1, 1, 0.04, 0.02)
		for i := range values {
			values[i] += level
		}
		if err := checkUnsigned(stored("u8", values)[:headSize]); err != nil {
			t.Errorf("around %g: %v", level, err)
		}
	}
}

func TestOtherRecordingsFailWithTheirCure(t *testing.T) {
	values := reception(1, 1, 0.5, 0.01)
	wav := append([]byte("RIFF\xff\xff\xff\xffWAVEfmt "), stored("u8", values)...)
	packed := clitest.Gzipped(t, string(stored("u8", values)))
	random := make([]byte, headSize)
	_, err := rand.NewChaCha8([32]byte{}).Read(random)
	clitest.Check(t, err)
	for want, data := range map[string][]byte{
		"ffmpeg -i FILE":   wav,
		"ffmpeg -f f32le":  append(make([]byte, 3*headSize), stored("f32", values)...),
		"ffmpeg -f s16le":  stored("s16", values[:500]),
		"gzip; unpack":     []byte(packed),
		"ffmpeg -f u16le":  stored("u16", values[:1000]),
		"bzip2; unpack":    []byte("BZh91AY&SY"),
		"lz4; unpack":      []byte("\x04\x22M\x18d@\xa7"),
		"ogg, not raw":     append([]byte("OggS\x00\x02"), make([]byte, 60)...),
		"looks compressed": random,
	} {
		_, err := io.ReadAll(Unsigned(bytes.NewReader(data)))
		clitest.WantError(t, err, want)
	}
}
