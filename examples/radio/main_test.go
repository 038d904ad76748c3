package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log"
	"math"
	"math/cmplx"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

const headerSize = 44

// radio runs the program, and returns its output and what it said.
func radio(interrupt context.Context, in io.Reader, args ...string) ([]byte, string, error) {
	var wav, said bytes.Buffer
	c := command{log: log.New(&said, "", 0)}
	err := c.run(interrupt, args, in, &wav)
	return wav.Bytes(), said.String(), err
}

// received runs only the pipeline, so that one device can serve many runs.
func received(t testing.TB, dev *clmem.Device, c *command, in io.Reader) []byte {
	t.Helper()
	var wav bytes.Buffer
	clitest.Check(t, c.receive(cltest.Context(t), dev, in, &wav))
	return wav.Bytes()
}

func soundOf(t testing.TB, wav []byte) (sound []int16, rate float64) {
	t.Helper()
	sound = make([]int16, (len(wav)-headerSize)/2)
	_, err := binary.Decode(wav[headerSize:], binary.LittleEndian, sound)
	clitest.Check(t, err)
	return sound, float64(binary.LittleEndian.Uint32(wav[24:]))
}

func tone(offset, pitch float64) transmitter {
	return transmitter{offset, func(t float64) float64 { return 0.5 * math.Sin(2*math.Pi*pitch*t) }}
}

// plainRadio is the same receiver in plain Go, in its textbook form: mix, filter, discriminate, filter.
func plainRadio(c *command, iq []byte, tuneHop, audioHop int) (sound []float64) {
	var mixed, station []complex128
	for i := range len(iq) / 2 {
		sample := complex(float64(iq[2*i])-127.5, float64(iq[2*i+1])-127.5)
		mixed = append(mixed, sample*cmplx.Rect(1, -2*math.Pi*c.offset*float64(i)/c.rate))
	}
	tuning := tuningTaps(c.rate, 0)
	for ; len(mixed) >= len(tuning); mixed = mixed[tuneHop:] {
		var sum complex128
		for k, tap := range tuning {
			sum += mixed[k] * complex128(tap)
		}
		station = append(station, sum)
	}
	audio := audioTaps(c.rate/float64(tuneHop), c.deemphasis.Seconds())
	for ; len(station) > len(audio); station = station[audioHop:] {
		var sum float64
		for k, tap := range audio {
			sum += cmplx.Phase(station[k+1]/station[k]) * float64(tap)
		}
		sound = append(sound, sum)
	}
	return sound
}

func TestSoundIsThatOfPlainGo(t *testing.T) {
	dev := cltest.Open(t)
	for _, c := range []struct {
		*command
		tuneHop, audioHop int
		audioRate         float64
	}{
		{&command{rate: 2_048_000, offset: -380e3, deemphasis: 75_000, chunk: 1000}, 8, 5, 51200},
		{&command{rate: 240_000, chunk: 1000}, 1, 5, 48000},
	} {
		iq := broadcast(c.rate, 0.0025, tone(c.offset, 3000))
		got, rate := soundOf(t, received(t, dev, c.command, bytes.NewReader(iq)))
		want := plainRadio(c.command, iq, c.tuneHop, c.audioHop)
		if len(got) != len(want) || len(got) < 30 || rate != c.audioRate {
			t.Fatalf("%d samples at %g Hz; want %d at %g", len(got), rate, len(want), c.audioRate)
		}
		for i := range got {
			if math.Abs(float64(got[i])-want[i]) > 1 {
				t.Fatalf("at a rate of %g, sample %d is %d; want %.1f", c.rate, i, got[i], want[i])
			}
		}
	}
}

// The filters are the same in plainRadio, so this test is the one that checks them.
func TestOnlyTheChosenStationIsHeardAndAtItsVolume(t *testing.T) {
	const pitch = 4000
	iq := broadcast(960e3, 0.004, tone(200e3, pitch), tone(-100e3, 2000))
	wav, _, err := radio(cltest.Context(t), bytes.NewReader(iq), "-rate", "960e3", "-offset", "200e3", "-deemphasis", "75us")
	clitest.Check(t, err)
	sound, rate := soundOf(t, wav)
	sound = sound[:96] // a whole number of periods
	var atPitch complex128
	var power float64
	for i, s := range sound {
		atPitch += cmplx.Rect(2*float64(s)/96, 2*math.Pi*pitch*float64(i)/rate)
		power += float64(s) * float64(s) / 96
	}
	volume := cmplx.Abs(atPitch)
	want := 0.5 * 0.8 * math.MaxInt16 / math.Hypot(1, 2*math.Pi*pitch*75e-6)
	if rest := 1 - volume*volume/2/power; !(math.Abs(volume/want-1) < 0.01 && rest < 1e-4) {
		t.Errorf("the volume is %.0f, with %.1e of the power elsewhere; want %.0f, and under 1e-4", volume, rest, want)
	}
}

