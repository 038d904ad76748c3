package clmem_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// machine shows made-up devices, all of them backed by the first real one.
type machine struct {
	cl.Driver
	devices []cl.DeviceInfo
}

func (m machine) Devices() ([]cl.DeviceInfo, error) {
	backing, err := m.Driver.Devices()
	if err != nil {
		return nil, err
	}
	var shown []cl.DeviceInfo
	for _, d := range m.devices {
		info := backing[0]
		info.Version += " " + info.Platform // which keeps its workarounds
		info.Name, info.Platform, info.Type, info.Unified, info.ComputeUnits = d.Name, d.Platform, d.Type, d.Unified, d.ComputeUnits
		info.Vendor = d.Vendor
		shown = append(shown, info)
	}
	return shown, nil
}

func showing(devices ...cl.DeviceInfo) clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver { return machine{d, devices} })
}

// ranked is best first.
var ranked = []cl.DeviceInfo{
	{Name: "Big Card", Platform: "Acme Compute", Type: cl.TypeGPU, ComputeUnits: 80},
	{Name: "Small Card", Platform: "Acme Compute", Type: cl.TypeGPU, ComputeUnits: 10},
	{Name: "Graphics for your CPU", Platform: "Chip(R) Graphics", Type: cl.TypeGPU, Unified: true, ComputeUnits: 96},
	{Name: "Gate Array", Platform: "Chip(R) Tools", Type: cl.TypeAccelerator, ComputeUnits: 200},
	{Name: "pthread-x86", Platform: "Portable Computing Language", Type: cl.TypeCPU, Unified: true, ComputeUnits: 2},
	{Name: "llvmpipe (LLVM 15)", Platform: "mesa", Type: cl.TypeCPU, Unified: true, ComputeUnits: 4},
	{Name: "GPU Simulator", Platform: "***", Type: cl.TypeCPU | cl.TypeGPU | cl.TypeAccelerator, ComputeUnits: 8},
}

func chosen(t *testing.T, opts ...clmem.Option) clmem.DeviceInfo {
	t.Helper()
	return cltest.Open(t, opts...).Info()
}

func TestOpenPrefersTheBestDevice(t *testing.T) {
	t.Setenv("CLFLOW_DEVICE", "")
	remote := must(must(cl.Load()).Devices())[0].Quirks().Has(cl.FalselyUnified)
	for i, best := range ranked {
		worstFirst := slices.Clone(ranked[i:])
		if slices.Reverse(worstFirst); remote && i < 2 {
			best = ranked[2] // no device behind a network counts as unified, so the widest GPU wins
		}
		equal(t, "the choice", chosen(t, showing(worstFirst...)).Name, best.Name)
	}
}

func TestGPUsOfDifferentMakersRankByTheirWidth(t *testing.T) {
	t.Setenv("CLFLOW_DEVICE", "")
	cards := []cl.DeviceInfo{
		{Name: "NVIDIA GeForce RTX 4080", Vendor: "NVIDIA Corporation", ComputeUnits: 76},
		{Name: "gfx1100", Vendor: "Advanced Micro Devices, Inc.", ComputeUnits: 48},
		{Name: "gfx906", Vendor: "Advanced Micro Devices, Inc.", ComputeUnits: 60},
		{Name: "Intel(R) Arc(TM) A380 Graphics", Vendor: "Intel(R) Corporation", ComputeUnits: 128},
		{Name: "AMD Radeon Graphics (radeonsi, renoir)", Vendor: "AMD", ComputeUnits: 8}, // integrated, but does not say so
	}
	for i := range cards {
		cards[i].Platform, cards[i].Type = "Acme Compute", cl.TypeGPU
	}
	for i, best := range cards {
		worstFirst := slices.Clone(cards[i:])
		slices.Reverse(worstFirst)
		equal(t, "the choice", chosen(t, showing(worstFirst...)).Name, best.Name)
	}
}

func TestMatchTakesAnIDAKindOrPartOfAName(t *testing.T) {
	for match, want := range map[string]string{
		"acme-1": "Small Card", "CHIP-0": "Graphics for your CPU", "chip-1": "Gate Array", "device-0": "GPU Simulator",
		"cpu": "pthread-x86", "Accelerator": "Gate Array", " small ": "Small Card", "card": "Big Card",
		"LLVM 15": "llvmpipe (LLVM 15)", "pocl": "pthread-x86", "portable": "pthread-x86",
	} {
		equal(t, "the match of "+match, chosen(t, showing(ranked...), clmem.Match(match)).Name, want)
	}
	equal(t, "the kind of gpu", chosen(t, showing(ranked...), clmem.Match("GPU")).Kind, "gpu")
}

