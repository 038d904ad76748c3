package flow

import (
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// CopyToImage copies src, x fastest, to a box of pixels in dst on the same device.
// Origin and size are x, y and z, so a box in a 2D image has a z size of 1.
func CopyToImage[T any](dst *clmem.Image[T], origin, size [3]int, src clmem.Region[T]) Command {
	return command.CopyToImage(command.RegionOf(dst), origin, size, command.RegionOf(src))
}

// CopyFromImage is the reverse of [CopyToImage].
func CopyFromImage[T any](dst clmem.Region[T], src *clmem.Image[T], origin, size [3]int) Command {
	return command.CopyFromImage(command.RegionOf(dst), command.RegionOf(src), origin, size)
}

// CopyImage copies a box of pixels from src to dst on the same device, bit for bit. Within one image the boxes must not overlap.
func CopyImage[T any](dst *clmem.Image[T], dstOrigin [3]int, src *clmem.Image[T], srcOrigin, size [3]int) Command {
	return command.CopyImage(command.RegionOf(dst), command.RegionOf(src),
		backend.Pixels{DstOrigin: dstOrigin, SrcOrigin: srcOrigin, Size: size})
}

// OutImage is [Out] for an image: every pixel is overwritten, so the command runs even if im is spoiled, and heals it.
func OutImage[T any](im *clmem.Image[T]) Arg { return memoryArg(im, engine.Writes) }

// RecoverImage is [Recover] for an image.
func RecoverImage[T any](im *clmem.Image[T]) Command { return command.Recover(command.RegionOf(im)) }
