package main

import (
	"fmt"
	"image"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
)

// BenchmarkPeakMemory runs the program on 100 small photos, with and without one of 24 megapixels
// among them. It reports the most resident memory that each process had, the OpenCL runtime's included.
func BenchmarkPeakMemory(b *testing.B) {
	if in := os.Getenv(childFolder); in != "" {
		os.Args = []string{"photos", "-o", b.TempDir(), in}
		main()
		status, err := os.ReadFile("/proc/self/status") // getrusage would count the parent's peak too
		clitest.Check(b, err)
		fmt.Printf("%s", status)
		return
	}
	files, small := map[string][]byte{}, encoded(b, rings(image.Pt(640, 480)))
	for i := range 100 {
		files[fmt.Sprintf("%03d.jpg", i)] = small
	}
	without := folderOf(b, files)
	files["030-large.jpg"] = encoded(b, rings(image.Pt(6000, 4000)))
	with := folderOf(b, files)

	peakMB(b, with) // fills the driver's cache: its compiler alone may need more than the program
	var peak, base float64
	for b.Loop() {
		peak, base = max(peak, peakMB(b, with)), max(base, peakMB(b, without))
	}
	b.ReportMetric(peak, "MB")
	b.ReportMetric(base, "MB-without")
	b.ReportMetric((peak-base)/(4*24), "x-its-pixels")
}

const childFolder = "PHOTOS_BENCHMARK_FOLDER"

func peakMB(b *testing.B, folder string) float64 {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=PeakMemory", "-test.benchtime=1x")
	cmd.Env = append(os.Environ(), childFolder+"="+folder)
	said, err := cmd.CombinedOutput()
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(said)
	if err != nil || peak == nil {
		b.Fatalf("%v\n%s", err, said)
	}
	kib, err := strconv.ParseFloat(string(peak[1]), 64)
	clitest.Check(b, err)
	return kib * 1024 / 1e6
}
