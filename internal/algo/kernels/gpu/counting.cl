// The operator that group.cl needs to add up counts of the type Value.
#define OP_PARAMS Value identity
#define OP_ARGS 0
#define combine(a, b) ((a) + (b))
#include "gpu/group.cl"