func TestAKindIsNeverPartOfAName(t *testing.T) {
	fails(t, errorOf(clmem.Open(showing(ranked[4:]...), clmem.Match("gpu"))), clmem.ErrNoDevice,
		`matches "gpu"`, "pocl-0 (pthread-x86, cpu)", "device-0 (GPU Simulator, cpu)")
	fails(t, errorOf(clmem.Open(showing(ranked[:3]...), clmem.Match("cpu"))), clmem.ErrNoDevice)
}

func TestIDsDoNotDependOnTheLoadersOrder(t *testing.T) {
	for _, order := range [][]cl.DeviceInfo{{ranked[2], ranked[3]}, {ranked[3], ranked[2]}} {
		equal(t, "the ID", chosen(t, showing(order...), clmem.Match("gate")).ID, "chip-1")
	}
}

func TestTheEnvironmentChoosesUnlessMatchDoes(t *testing.T) {
	t.Setenv("CLFLOW_DEVICE", "Gate")
	equal(t, "the environment's choice", chosen(t, showing(ranked...)).Name, "Gate Array")
	equal(t, "the choice with an empty Match", chosen(t, showing(ranked...), clmem.Match("")).Name, "Gate Array")

	t.Setenv("CLFLOW_DEVICE", "abacus")
	equal(t, "Match's choice", chosen(t, showing(ranked...), clmem.Match("small")).Name, "Small Card")
	fails(t, errorOf(clmem.Open(showing(ranked...))), clmem.ErrNoDevice, "CLFLOW_DEVICE", `"abacus"`, "acme-0 (Big Card, gpu)")
}

func TestEachListedDeviceOpensByItsID(t *testing.T) {
	ids := map[string]bool{}
	for _, info := range must(clmem.Devices()) {
		if ids[info.ID] || info.ID == "" {
			t.Errorf("the ID %q is not unique", info.ID)
		}
		ids[info.ID] = true
		equal(t, "the open device", chosen(t, clmem.Match(info.ID)), info)
		if info.Name == "" || strings.ContainsRune(info.Name+info.Platform, 0) || !strings.HasPrefix(info.Version, "OpenCL ") ||
			info.Align < 4 || info.Align&(info.Align-1) != 0 || info.ComputeUnits < 1 || info.MaxLocal < 1 ||
			info.MaxAlloc < 1<<20 || info.Memory < info.MaxAlloc {
			t.Errorf("implausible description: %+v", info)
		}
	}
}

func TestNoDeviceSaysWhatToInstall(t *testing.T) {
	fails(t, errorOf(clmem.Open(showing())), clmem.ErrNoDevice, cl.InstallAdvice())

	err := errorOf(clmem.Open(refusing(cl.OutOfResources, func(string) bool { return true })))
	fails(t, err, clmem.ErrNoDevice, "CL_OUT_OF_RESOURCES")
	if failure, ok := errors.AsType[*clmem.DriverError](err); !ok || failure.Code != cl.OutOfResources {
		t.Errorf("the driver's error is lost in %v", err)
	}
}

// A loader looks for drivers once, so this takes a process of its own.
func TestALoaderWithoutDriversHasNoDevice(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process hide its drivers")
	}
	if os.Getenv("CLFLOW_TEST_NO_DRIVERS") != "" {
		fails(t, errorOf(clmem.Devices()), clmem.ErrNoDevice, "apt install pocl-opencl-icd")
		fails(t, errorOf(clmem.Open()), clmem.ErrNoDevice, "apt install pocl-opencl-icd")
		return
	}
	child := exec.CommandContext(cltest.Context(t), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CLFLOW_TEST_NO_DRIVERS=1", "OCL_ICD_FILENAMES=", "OCL_ICD_VENDORS="+t.TempDir())
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestBadLimitsAreRefused(t *testing.T) {
	fails(t, errorOf(clmem.Open(clmem.Budget(-1))), clmem.ErrInvalid, "Budget(-1)")
	fails(t, errorOf(clmem.Open(clmem.MaxJobs(0))), clmem.ErrInvalid, "MaxJobs(0)")
}

func TestFailedOpenLeavesNothingBehind(t *testing.T) {
	before := cltest.Handles()
	for nth := 1; ; nth++ {
		calls := 0
		d, err := clmem.Open(refusing(cl.OutOfResources, func(call string) bool {
			if !strings.HasPrefix(call, "clCreate") {
				return false
			}
			calls++
			return calls == nth
		}))
		if calls < nth {
			check(t, errors.Join(err, d.Close()))
			return
		}
		equal(t, "the code", cl.Code(err), cl.OutOfResources)
		equal(t, "the number of handles", cltest.Handles(), before)
	}
}
