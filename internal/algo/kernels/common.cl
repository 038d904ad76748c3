// What all kernels share. The source that package expr generates comes first; see expr.Source for its names.

// A view arrives as its whole buffer and an offset in bytes, so that it may start at any element.
// ADDRESS is a type that counts in bytes: a pointer to uchar, or an integer.
#define SOURCE(name) global const void *name##_buffer, ulong name##_offset
#define TARGET(name) global void *name##_buffer, ulong name##_offset
#define VIEW(type, name) global type *name = (global type *)((ADDRESS)name##_buffer + name##_offset)

#define INLINE static inline __attribute__((always_inline))

// The n positions are cut into blocks, one for each work-group. On a CPU, a group has one work-item.
// Its global ID is then the same number, but keeps PoCL 7 from taking a loop's length for one that a whole
// group shares. It puts barriers into such loops, and can then run some of the code twice.
#define BLOCK_ID (GROUP == 1 ? get_global_id(0) : get_group_id(0))
#define BLOCK_START ((uint)BLOCK_ID * block)
#define BLOCK_END min(BLOCK_START + block, n)

// A float total that has grown large drops the digits of each small element. So on a CPU, where
// blocks are long, they are folded in parts: STRETCH elements for each lane.
#ifdef ROUNDS
#define PART(lanes) (STRETCH * (lanes))
#else
#define PART(lanes) (long)block
#endif

#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define LOCAL_ID ((uint)get_local_id(0))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

// A kernel with independent work-items has EACH as its last parameter, and starts with GUARD. On a GPU the
// launch is rounded up to whole groups. A CPU takes the rest in a second launch, since a guard would slow its vector loop.
#define EACH uint work_items
#ifdef ON_GPU
#define GUARD() if (get_global_id(0) >= work_items) return
#else
#define GUARD()
#endif
