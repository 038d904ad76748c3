// What both filters share: finding a byte in a block of text. The answer is a mask, with
// bit i for the block's byte i.
#define BLOCK 32

// PoCL's vload16 and vstore16 work piece by piece, its prefetch does nothing, and OpenCL C cannot ask
// for the instruction that makes a mask. Where clang compiles for x86, its own forms are used.
#if defined(__clang__) && defined(__x86_64__)
typedef uchar16 __attribute__((aligned(1))) unaligned16;
#define LOAD(p) (*(global const unaligned16 *)(p))
#define STORE(p, v) (*(global unaligned16 *)(p) = (v))
#define INLINE inline __attribute__((always_inline))
#define PREFETCH(p) __builtin_prefetch((const void *)(size_t)(p))
#define mask16 (uint)__builtin_ia32_pmovmskb128
#else
#define LOAD(p) vload16(0, p)
#define STORE(p, v) vstore16(v, 0, p)
#define INLINE
#define PREFETCH(p)

static uint mask16(char16 truths) {
	uint4 bits = as_uint4(truths & (char16)(1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128));
	uint2 halves = (bits.even | bits.odd) * 0x01010101 >> 24; // the product's top byte adds up all four
	return halves.x | halves.y << 8;
}
#endif

// where_in marks each c in the block.
static INLINE uint where_in(global const uchar *block, uchar c) {
#if defined(__clang__) && defined(__x86_64__) && defined(__AVX2__)
	typedef uchar __attribute__((ext_vector_type(32), aligned(1))) unaligned32;
	return __builtin_ia32_pmovmskb256(*(global const unaligned32 *)block == c);
#else
	return mask16(LOAD(block) == c) | mask16(LOAD(block + 16) == c) << 16;
#endif
}
