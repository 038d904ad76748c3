// fold combines every step-th item from first up to end. Neighbouring work-items start from neighbouring items.
INLINE Item fold(PARAMS, OP_PARAMS, uint first, uint end, uint step) {
	Item total = identity;
	FOR_STRIDE(first, end, step, {
		Item item;
		if (fetch(i, &item)) total = combine(total, item);
	})
	return total;
}
