// The operator with which totals.cl adds up counts.
typedef uint Value;
#define OP_PARAMS uint identity
#define OP_ARGS 0
#define combine(a, b) ((a) + (b))
#include "gpu/totals.cl"
