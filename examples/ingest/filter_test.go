package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

// checkFilter compares the kernels with their definition, on one chunk after another.
func checkFilter(t *testing.T, dev *clmem.Device, match string, group int, chunks ...string) {
	t.Helper()
	ctx := cltest.Context(t)
	longest := len(slices.MaxFunc(chunks, func(a, b string) int { return len(a) - len(b) }))
	f, err := newFilter(ctx, dev, match, max(longest, 1)*maxGroup/group) // with enough sums for that group
	must(t, err)
	f.group = min(f.group, group)
	patterns := strings.Split(match, "\n")

	var want totals
	for _, chunk := range chunks {
		var kept []byte
		ends, movedEnds := []uint32{0}, []uint32{0}
		for line := range strings.Lines(chunk) {
			if slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(line, p) }) {
				kept = append(kept, line...)
				want.Matches++
			}
			want.Lines++
			want.Bytes += uint64(len(line))
			ends, movedEnds = append(ends, ends[len(ends)-1]+uint32(len(line))), append(movedEnds, uint32(len(kept)))
		}

		out, length, moved, got := make([]byte, len(chunk)), make([]uint32, 1), make([]uint32, len(ends)), make([]totals, 1)
		outBuffer, lengthBuffer, movedBuffer := upload(t, dev, out), upload(t, dev, length), upload(t, dev, moved)
		must(t, flow.Run(ctx,
			f.apply(upload(t, dev, []byte(chunk)), outBuffer, lengthBuffer), f.follow(upload(t, dev, ends), movedBuffer),
			flow.Read(out, outBuffer), flow.Read(length, lengthBuffer), flow.Read(moved, movedBuffer), flow.Read(got, f.running)))
		wantText(t, string(out[:length[0]]), string(kept))
		if got[0] != want || !slices.Equal(moved, movedEnds) {
			t.Fatalf("%.20q in %d bytes: totals %v, want %v; the ends are right: %v", match, len(chunk), got[0], want, slices.Equal(moved, movedEnds))
		}
	}
}

func upload[T any](t *testing.T, dev *clmem.Device, data []T) *clmem.Buffer[T] {
	t.Helper()
	b, err := clmem.From(dev, data)
	must(t, err)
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
	dev := cltest.Open(t)
	random := rand.New(rand.NewPCG(1, 2))
	var chunks []string
	for _, n := range []int{0, 1, 15, 16, 31, 32, 33, blockSize*maxGroup - 1, blockSize * maxGroup, blockSize*maxGroup + 1} {
		chunks = append(chunks, randomLines(random, n, []int{2, 9, 70}[random.IntN(3)]))
	}
	for _, match := range []string{"", "ab\xff", "bbb\n\xffa\xff\naaaaaa"} {
		checkFilter(t, dev, match, maxGroup, chunks...)
	}
}

// With a small group, a small chunk has more groups than accumulate has work-items.
func TestKernelsSumAcrossManyGroups(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	checkFilter(t, cltest.Open(t), "bb\xff", 4, randomLines(random, 3000, 30), randomLines(random, 3000, 600))
}

func TestOneLineMayFillAChunk(t *testing.T) {
	filler := strings.Repeat(".", scaled(t, defaultChunk))
	checkFilter(t, cltest.Open(t), "needle", maxGroup, "needle"+filler+"\n", filler+"needle\n", filler+"needl\ne\n")
}

func TestTheLongestTextIsSearchedToItsEnd(t *testing.T) {
	dev := cltest.Open(t)
	n := scaled(t, maxText)
	long := "<" + strings.Repeat("=", n-2)
	checkFilter(t, dev, long+">", 4, long+"!\n"+long+">\n")
	checkFilter(t, dev, strings.Repeat("x\n", n/2-1)+"y", 4, "y\nz\n")
}
