// The grids are side x side points, of which the outermost stay zero. The kernels run
// over the inner points only (sweep is started at offset 1), and so need no bounds checks.
// rhs is the source term times the square of the spacing.

// defect is how far the five-point equation at point i is from holding.
float defect(global const float *u, global const float *rhs, int i, int side) {
	// Differences of neighbours first: they are nearly exact, and their sum is small.
	float c = u[i];
	return rhs[i] + ((u[i - 1] - c) + (u[i + 1] - c)) + ((u[i - side] - c) + (u[i + side] - c));
}

kernel void sweep(global float *next, global const float *u, global const float *rhs, int side, float weight) {
	int i = get_global_id(1) * side + get_global_id(0);
	next[i] = u[i] + 0.25f * weight * defect(u, rhs, i, side);
}

// Each work-item sums the squared defects of one row, and the host adds up the rows.
kernel void residual(global float *rows, global const float *u, global const float *rhs, int side) {
	int y = get_global_id(0) + 1;
	float sum = 0;
	for (int x = 1; x < side - 1; x++) {
		float d = defect(u, rhs, y * side + x, side);
		sum += d * d;
	}
	rows[y - 1] = sum;
}
