package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

// stripsOf builds the kernels for CPUs with strips of that size.
func stripsOf(size int) builder {
	return func(dev *clmem.Device, f *filter, chunkLen int) (kernels, error) {
		built, err := buildStrips(dev, f, ceilDiv(chunkLen, size)*stripSize)
		if k, ok := built.(*stripKernels); ok {
			k.size = size
		}
		return built, err
	}
}

// checkFilter compares the kernels with their definition, on one chunk after another.
func checkFilter(t *testing.T, dev *clmem.Device, match string, build builder, chunks ...string) {
	t.Helper()
	ctx := cltest.Context(t)
	longest := len(slices.MaxFunc(chunks, func(a, b string) int { return len(a) - len(b) }))
	f, err := newFilter(ctx, dev, build, match, max(longest, 1))
	clitest.Check(t, err)
	patterns := strings.Split(match, "\n")

	var want totals
	for _, chunk := range chunks {
		var kept []byte
		var end uint32
		ends, movedEnds := []uint32{0}, []uint32{0}
		for line := range strings.Lines(chunk) {
			if slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(line, p) }) {
				kept = append(kept, line...)
				want.Matches++
			}
			want.Lines++
			want.Bytes += uint64(len(line))
			end += uint32(len(line))
			if end < 500 || want.Lines%16 == 0 || int(end) == len(chunk) { // a message may hold many lines
				ends = append(ends, end)
				movedEnds = append(movedEnds, uint32(len(kept)))
			}
		}

		out := make([]byte, len(chunk))
		length := make([]uint32, 1)
		moved := make([]uint32, len(ends))
		got := make([]totals, 1)
		outBuffer := upload(t, dev, out)
		lengthBuffer := upload(t, dev, length)
		movedBuffer := upload(t, dev, moved)
		text := upload(t, dev, []byte(chunk))
		clitest.Check(t, flow.Run(ctx,
			f.apply(text, outBuffer, lengthBuffer),
			f.follow(text, upload(t, dev, ends), movedBuffer),
			flow.Read(out, outBuffer),
			flow.Read(length, lengthBuffer),
			flow.Read(moved, movedBuffer),
			flow.Read(got, f.running),
		))
		wantText(t, string(out[:length[0]]), string(kept))
		if got[0] != want {
			t.Fatalf("%.20q in %d bytes: the totals are %v; want %v", match, len(chunk), got[0], want)
		}
		if !slices.Equal(moved, movedEnds) {
			t.Fatalf("%.20q in %d bytes: the ends have moved to the wrong places", match, len(chunk))
		}
	}
}

func upload[T any](t *testing.T, dev *clmem.Device, data []T) *clmem.Buffer[T] {
	t.Helper()
	b, err := clmem.From(dev, data)
	clitest.Check(t, err)
	return b
}

// randomLines returns n bytes of so few kinds that near misses are common.
func randomLines(random *rand.Rand, n, meanLength int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = "aab\x00\xff"[random.IntN(5)]
		if i == n-1 || random.IntN(meanLength) == 0 {
			text[i] = '\n'
		}
	}
	return string(text)
}

func TestKernelsKeepExactlyTheMatchingLines(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	random := rand.New(rand.NewPCG(1, 2))
	var chunks []string
	for _, n := range []int{0, 1, 15, 16, 31, 32, 33, 64, 65, 333, 334, 4095, 4096, 4097} {
		chunks = append(chunks, randomLines(random, n, []int{2, 9, 70}[random.IntN(3)]))
	}
	for _, match := range []string{"", "ab\xff", "bbb\n\xffa\xff\naaaaaa", "\x00"} {
		checkFilter(t, dev, match, buildBlocks, chunks...)
		checkFilter(t, dev, match, stripsOf(333), chunks...)
	}
}

// Each byte of a pattern that takes several comparisons is the wrong one once, at many alignments.
func TestNearMissesAreNoMatches(t *testing.T) {
	const pattern = "abcdefghijklmnopqrstuvwxyz0123456789"
	var text strings.Builder
	for i := range len(pattern) {
		fmt.Fprintf(&text, "%s_%s\n%*s\n", pattern[:i], pattern[i+1:], len(pattern)+i, pattern)
	}
	dev := cltest.Shared(t, "plain")
	for _, build := range []builder{buildBlocks, buildStrips, stripsOf(7)} {
		checkFilter(t, dev, pattern, build, text.String())
	}
}

// forBoth gives each kind of kernels an input of size n, or less for those that the device is never
// given: Rusticl would cut their long loops short.
func forBoth(t *testing.T, n int, check func(dev *clmem.Device, build builder, n int)) {
	dev := cltest.Shared(t, "plain")
	check(dev, buildBlocks, scaled(t, n))
	if !cli.WorksAsCPU(dev.Info()) {
		n /= 50
	}
	check(dev, buildStrips, scaled(t, n))
}

func TestOneLineMayFillAChunk(t *testing.T) {
	forBoth(t, defaultChunk, func(dev *clmem.Device, build builder, n int) {
		filler := strings.Repeat(".", n)
		checkFilter(t, dev, "needle", build, "needle"+filler+"\n", "a\n"+filler+"needle\n", filler+"needl\ne\n")
	})
}

func TestTheLongestTextIsSearchedToItsEnd(t *testing.T) {
	forBoth(t, maxText, func(dev *clmem.Device, build builder, n int) {
		long := "<" + strings.Repeat("=", n-2)
		checkFilter(t, dev, long+">", build, long+"!\n"+long+">\n")
		checkFilter(t, dev, strings.Repeat("x\n", n/2-1)+"y", build, "y\nz\n")
	})
}
