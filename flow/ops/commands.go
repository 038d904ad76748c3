package ops

import (
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/expr"
)

// Store writes the elements of in to dst. For a filtered input, use [Pack].
func Store[T any](dst clmem.Region[T], in Expr[T]) flow.Command { return algo.Store(dst, in.untyped()) }

// Pack writes the elements that in keeps to the start of dst, in order, and their number to count,
// which has one element. Dst is at least as long as the unfiltered input, and its rest stays as it is.
func Pack[T any](dst clmem.Region[T], count clmem.Region[uint32], in Expr[T]) flow.Command {
	return algo.Pack(dst, count, in.untyped())
}

// Reduce combines all elements of in into the one element of dst, which must not overlap an input.
// With no elements it gives op's identity.
func Reduce[T any](dst clmem.Region[T], in Expr[T], op Op[T]) flow.Command {
	return algo.Reduce(dst, in.untyped(), expr.OpOf(op))
}

// ReduceRows takes in for dst.Len() rows of equal length, one after the other, and combines each row into its element of dst.
// A Filter leaves elements out of their rows, and a row with none gives op's identity. Dst must not overlap an input.
func ReduceRows[T any](dst clmem.Region[T], in Expr[T], op Op[T]) flow.Command {
	return algo.ReduceRows(dst, in.untyped(), expr.OpOf(op))
}

// ReduceColumns takes in for rows of dst.Len() elements, and combines each column into its element of dst.
// It is otherwise as [ReduceRows].
func ReduceColumns[T any](dst clmem.Region[T], in Expr[T], op Op[T]) flow.Command {
	return algo.ReduceColumns(dst, in.untyped(), expr.OpOf(op))
}

// ReduceSegments combines in[ends[k-1]:ends[k]] into dst[k]. The first segment starts at 0, and ends is as long as dst.
// An end past the input counts as the input's length, and one below an earlier end counts as that.
// Ends are positions before any Filter, and dst must not overlap them. It is otherwise as [ReduceRows].
func ReduceSegments[T any](dst clmem.Region[T], in Expr[T], ends clmem.Region[uint32], op Op[T]) flow.Command {
	return algo.ReduceSegments(dst, in.untyped(), ends, expr.OpOf(op))
}

// Scan writes to each element of dst the elements of in up to and including that position, combined
// in order. The input must not be filtered.
func Scan[T any](dst clmem.Region[T], in Expr[T], op Op[T]) flow.Command {
	return algo.Scan(dst, in.untyped(), expr.OpOf(op), false)
}

// ExclusiveScan is [Scan] without the element at each position, so dst starts with op's identity.
func ExclusiveScan[T any](dst clmem.Region[T], in Expr[T], op Op[T]) flow.Command {
	return algo.Scan(dst, in.untyped(), expr.OpOf(op), true)
}

// GroupBy does dst[key] = op(dst[key], value) for each element of in, where key and value are code.
// It adds to what dst holds, so Fill that first. The key is a long, rounded down, and keys outside dst are ignored.
// Dst has any length, and must not overlap an input.
func GroupBy[O, I any](dst clmem.Region[O], in Expr[I], key, value string, op Op[O], vars ...Vars) flow.Command {
	return algo.GroupBy(dst, keyOf("GroupBy's key", in, key, vars), valueOf[O]("GroupBy's value", in, value, vars), expr.OpOf(op))
}

// Scatter does dst[key] = value for each element of in, where key and value are code. Of elements with one
// key the last wins, and the rest of dst stays as it is. The key is a long, rounded down, and keys outside dst are ignored.
// Dst has any length, and must not overlap an input. For the reverse, a gather, use [Map] with a [Table].
func Scatter[O, I any](dst clmem.Region[O], in Expr[I], key, value string, vars ...Vars) flow.Command {
	return algo.Scatter(dst, keyOf("Scatter's key", in, key, vars), valueOf[O]("Scatter's value", in, value, vars))
}

// Sort writes the numbers of in to dst, rising, as slices.SortStableFunc would with cmp.Compare:
// NaN comes first, and -0 equals 0. The input must not be filtered.
func Sort[T any](dst clmem.Region[T], in Expr[T]) flow.Command { return algo.Sort(dst, in.untyped()) }

// SortBy writes the elements of in to dst, by rising key. Key is code that gives a number of type K,
// which is compared as in [Sort]. An integer that K cannot hold fails the command.
// Elements with equal keys keep their order. The input must not be filtered.
func SortBy[K, T any](dst clmem.Region[T], in Expr[T], key string, vars ...Vars) flow.Command {
	return algo.SortBy(dst, in.untyped(), orderOf[K]("SortBy's key", in, key, vars))
}

// Top fills dst with the elements of in that have the greatest keys, falling. Keys are as for [SortBy],
// and elements with equal keys keep their order. Dst has any length. If in has fewer elements, the rest is zeroed.
func Top[K, T any](dst clmem.Region[T], in Expr[T], key string, vars ...Vars) flow.Command {
	return algo.Top(dst, in.untyped(), orderOf[K]("Top's key", in, key, vars))
}

// Search writes to dst, for each number of in, how many numbers of sorted are less, as slices.BinarySearch does.
// Sorted must be in the order that [Sort] gives, and dst must not overlap it. The input must not be filtered.
func Search[T any](dst clmem.Region[uint32], sorted clmem.Region[T], in Expr[T]) flow.Command {
	return algo.Search(dst, sorted, in.untyped())
}

// FFT writes to dst the discrete Fourier transform of each run of n elements of in, with NumPy's sign:
// dst[k] is the sum of in[t] * exp(-2πi kt/n). The input must be whole runs, and must not be filtered.
//
// N is at most 2²⁴, and has no prime factor over 7. Any other is clmem.ErrUnsupported, and the error names the next that fits.
// The root mean square of the errors in a run is below 2·10⁻⁵ of that of its results.
func FFT(dst clmem.Region[complex64], in Expr[complex64], n int) flow.Command {
	return algo.FFT(dst, in.untyped(), n, false)
}

// InverseFFT undoes [FFT]. It has the other sign, and divides by n.
func InverseFFT(dst clmem.Region[complex64], in Expr[complex64], n int) flow.Command {
	return algo.FFT(dst, in.untyped(), n, true)
}
