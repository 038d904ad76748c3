//go:build linux

package clmem_test

import (
	"context"
	"fmt"
	"log"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Here the other code is OpenCL itself.
func ExampleAdopt() {
	var (
		createBuffer  func(context unsafe.Pointer, flags uint64, size int, host *float32, code *int32) unsafe.Pointer
		releaseBuffer func(handle unsafe.Pointer) int32
	)
	dev := must(clmem.Open())
	defer dev.Close()
	library := must(purego.Dlopen("libOpenCL.so.1", purego.RTLD_NOW))
	purego.RegisterLibFunc(&createBuffer, library, "clCreateBuffer")
	purego.RegisterLibFunc(&releaseBuffer, library, "clReleaseMemObject")
	const readOnly, copyHostPtr = 1 << 2, 1 << 5
	weights := []float32{1, 2, 1}

	clContext, _, err := dev.Handles()
	if err != nil {
		log.Fatal(err)
	}
	handle := createBuffer(clContext, readOnly|copyHostPtr, 4*len(weights), &weights[0], nil)
	x, err := clmem.Adopt[float32](dev, handle, clmem.Name("weights"))
	if err != nil {
		log.Fatal(err)
	}
	releaseBuffer(handle) // x has a reference of its own

	fmt.Println(x)
	fmt.Println(flow.ReadAll(context.Background(), x))
	// Output:
	// weights (3 float32, 12 bytes, KernelAccess(ReadOnly))
	// [1 2 1] <nil>
}

func ExampleDevice_Handles() {
	var getDeviceInfo func(device unsafe.Pointer, name uint32, size int, value *uint32, written *int) int32
	dev := must(clmem.Open())
	defer dev.Close()
	purego.RegisterLibFunc(&getDeviceInfo, must(purego.Dlopen("libOpenCL.so.1", purego.RTLD_NOW)), "clGetDeviceInfo")

	_, clDevice, err := dev.Handles()
	if err != nil {
		log.Fatal(err)
	}
	const maxComputeUnits = 0x1002
	var units uint32
	code := getDeviceInfo(clDevice, maxComputeUnits, 4, &units, nil)
	fmt.Println(code, int(units) == dev.Info().ComputeUnits)
	// Output: 0 true
}
