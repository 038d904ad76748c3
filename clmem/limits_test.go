package clmem_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func ExampleDevice_Extensions() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	fmt.Println(slices.Contains(dev.Extensions(), "cl_khr_byte_addressable_store"))
	// Output: true
}

func ExampleDevice_Limits() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	const tableBytes = 1 << 40
	space := "constant"
	if tableBytes > dev.Limits().MaxConstant {
		space = "global const"
	}
	fmt.Println(space)
	// Output: global const
}

func TestExtensionsAreSeparateNames(t *testing.T) {
	dev := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Extensions = " cl_b   cl_a cl_b" }))
	dev.Extensions()[0] = "changed"
	if got := dev.Extensions(); !slices.Equal(got, []string{"cl_a", "cl_b"}) {
		t.Errorf("got %q", got)
	}
}

// The least figures are those that the specification demands of an embedded device.
func TestLimitsAreThoseOfAnOpenCLDevice(t *testing.T) {
	dev := cltest.Open(t)
	l, info := dev.Limits(), dev.Info()
	for what, holds := range map[string]bool{
		"language":    strings.HasPrefix(l.Language, "OpenCL C "),
		"address":     l.AddressBits == 32 || l.AddressBits == 64,
		"group":       slices.Min(l.MaxLocalSizes[:]) >= 1,
		"arguments":   l.MaxArgBytes >= 256 && l.MaxConstantArgs >= 4 && l.MaxConstant >= 1024,
		"images":      !info.Images || min(l.MaxImage2D[0], l.MaxImage2D[1]) >= 2048 && l.MaxReadImages >= 8 && l.MaxWriteImages >= 1,
		"cache":       l.CacheLine&(l.CacheLine-1) == 0 && (l.Cache == 0 || l.Cache >= int64(l.CacheLine)),
		"its doubles": info.Doubles == slices.Contains(dev.Extensions(), "cl_khr_fp64"),
	} {
		if !holds {
			t.Errorf("%s: got %+v", what, l)
		}
	}
}
