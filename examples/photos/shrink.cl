// A photo shrinks along its rows and then along its columns, so that no loop is longer than a side.
//
// A line shrinks from length pixels to fewer, and each old pixel counts by how much of it the new one covers.
// Positions are in units of which an old pixel has fewer and a new one length, so all is exact.

uint first_covered(uint k, uint length, uint fewer) { return k * length / fewer; }

// covered returns how much of old pixel j the new pixel k covers: 0 or less once j is past it.
int covered(uint j, uint k, uint length, uint fewer) { return min((j + 1) * fewer, (k + 1) * length) - max(j * fewer, k * length); }

// from_ycbcr uses JFIF's factors, in 16 bits of fraction.
uint4 from_ycbcr(int y, int cb, int cr) {
	int4 rgb = y * 0x10101 + (cb - 128) * (int4)(0, -22554, 116130, 0) + (cr - 128) * (int4)(91881, -46802, 0, 0);
	return convert_uint4(clamp(rgb >> 16, (int4)0, (int4)255));
}

// shrink_rows reads RGBA if planes is zero. Otherwise it reads Y, Cb and Cr, one after the other, and planes has
// the stride and the size of Y, and then those of each of the others.
kernel void shrink_rows(global const uchar *in, uint4 planes, uint width, uint new_width, global uchar4 *out) {
	uint i = get_global_id(0), x = i % new_width, y = i / new_width;
	uint4 sum = width / 2;
	int weight;
	if (planes.s0 == 0) {
		for (uint j = first_covered(x, width, new_width); (weight = covered(j, x, width, new_width)) > 0; j++)
			sum += convert_uint4(vload4((size_t)y * width + j, in)) * (uint)weight;
	} else {
		uint across = planes.s0 / planes.s2, down = planes.s1 / planes.s3 / across; // pixels that share a colour
		global const uchar *luma = in + (size_t)y * planes.s0, *cb = in + planes.s1 + (size_t)(y / down) * planes.s2, *cr = cb + planes.s3;
		for (uint j = first_covered(x, width, new_width); (weight = covered(j, x, width, new_width)) > 0; j++)
			sum += from_ycbcr(luma[j], cb[j / across], cr[j / across]) * (uint)weight;
	}
	out[i] = convert_uchar4(sum / width);
}

// shrink_columns also turns the picture upright, from any of EXIF's eight orientations.
kernel void shrink_columns(global const uchar4 *in, uint width, uint height, uint new_height, uint orientation, global uchar4 *out) {
	uint i = get_global_id(0), x = i % width, y = i / width;
	uint4 sum = height / 2;
	int weight;
	for (uint j = first_covered(y, height, new_height); (weight = covered(j, y, height, new_height)) > 0; j++)
		sum += convert_uint4(in[j * width + x]) * (uint)weight;
	if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) x = width - 1 - x;
	if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) y = new_height - 1 - y;
	out[orientation >= 5 && orientation <= 8 ? x * new_height + y : y * width + x] = (uchar4)(convert_uchar3(sum.xyz / height), 255);
}
