//go:build linux

package flow_test

import (
	"context"
	"fmt"
	"log"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Here the foreign library is OpenCL itself. CLBlast and its like take the same queue, handles and offsets.
func ExampleNative() {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x, err := clmem.New[int32](dev, 4)
	if err != nil {
		log.Fatal(err)
	}
	library, err := purego.Dlopen("libOpenCL.so.1", purego.RTLD_NOW)
	if err != nil {
		log.Fatal(err)
	}
	var enqueueCopy func(queue, src, dst unsafe.Pointer, from, to, bytes int, waits uint32, list, event unsafe.Pointer) int32
	purego.RegisterLibFunc(&enqueueCopy, library, "clEnqueueCopyBuffer")

	foreign := flow.Native("foreign copy", func(queue unsafe.Pointer, mem []flow.Mem) error {
		dst, src := mem[0], mem[1]
		if code := enqueueCopy(queue, src.Handle, dst.Handle, 4*src.Offset, 4*dst.Offset, 4*src.Len, 0, nil, nil); code != 0 {
			return fmt.Errorf("clEnqueueCopyBuffer returned %d", code)
		}
		return nil
	}, flow.Out(x.Slice(2, 4)), flow.In(x.Slice(0, 2)))

	values := []int32{1, 2, 3, 4}
	err = flow.Run(context.Background(), flow.Write(x, values), foreign, flow.Read(values, x))
	fmt.Println(values, err)
	// Output: [1 2 1 2] <nil>
}
