package records_test

import (
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage/records"
)

// fuzz compares the kernels with the parser in Go. A chunk is as long as the text, so under
// Oclgrind, which checks every access, a kernel that reads past its margin is reported.
func fuzz(f *testing.F, with parser[every], newText textMaker) {
	f.Helper()
	for seed := range uint64(4) {
		g := newGenerator(seed)
		text, _ := newText(g, 4)
		f.Add(text)
		f.Add(g.damage(text))
	}
	devices := []*clmem.Device{openFamily(f, algo.TuningOf(cltest.Open(f)).GPU, "cpu"), openFamily(f, true, "gpu", cltest.Discrete())}
	f.Fuzz(func(t *testing.T, text string) {
		text += "\n" + strings.Repeat("9", 64)
		want := parse(t, devices[0], records.InGo(with), text, len(text))
		for _, dev := range devices {
			same(t, "with the kernels", parse(t, dev, with, text, len(text)), want)
		}
		same(t, "in three chunks", parse(t, devices[0], with, text, len(text)/3+1), want)
	})
}

func FuzzCSV(f *testing.F)  { fuzz(f, records.ParseCSV[every], generator.csv) }
func FuzzJSON(f *testing.F) { fuzz(f, records.ParseJSON[every], generator.json) }
