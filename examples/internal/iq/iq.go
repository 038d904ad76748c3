// Package iq checks that input is the raw I/Q samples of a software-defined radio. Anything else would pass for noise.
package iq

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// The samples are judged by their first headSize bytes, or by all if they are fewer, but not by less than leastHead.
const (
	headSize  = 8192
	leastHead = 256
)

// ErrFormat begins the error for samples that are not unsigned bytes.
var ErrFormat = errors.New("the samples")

// Raw returns a reader that fails if r is a sound file or an archive.
func Raw(r io.Reader) io.Reader { return &checked{r: r, check: checkRaw} }

// Unsigned is Raw for samples that must also be unsigned bytes, as rtl_sdr writes them.
func Unsigned(r io.Reader) io.Reader { return &checked{r: r, check: checkUnsigned} }

type checked struct {
	r      io.Reader
	check  func(head []byte) error
	head   []byte
	judged bool
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.judged {
		return n, err
	}
	c.addToHead(p[:n])
	if len(c.head) < headSize && err == nil {
		return n, nil
	}
	c.judged = true
	if err := c.check(c.head); err != nil {
		return 0, err
	}
	return n, err
}

func (c *checked) addToHead(data []byte) {
	for len(data) > 0 && len(c.head) < headSize {
		taken := min(len(data), headSize-len(c.head))
		c.head = append(c.head, data[:taken]...)
		data = data[taken:]
		if bytes.Count(c.head, []byte{0}) == headSize {
			c.head = c.head[:0] // zeros say nothing
		}
	}
}

func checkRaw(head []byte) error {
	switch kind := mimetype.Detect(head).String(); {
	case isRecording(kind):
		return fmt.Errorf("the input is %s, not raw samples; pipe it through ffmpeg -i FILE -f u8 -, and give its -rate", kind)
	case mimetype.EqualsAny(kind, packings...):
		return fmt.Errorf("the input is %s; unpack it first", kind)
	}
	return nil
}

// checkUnsigned goes by the look of the bytes, since raw samples have no header.
func checkUnsigned(head []byte) error {
	if err := checkRaw(head); err != nil {
		return err
	}
	switch {
	case len(head) < leastHead || isOneStation(head, unsigned):
		return nil
	case areFloats(head, 7):
		return mustConvert("are floats, not unsigned bytes", "f32le", "f64le for doubles")
	case areFloats(head, 0):
		return mustConvert("are big-endian floats", "f32be", "f64be for doubles")
	case areSigned(head) || areSigned(lane(head, 1, 2)) || areSigned(lane(head, 0, 2)):
		return mustConvert("are signed, not unsigned bytes", "s16le", "s8, s16be or s32le")
	case circlesZero(lane(head, 0, 2), unsigned) || circlesZero(lane(head, 1, 2), unsigned):
		return errWide
	case len(head) < headSize:
		return nil // too few to count
	}
	return checkSpread(head)
}

var errWide = mustConvert("have more than 8 bits", "u16le", "u16be, s16be or s32le")

// mustConvert names ffmpeg's likeliest format for the samples, and the others that they may be in.
func mustConvert(trouble, likeliest, others string) error {
	return fmt.Errorf("%w %s; pipe them through ffmpeg -f %s -i FILE -f u8 -, or with %s", ErrFormat, trouble, likeliest, others)
}

// packings leaves out zlib, and isRecording AAC. Their signatures are two bytes, with which samples may start too.
var packings = []string{
	"application/gzip", "application/zstd", "application/x-xz", "application/zip", "application/x-bzip2", "application/x-lz4",
	"application/lzip", "application/x-7z-compressed", "application/vnd.rar", "application/x-rar-compressed", "application/x-tar",
}

func isRecording(kind string) bool {
	return strings.HasPrefix(kind, "audio/") && kind != "audio/aac" || strings.HasSuffix(kind, "/ogg")
}

// checkSpread compares the bytes at each place in four. Those of I and Q are spread alike, and never quite evenly.
// The lowest byte of a wider sample is spread evenly, or is unused.
func checkSpread(samples []byte) error {
	least, most := math.Inf(1), 0.0
	for first := range 4 {
		c := crowding(lane(samples, first, 4))
		least = min(least, c)
		most = max(most, c)
	}
	switch {
	case most < 1.04:
		return errors.New("the input looks compressed or encrypted, not like samples; unpack it first")
	case least < 1.04 && most > 1.2, least < 32 && most == 256:
		return errWide
	}
	return nil
}

// crowding is how much more often two of the bytes are equal than by chance: from 1 for random ones to 256 for a constant.
func crowding(data []byte) float64 {
	var seen [256]int
	pairs := 0
	for _, b := range data {
		pairs += seen[b]
		seen[b]++
	}
	return 256 * float64(pairs) / float64(len(data)*(len(data)-1)/2)
}

// The ways to read a byte: the bits to invert, so that zero is in the middle of the range.
const (
	unsigned byte = 0
	signed   byte = 0x80
)

// isOneStation reports whether the samples lie on a circle, as FM does, and more closely than if read the other way.
func isOneStation(samples []byte, way byte) bool {
	mean, variance := radius(samples, way)
	otherMean, otherVariance := radius(samples, way^signed)
	const greatest = 135 // beyond it are only the corners, where a weak signal lands if it is misread
	isCircle := mean < greatest && variance < 0.01*mean*mean
	isCloser := otherMean >= greatest || variance < otherVariance
	return isCircle && isCloser
}

func radius(samples []byte, way byte) (mean, variance float64) {
	n := float64(len(samples) / 2)
	squares := 0.0
	for i := 0; i+1 < len(samples); i += 2 {
		r := math.Hypot(float64(samples[i]^way)-127.5, float64(samples[i+1]^way)-127.5)
		mean += r / n
		squares += r * r / n
	}
	return mean, squares - mean*mean
}

// areFloats reports whether nearly every eighth byte, from top on, is the top of a float of a likely size, unless it is zero.
// Bytes that stay near 64 look like that too, but keep their sign, and so do those two further on, which in a float32 are digits.
func areFloats(samples []byte, top int) bool {
	tops := lane(samples, top, 8)
	likely, others := countExponents(tops)
	beside, _ := countExponents(lane(samples, top^2, 8))
	return likely > 10*others && (likely > 2*beside || changesSign(tops))
}

func countExponents(data []byte) (likely, others int) {
	for _, b := range data {
		switch exponent := b & 0x7f; {
		case exponent >= 0x30 && exponent <= 0x47: // as a float32, from 2⁻³¹ to 2¹⁷
			likely++
		case b != 0:
			others++
		}
	}
	return likely, others
}

// areSigned reports whether the bytes gather around 0, and not around 128. It leaves out 0 and 255, to which
// too loud a signal is clipped.
func areSigned(samples []byte) bool {
	var outer, middle int
	for _, b := range samples {
		switch {
		case b >= 1 && b <= 8 || b >= 247 && b <= 254:
			outer++
		case b >= 120 && b <= 135:
			middle++
		}
	}
	return outer > 4*middle+len(samples)/100 || circlesZero(samples, signed)
}

// circlesZero is false of a weak signal beside zero, though that stays at one distance too.
func circlesZero(samples []byte, way byte) bool {
	return isOneStation(samples, way) && changesSign(lane(samples, 0, 2))
}

func changesSign(values []byte) bool {
	return slices.Min(values) < signed && slices.Max(values) >= signed
}

// lane returns the bytes at one place in samples of a width.
func lane(samples []byte, first, width int) (picked []byte) {
	for i := first; i < len(samples); i += width {
		picked = append(picked, samples[i])
	}
	return picked
}
