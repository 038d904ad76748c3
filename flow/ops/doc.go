// Package ops has common operations for which there is no kernel to write: map, filter, reduce, scan, group, scatter,
// sort, search and the FFT. Each returns a plain [flow.Command], runs on the device of its regions, and leaves its
// result there.
//
//	ops.Store(y, ops.Map[float32](ops.Of(x), "a*x + y", ops.Vars{"a": 2.5, "y": y}))
//
// An [Expr] stores nothing, so a chain of Maps and Filters adds no launch and no memory to the command that uses it.
// All functions are safe for concurrent use.
//
// # Regions
//
// Views must be contiguous, may start at any element, and have fewer than 2³¹ elements. A command reads, heals and
// spoils only its views. Unless a function says otherwise, dst is as long as the input and may be exactly one of the
// inputs, which include the regions among the variables. Any other overlap is a mistake.
//
// Temporary memory is that of clmem.Temp, and counts against the device's Budget. Store and Search need none. The
// reductions, the scans and Pack need a little for each block of elements. Sort, and a Pack in place, need about the
// input's size, and FFT likewise. SortBy needs about 16 bytes an element, or 32 for keys of 64 bits, and so may
// a GroupBy of many groups and a Top of many elements.
//
// # Code
//
// Code is OpenCL C: an expression, or statements with return. It sees the element x, its position i (a long), its
// [Vars], and T, the type of its result. The result is converted as by assignment, and a condition holds if it is not
// zero. Code may run more than once for an element. Where C and Go differ on the same text, code gives Go's result or
// an error,
// unless a section below says otherwise.
//
// A Go struct has its Go field names, and (T){.Count = 1} makes one. An int is a long. An array of 2, 4, 8 or 16
// numbers is that vector, except within a struct. Any other array is read as x[k], from a copy that is the code's own,
// and cannot be a result. What is given no value is zero. == compares the contents of arrays and structs, and of
// vectors as the condition of an if or a Filter.
//
// A complex64 is a float2, and a complex128 a double2. They have +, -, ==, scaling by a real, and cmul, cdiv, conj,
// cabs, carg and cexp. (float2)(re, im) makes one. In code that sees one, float2 and double2 mean complex numbers, and
// z.xy is a plain vector.
//
// # Floats
//
// A literal such as 1.8, a constant such as M_PI and a float64 variable take their precision from what they meet:
//
//   - Beside a double, or an integer of over 16 bits that is no literal, they are doubles. On a device without doubles
//     that is clmem.ErrUnsupported, and the error shows the cast to float.
//   - Beside a float they are floats, and one that a float cannot hold is refused. If the input, a Table or the result
//     of that piece of code holds doubles they are doubles, except for a literal that is compared with a float.
//   - Beside a smaller integer or one another, the result takes its precision in turn from what it meets or is
//     converted to. So x.Sec + x.Ms/1000.0 is a double. Where nothing decides, they are as beside a float.
//
// Arithmetic among literals is exact. With float64 variables, as in x * (t1 - t0), it is done in doubles and then
// rounded once. A device without doubles rounds each variable to a float first, so compute such a difference in Go. It
// also uses floats for (int)(byte * 0.29).
//
// The arguments of a built-in function are converted to one type, so sqrt(i) and min(x, n) work. min and max give NaN
// if an argument is one; fmin and fmax skip it. a*x + y is never contracted, so fusing changes no result: call fma
// where you want one. Division and sqrt are correctly rounded on every device that offers it. The last bits of other
// functions, such as sin and exp, differ between devices, and a device may take denormals for zero.
//
// A float that becomes an integer, also by convert_int, is truncated. Past the integer's range it is the nearest end,
// and NaN is 0.
//
// # Integers
//
// Constants such as 1 << 40 and 'é' have their exact values, and beside a uint, 2654435761 is one too. Signed overflow
// wraps around, and a shift by the width or more shifts all bits out.
//
// Integers of 8 and 16 bits are computed in an int, as in C, so (a + b) / 2 does not overflow. A product or b << 24
// keeps its value when it is widened, compared or divided, and (b << 24) >> 24 extends the sign. The lanes of a vector
// are computed in their own type, and their comparison gives -1 where it holds.
//
// Signed and unsigned integers are compared by value, and their sum or product keeps its sign, unless a suffix u asks
// for C's result. So that hashes work, >> takes the unsigned bits of a 64-bit product, and >>, / and % those of a
// product with a constant such as 0x9E3779B1.
//
// Where integers and whole literals such as 1e9 give an integer or are compared, no digit is lost, and no double is
// needed. That holds for +, -, *, ?:, min, max, clamp, abs, and / by a constant. A quotient keeps its fraction until
// then, so 7 / 2.0 > 3. As Go would drop it, x / 1e9 * 1e9 is refused for a long. Past 64 bits the result is that of
// doubles, or an error on a device that has none.
//
// # Mistakes
//
// Mistakes surface at [flow.Start], as clmem.ErrInvalid. One in the code is a *[flow.BuildError] that quotes it. With
// CLFLOW_OPS_SOURCE=1 in the environment, an error from the device's compiler also has its log and the generated
// source. These are refused, though C takes them:
//
//   - operators that C and Go group differently, such as x & 1 == 0, without parentheses;
//   - an assignment as a condition, a < b < c, x == 1 || 2, if (c);, and a value that is thrown away, as in 0,5;
//   - a constant that its type cannot hold, though bits such as 0xFF and ~0 fit either sign;
//   - a number that is read before it is set, a jump past its declaration, recursion, and a case that runs into the
//     next without fallthrough;
//   - any, all, and select or ?: on lanes, of what is not known to be a comparison's result. C would test only top
//     bits, so write v != 0 or v < 0. The bitwise operators, swizzles and conversions keep such a result, and so does a
//     variable that never changes;
//   - a == b ? c : d on two vectors, for which there are all(a == b) and select;
//   - *, / or a built-in function that would take the parts of a complex number one by one, and a real number in the
//     place of one;
//   - a pointer that is changed, stored, returned or null, since every index is checked against the array that it came
//     from;
//   - #include, GNU's extensions, and an #if on the compiler's own macros. The device's extensions and CL_VERSION_1_2
//     can be tested.
//
// An integer division by zero, an index outside an array, a negative number in an unsigned division, >> or min, and a
// scalar that does not fit the lanes with which it is compared or divided fail the command when it runs, and spoil its
// output. Later commands on that output wait until the host has read a flag. Code that is known to be safe has no flag,
// such as x / 3, w[x & 7], x / max(n, 1), and w[k] in a counting loop.
//
// # Compiling
//
// The first command of a shape (its code, types and names) blocks while it is compiled for the device. Lengths, offsets
// and values compile nothing, except that views of vectors that are not aligned to their size share a second program.
// Each device keeps its 256 most recently used programs.
package ops
