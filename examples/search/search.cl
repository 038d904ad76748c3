// Query and Answer are Go's types. An Answer has the BEST nearest vectors that have been seen, nearest first.
// A work-item looks at no more than BLOCK things, since some drivers end a kernel's loops after 65,535 turns.

#define BEST (int)(sizeof(Answer) / (sizeof(float) + sizeof(uint)))

Answer no_answer(void) {
	Answer none;
	for (int k = 0; k < BEST; k++) {
		none.Scores[k] = -INFINITY;
		none.Rows[k] = 0;
	}
	return none;
}

// offer reports whether the row is among the best. Of equal scores, the one offered first stays ahead.
bool offer(Answer *best, float score, uint row) {
	int k = BEST - 1;
	if (!(score > best->Scores[k]))
		return false;
	for (; k > 0 && score > best->Scores[k - 1]; k--) {
		best->Scores[k] = best->Scores[k - 1];
		best->Rows[k] = best->Rows[k - 1];
	}
	best->Scores[k] = score;
	best->Rows[k] = row;
	return true;
}

// cosine is the dot product, since the vectors have unit length.
float cosine(global const float *a, global const float *b, uint dims) {
	float8 sum = 0;
	for (uint j = 0; j < dims / 8; j++)
		sum += vload8(j, a) * vload8(j, b);
	for (uint j = dims / 8 * 8; j < dims; j++)
		sum.s0 += a[j] * b[j];
	return dot(sum.lo + sum.hi, (float4)1);
}

// scan answers each query from each block of vectors. Neighbouring work-items share a block, so a batch
// reads it from memory once.
kernel void scan(global const Query *queries, uint batch, global const float *vectors, uint rows, uint dims,
                 global Answer *out) {
	uint i = get_global_id(0);
	uint first = i / batch * BLOCK;
	global const float *query = queries[i % batch].Vector;
	Answer best = no_answer();
	for (uint row = first; row < min(first + BLOCK, rows); row++) {
		float score = cosine(query, vectors + (size_t)row * dims, dims);
		offer(&best, score, row);
	}
	out[i] = best;
}

// merge makes one answer of each block of a query's answers.
kernel void merge(global const Answer *in, uint batch, uint count, global Answer *out) {
	uint i = get_global_id(0);
	uint first = i / batch * BLOCK;
	Answer best = no_answer();
	for (uint j = first; j < min(first + BLOCK, count); j++) {
		global const Answer *part = in + (size_t)j * batch + i % batch;
		for (int k = 0; k < BEST; k++) {
			bool taken = offer(&best, part->Scores[k], part->Rows[k]);
			if (!taken)
				break; // the rest of this part are further still
		}
	}
	out[i] = best;
}
