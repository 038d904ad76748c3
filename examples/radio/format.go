package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/gabriel-vasile/mimetype"
)

// The samples are judged by their first headSize bytes, or by all if they are fewer, but not by less than leastHead.
const headSize, leastHead = 8192, 256

// A checked reader fails if its samples are not unsigned bytes. Any others would play as noise.
type checked struct {
	r      io.Reader
	head   []byte
	judged bool
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	for rest := p[:n]; !c.judged && len(rest) > 0 && len(c.head) < headSize; {
		taken := min(len(rest), headSize-len(c.head))
		c.head, rest = append(c.head, rest[:taken]...), rest[taken:]
		if bytes.Count(c.head, []byte{0}) == headSize {
			c.head = c.head[:0] // zeros say nothing
		}
	}
	if c.judged || len(c.head) < headSize && err == nil {
		return n, err
	}
	c.judged = true
	wrong := checkFormat(c.head)
	if wrong != nil {
		return 0, wrong
	}
	return n, err
}

// checkFormat goes by the look of the bytes where it must, since raw samples have no header.
func checkFormat(head []byte) error {
	kind := mimetype.Detect(head)
	switch {
	case kind.Is("audio/wav") || kind.Is("audio/flac") || bytes.HasPrefix(head, []byte("RF64")):
		return errors.New("the input is a WAV or FLAC recording, not raw samples; use ffmpeg -i FILE -f u8 - | radio -rate RATE")
	case len(head) < leastHead || isOneStation(head, unsigned):
		return nil
	case mimetype.EqualsAny(kind.String(), "application/gzip", "application/zstd", "application/x-xz", "application/zip"):
		return fmt.Errorf("the input is %s; unpack it first", kind)
	case areFloats(head):
		return errors.New("the samples are floats, not unsigned bytes; use ffmpeg -f f32le -i FILE -f u8 - | radio, or f64le for doubles")
	case areSigned(head) || areSigned(highBytes(head)):
		return errors.New("the samples are signed, not unsigned bytes; use ffmpeg -f s16le -i FILE -f u8 - | radio, or s8 for 8 bits")
	}
	return nil
}

// The ways to read a byte: the bits to invert, so that zero is in the middle of the range.
const unsigned, signed byte = 0, 0x80

// isOneStation reports whether the samples lie on a circle, as FM does, and more closely than if read the other way.
func isOneStation(samples []byte, way byte) bool {
	mean, variance := radius(samples, way)
	otherMean, otherVariance := radius(samples, way^signed)
	const greatest = 135 // beyond it are only the corners, where a weak signal lands if it is misread
	return mean < greatest && variance < 0.01*mean*mean && (otherMean >= greatest || variance < otherVariance)
}

func radius(samples []byte, way byte) (mean, variance float64) {
	n, squares := float64(len(samples)/2), 0.0
	for i := 0; i+1 < len(samples); i += 2 {
		r := math.Hypot(float64(samples[i]^way)-127.5, float64(samples[i+1]^way)-127.5)
		mean += r / n
		squares += r * r / n
	}
	return mean, squares - mean*mean
}

// areFloats reports whether nearly every eighth byte is the top of a float of a likely size, unless it is zero.
func areFloats(samples []byte) bool {
	var likely, others int
	for i := 7; i < len(samples); i += 8 {
		switch exponent := samples[i] & 0x7f; {
		case exponent >= 0x30 && exponent <= 0x47: // as a float32, from 2⁻³¹ to 2¹⁷
			likely++
		case samples[i] != 0:
			others++
		}
	}
	return likely > 10*others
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
	return outer > 4*middle+len(samples)/100 || isOneStation(samples, signed)
}

// highBytes returns those of 16-bit samples.
func highBytes(samples []byte) (high []byte) {
	for i := 1; i < len(samples); i += 2 {
		high = append(high, samples[i])
	}
	return high
}