func TestBytesAreTheSameForAnyChunkLength(t *testing.T) {
	c := &command{rate: 480e3, offset: 50e3}
	iq := broadcast(c.rate, 0.0015, tone(c.offset, 3000))
	for _, dev := range []*clmem.Device{cltest.Open(t), cltest.Open(t, cltest.Discrete())} {
		c.chunk = len(iq)
		want := received(t, dev, c, bytes.NewReader(iq))
		for _, chunk := range []int{3, 31, 256, 719} {
			c.chunk = chunk
			got := received(t, dev, c, iotest.HalfReader(bytes.NewReader(iq)))
			if !bytes.Equal(got, want) || len(want) < headerSize+40 {
				t.Errorf("with chunks of %d the output is\n%x\nwant\n%x", c.chunk, got, want)
			}
		}
	}
}

func TestCutLastSampleIsReportedAndCostsNothingElse(t *testing.T) {
	iq := broadcast(240e3, 0.002, tone(0, 3000))
	path := filepath.Join(t.TempDir(), "capture.cu8")
	clitest.Check(t, os.WriteFile(path, append(iq, 127), 0o600))
	want, _, err := radio(cltest.Context(t), bytes.NewReader(iq), "-rate", "240000")
	clitest.Check(t, err)
	got, said, err := radio(cltest.Context(t), nil, path, "-rate", "240000")
	if err != nil || !bytes.Equal(got, want) || !strings.Contains(said, "halfway through a sample") {
		t.Errorf("%v, after %q; %d bytes, want %d", err, said, len(got), len(want))
	}
}

func TestInterruptFinishesWhatWasRead(t *testing.T) {
	iq := broadcast(240e3, 0.002, tone(0, 3000))
	want, _, err := radio(cltest.Context(t), bytes.NewReader(iq), "-rate", "240000")
	clitest.Check(t, err)
	in, dongle := io.Pipe()
	defer dongle.Close()
	interrupt, stop := context.WithCancel(cltest.Context(t))
	go func() {
		_, _ = dongle.Write(iq)
		_, _ = dongle.Write(nil) // returns at the next Read, so the first has been counted
		stop()
	}()
	if got, _, err := radio(interrupt, in, "-rate", "240000"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v; %d bytes, want %d", err, len(got), len(want))
	}
}

func TestDemoIsAWAVFile(t *testing.T) {
	defer func(seconds float64) { demoSeconds = seconds }(demoSeconds)
	demoSeconds = 0.002 // Oclgrind would take minutes over the whole tune
	wav, _, err := radio(cltest.Context(t), nil, "-demo", "-rate", "240000")
	clitest.Check(t, err)
	const header = "RIFF\xff\xff\xff\xffWAVEfmt \x10\x00\x00\x00" +
		"\x01\x00\x01\x00" + // PCM, mono
		"\x80\xbb\x00\x00\x00\x77\x01\x00" + // 48,000 samples and 96,000 bytes a second
		"\x02\x00\x10\x00" + // 2 bytes and 16 bits
		"data\xff\xff\xff\xff"
	if !bytes.HasPrefix(wav, []byte(header)) || len(wav) == headerSize {
		t.Errorf("%d bytes, which begin %.44q; want %q and sound", len(wav), wav, header)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"-rate 48000":      "-rate must",
		"-rate NaN":        "-rate must",
		"-offset 2e6":      "-offset",
		"-deemphasis 75ms": "-deemphasis",
		"-chunk 0":         "-chunk",
		"a b":              "one input",
		"-demo a":          "one input",
		"nowhere.cu8":      "nowhere.cu8",
	} {
		wav, _, err := radio(t.Context(), nil, strings.Fields(args)...)
		clitest.WantError(t, err, want)
		if len(wav) > 0 {
			t.Errorf("radio %s wrote %d bytes", args, len(wav))
		}
	}
}

func TestInputThatIsNotSamplesIsRefused(t *testing.T) {
	_, _, err := radio(cltest.Context(t), strings.NewReader(clitest.Gzipped(t, "samples")), "-rate", "240000")
	clitest.WantError(t, err, "gzip; unpack")
}
