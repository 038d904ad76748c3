package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/cmplx"
	"math/rand/v2"
)

var demoLength = 1 << 23

// A transmitter has an amplitude and a frequency, as a share of the rate, at each time from 0 to 1.
type transmitter func(t float64) (amplitude, frequency float64)

var band = []transmitter{
	func(float64) (float64, float64) { return 0.004, -0.4 },                                       // a weak beacon
	func(t float64) (float64, float64) { return 0.2, -0.22 + 0.04*math.Sin(8*math.Pi*t) },         // FM
	func(t float64) (float64, float64) { return 0.1, math.Mod(3*t, 1)*0.25 - 0.1 },                // a sweep
	func(t float64) (float64, float64) { return 0.05 * math.Floor(math.Mod(20*t, 2)), 0.22 },      // keyed on and off
	func(t float64) (float64, float64) { return 0.1, 0.3 + 0.02*math.Mod(5*math.Floor(24*t), 8) }, // hopping
}

// demoSamples returns the band, with noise, as cf32.
func demoSamples() io.Reader {
	noise := rand.New(rand.NewPCG(1, 2))
	phases := make([]float64, len(band))
	samples := make([]byte, 0, 8*demoLength)
	for i := range demoLength {
		sample := complex(0.01*noise.NormFloat64(), 0.01*noise.NormFloat64())
		for k, transmit := range band {
			amplitude, frequency := transmit(float64(i) / float64(demoLength))
			phases[k] += 2 * math.Pi * frequency
			sample += cmplx.Rect(amplitude, phases[k])
		}
		samples = binary.LittleEndian.AppendUint32(samples, math.Float32bits(float32(real(sample))))
		samples = binary.LittleEndian.AppendUint32(samples, math.Float32bits(float32(imag(sample))))
	}
	return bytes.NewReader(samples)
}
