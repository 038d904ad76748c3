package main

import (
	"bytes"
	"io"
	"math"
	"math/cmplx"
	"math/rand/v2"
)

var demoSeconds = 4.0

// demoSamples returns the samples of a station that plays a chord up and down.
func demoSamples(rate, offset float64) io.Reader {
	semitones := []float64{0, 4, 7, 12, 16, 12, 7, 4}
	tune := func(t float64) float64 {
		note, age := math.Modf(4 * t)
		pitch := 440 * math.Exp2(semitones[int(note)%len(semitones)]/12)
		return 0.7 * (1 - age) * math.Sin(2*math.Pi*pitch*age/4)
	}
	samples := broadcast(rate, demoSeconds, transmitter{offset: offset, sound: tune})
	return bytes.NewReader(samples)
}

// A transmitter is offset Hz from the centre. Its sound, at t seconds, is from -1 to 1.
type transmitter struct {
	offset float64
	sound  func(t float64) float64
}

// broadcast returns what rtl_sdr would write within reach of the transmitters, with a little noise.
func broadcast(rate, seconds float64, transmitters ...transmitter) []byte {
	n := int(rate * seconds)
	phases := make([]float64, len(transmitters))
	noise := rand.New(rand.NewPCG(1, 2))
	samples := make([]byte, 0, 2*n)
	for i := range n {
		sample := complex(126+4*noise.Float64(), 126+4*noise.Float64())
		for k, tx := range transmitters {
			frequency := tx.offset + deviation*tx.sound(float64(i)/rate)
			phases[k] += 2 * math.Pi * frequency / rate
			sample += cmplx.Rect(120/float64(len(transmitters)), phases[k])
		}
		samples = append(samples, byte(real(sample)), byte(imag(sample)))
	}
	return samples
}
