package main

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"image/png"
	"io"
	"log"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/examples/internal/heat"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// spectrum runs the program, and returns what it said.
func spectrum(t *testing.T, in io.Reader, args ...string) (string, error) {
	t.Helper()
	var said bytes.Buffer
	c := command{log: log.New(&said, "", 0)}
	err := c.run(cltest.Context(t), args, in, io.Discard)
	return said.String(), err
}

// analysed runs only the pipeline, so that one device can serve many runs.
func analysed(t *testing.T, dev *clmem.Device, c *command, samples []byte) (powers []float32) {
	t.Helper()
	clitest.Check(t, c.analyse(cltest.Context(t), dev, bytes.NewReader(samples), func(rows []float32) error {
		powers = append(powers, rows...)
		return nil
	}))
	return powers
}

// tone returns samples at half of full scale, whose frequency is a share of the rate.
func tone(n int, frequency float64) []complex128 {
	samples := make([]complex128, n)
	for i := range samples {
		samples[i] = cmplx.Rect(0.5, 2*math.Pi*frequency*float64(i))
	}
	return samples
}

func stored(format string, samples []complex128) (data []byte) {
	for _, sample := range samples {
		for _, part := range []float64{real(sample), imag(sample)} {
			switch format {
			case "cu8":
				data = append(data, byte(math.Round(127.5*part+127.5)))
			case "cs8":
				data = append(data, byte(int8(math.Round(128*part))))
			case "cs16":
				data = binary.LittleEndian.AppendUint16(data, uint16(int16(math.Round(32768*part))))
			default:
				data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(part)))
			}
		}
	}
	return data
}

func plainPowers(samples []complex128, bins, perRow int) (powers []float64) {
	taper := hann(bins)
	for row := range slices.Chunk(samples[:len(samples)/bins*bins], bins*perRow) {
		for bin := range bins {
			power := 0.0
			for run := range slices.Chunk(row, bins) {
				var sum complex128
				for t, sample := range run {
					sum += sample * cmplx.Rect(float64(taper[t]), -2*math.Pi*float64(bin*t)/float64(bins))
				}
				power += math.Pow(cmplx.Abs(sum), 2)
			}
			powers = append(powers, power/float64(len(row)/bins))
		}
	}
	return powers
}

func TestRowsAreThoseOfPlainGoWhateverTheChunks(t *testing.T) {
	const bins = 12
	random, samples := rand.New(rand.NewPCG(1, 2)), make([]complex128, 20*bins+5)
	for i := range samples {
		samples[i] = complex(random.NormFloat64(), random.NormFloat64())
	}
	dev := cltest.Open(t)
	for _, perRow := range []int{1, 5, 7, 100} {
		want := plainPowers(samples, bins, perRow)
		for _, chunk := range []int{7, 50, 1000} {
			got := analysed(t, dev, &command{format: "cf32", bins: bins, sum: perRow, chunk: chunk}, stored("cf32", samples))
			if !slices.EqualFunc(got, want, func(got float32, want float64) bool { return math.Abs(float64(got)-want) < 1e-5 }) {
				t.Errorf("rows of %d, chunks of %d: got %v, want %v", perRow, chunk, got, want)
			}
		}
	}
}

func TestALongRowKeepsOnlyItsSum(t *testing.T) {
	const bins, chunk = 16, 1600
	spectra, dev := 10_000, cltest.Open(t)
	if dev.Info().Platform == "Oclgrind" {
		spectra = 2000
	}
	got := analysed(t, dev, &command{format: "cf32", bins: bins, sum: spectra, chunk: chunk}, stored("cf32", tone(spectra*bins, 0.25)))
	if len(got) != bins || math.Abs(float64(got[bins/4])-0.25) > 1e-5 {
		t.Errorf("got %v, want one row with 0.25 in bin %d", got, bins/4)
	}
	// A chunk in flight has a few streams of 8 bytes a sample, and there are at most eight chunks.
	if peak := dev.Usage().Peak; peak > 8*4*8*chunk {
		t.Errorf("the device held %d bytes", peak)
	}
}

