package cl

import (
	"errors"
	"fmt"
	"testing"
)

func TestErrorsPrintTheCodesName(t *testing.T) {
	for code, want := range map[int32]string{
		-5:    "clFlush: CL_OUT_OF_RESOURCES (-5)",
		-54:   "clFlush: CL_INVALID_WORK_GROUP_SIZE (-54)",
		-1001: "clFlush: CL_PLATFORM_NOT_FOUND_KHR (-1001)",
		-9999: "clFlush: OpenCL error -9999",
	} {
		err := function{name: "clFlush"}.check(code)
		var value Error
		wrapped := fmt.Errorf("outer: %w", err)
		if err.Error() != want || Code(wrapped) != code || !errors.As(wrapped, &value) || value.Code != code {
			t.Errorf("got %q with code %d, want %q", err, Code(wrapped), want)
		}
	}
}

func TestADevicesNameGivesOnlyItsOwnQuirks(t *testing.T) {
	platform := (&DeviceInfo{Platform: "rusticl"}).Quirks()
	for name, own := range map[string]Quirks{"llvmpipe (LLVM 15.0.6, 256 bits)": ShortLoops | SmallGroups, "Apple M1 (G13G B1)": 0} {
		info := DeviceInfo{Platform: "rusticl", Name: name}
		if got := info.Quirks(); got != platform|own {
			t.Errorf("%s: got %b, want %b", name, got, platform|own)
		}
	}
}

func TestQuirksGoOnlyToTheirDrivers(t *testing.T) {
	for _, test := range []struct {
		platform, version string
		quirk             Quirks
		want              bool
	}{
		{"NVIDIA CUDA", "OpenCL 3.0 CUDA", SpinningWait, true},
		{"Oclgrind", "OpenCL 1.2 (Oclgrind 21.10)", NotThreadSafe, true},
		{"Oclgrind", "OpenCL 1.2 (Oclgrind 21.10)", WideSums, true},
		{"rusticl", "OpenCL 3.0", NoCastStores, true},
		{"Portable Computing Language", "OpenCL 3.0 PoCL HSTR: pocl-remote: cpu", NoSubBuffers, true},
		{"Portable Computing Language", "OpenCL 3.0 PoCL HSTR: cpu-x86_64", NoSubBuffers, false},
	} {
		info := DeviceInfo{Platform: test.platform, Version: test.version}
		if got := info.Quirks().Has(test.quirk); got != test.want {
			t.Errorf("%s: got %v for quirk %b", test.version, got, test.quirk)
		}
	}
}
