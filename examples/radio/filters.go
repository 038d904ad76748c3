package main

import (
	"math"
	"math/cmplx"
	"slices"
)

// What broadcast FM is like, and the rates that suit it, in Hz.
const (
	deviation   = 75e3  // of the carrier, at full volume
	channelEdge = 110e3 // to either side of the carrier
	audioEdge   = 16e3  // between the highest note and the stereo pilot tone at 19 kHz
	channelRate = 240_000
	audioRate   = 48_000
)

// tuningTaps pass the station at offset Hz from the centre, and stop its neighbours.
func tuningTaps(rate, offset float64) (taps []complex64) {
	for k, tap := range lowPass(rate, channelEdge, 80e3) {
		angle := -2 * math.Pi * offset / rate * float64(k)
		taps = append(taps, complex64(cmplx.Rect(tap, angle)))
	}
	return taps
}

// audioTaps turn angles into 16-bit sound. They pass what is audible, and take back the transmitter's
// boost of high notes: each is smeared into the past, dying away in deemphasis seconds.
func audioTaps(rate, deemphasis float64) []float32 {
	const fullVolume = 0.8 * math.MaxInt16 // stations overshoot
	gain := fullVolume * rate / (2 * math.Pi * deviation)
	decay := math.Exp(-1 / (rate * deemphasis))
	past := make([]float64, int(10*rate*deemphasis)) // room for the smear to die away in
	sharp := slices.Concat(past, lowPass(rate, audioEdge, 6e3))

	taps := make([]float32, len(sharp))
	smeared := 0.0
	for k, tap := range slices.Backward(sharp) {
		smeared = decay*smeared + (1-decay)*tap
		taps[k] = float32(gain * smeared)
	}
	return taps
}

// lowPass returns a sinc in a Blackman window, whose gain falls from 1 to 0 within width Hz around edge.
func lowPass(rate, edge, width float64) []float64 {
	taps := make([]float64, 2*int(2.75*rate/width)) // even, so that none is at 0
	for k := range taps {
		t := float64(k) - float64(len(taps)-1)/2
		phase := 2 * math.Pi * t / float64(len(taps))
		sinc := math.Sin(2*math.Pi*edge/rate*t) / (math.Pi * t)
		window := 0.42 + 0.5*math.Cos(phase) + 0.08*math.Cos(2*phase)
		taps[k] = sinc * window
	}
	return taps
}