func TestAToneIsAtItsFrequencyAndLevelInEveryFormat(t *testing.T) {
	folder := t.TempDir()
	table := filepath.Join(folder, "table.csv")
	for _, format := range []string{"cu8", "cs8", "cs16", "cf32"} {
		path := filepath.Join(folder, "capture."+strings.ToUpper(format))
		clitest.WriteFile(t, path, append(stored(format, tone(30, -0.2)), 1))
		said, err := spectrum(t, nil, path, "-o", table, "-bins", "5", "-sum", "4", "-rate", "1000", "-centre", "7e6")
		clitest.Check(t, err)
		clitest.WantParts(t, said, "halfway through a sample", "2 rows of 20 ms", "-6.0 dB, at 6.9998 MHz")
	}
	cells, err := csv.NewReader(bytes.NewReader(clitest.ReadFile(t, table))).ReadAll()
	clitest.Check(t, err)
	header := []string{"seconds", "6999600", "6999800", "7000000", "7000200", "7000400"}
	if len(cells) != 3 || !slices.Equal(cells[0], header) || cells[2][0] != "0.02" || cells[2][2] != "-6.021" {
		t.Errorf("got %q", cells)
	}
}

func TestThePictureHasTheToneWhereItsAxisSays(t *testing.T) {
	w := waterfall{bins: 4, rate: 4000, rowTime: 1}
	clitest.Check(t, w.addRows([]float32{0, 0, 0, 0, 0, 1, 0, 0}))
	var file bytes.Buffer
	clitest.Check(t, w.writePNG(&file))
	picture, err := png.Decode(&file)
	clitest.Check(t, err)
	for cell := range 8 {
		want := heat.Colour(0)
		if cell == 7 {
			want = heat.Colour(1)
		}
		if got := picture.At(leftMargin+cell%4*leastWidth/4, margin+cell/4*leastHeight/2); got != want {
			t.Errorf("cell %d is %v, want %v", cell, got, want)
		}
	}
	var marks [][2]float64
	for pixel, hertz := range ticks(-2500, 10, 400, 110) {
		marks = append(marks, [2]float64{float64(pixel), hertz})
	}
	if want := [][2]float64{{50, -2000}, {250, 0}}; !slices.Equal(marks, want) {
		t.Errorf("got ticks %v, want %v", marks, want)
	}
}

func TestDemo(t *testing.T) {
	defer func(length int) { demoLength = length }(demoLength)
	demoLength = 1 << 11
	path := filepath.Join(t.TempDir(), "demo.png")
	said, err := spectrum(t, nil, "-demo", "-bins", "64", "-sum", "2", "-o", path)
	clitest.Check(t, err)
	clitest.WantParts(t, said, "16 rows")
	_, err = png.Decode(bytes.NewReader(clitest.ReadFile(t, path)))
	clitest.Check(t, err)
}

func TestAFullOutputIsWrittenAndReported(t *testing.T) {
	defer func(levels int) { maxLevels = levels }(maxLevels)
	maxLevels = 10
	path := filepath.Join(t.TempDir(), "full.csv")
	said, err := spectrum(t, bytes.NewReader(stored("cf32", tone(40, 0))), "-format", "cf32", "-bins", "4", "-sum", "1", "-o", path)
	clitest.WantError(t, err, "full at 2 rows")
	clitest.WantParts(t, said, "2 rows")
}

func TestMistakesAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	floats := stored("cf32", tone(2000, 0.1234))
	clitest.WriteFile(t, "in.png", floats)
	for _, c := range []struct {
		args string
		in   []byte
		want string
	}{
		{"", floats, "or give -format"},
		{"-format cf32", []byte(clitest.Gzipped(t, string(floats))), "unpack it"},
		{"-format cf32 -bins 4", stored("cf32", slices.Repeat([]complex128{cmplx.NaN()}, 4)), "NaN"},
		{"-format cf32 -bins 11", nil, "the next length that fits is 12"},
		{"-format cf32 -bins 4096", floats, "fewer samples"},
		{"in.png -o in.png", nil, "is the input"},
		{"-format wav", nil, "-format must"},
		{"-o out.jpg", nil, "-o must"},
		{"-sum 0", nil, "-sum must"},
		{"-demo in.png", nil, "give one input"},
	} {
		_, err := spectrum(t, bytes.NewReader(c.in), strings.Fields(c.args)...)
		clitest.WantError(t, err, c.want)
	}
}
