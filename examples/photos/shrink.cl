// A photo shrinks along its rows and then along its columns, so that no loop is longer than a side.
//
// A line shrinks from length pixels to fewer, and each old pixel counts by how much of it the new one covers.
// Positions are in units of which an old pixel has fewer and a new one length, so all is exact.

// The new pixel k covers the old ones from first_covered up to, but without, past_covered.
uint first_covered(uint k, uint length, uint fewer) { return k * length / fewer; }
uint past_covered(uint k, uint length, uint fewer) { return ((k + 1) * length + fewer - 1) / fewer; }

// covered returns how much of the old pixel j the new pixel k covers.
uint covered(uint j, uint k, uint length, uint fewer) {
	uint start = max(j * fewer, k * length);
	uint end = min((j + 1) * fewer, (k + 1) * length);
	return end - start;
}

// from_ycbcr uses JFIF's factors, in 16 bits of fraction.
uint4 from_ycbcr(int y, int cb, int cr) {
	int4 rgb = y * 0x10101;
	rgb += (cb - 128) * (int4)(0, -22554, 116130, 0);
	rgb += (cr - 128) * (int4)(91881, -46802, 0, 0);
	return convert_uint4(clamp(rgb >> 16, (int4)0, (int4)255));
}

// shrink_rows reads RGBA if planes is zero. Otherwise it reads Y, Cb and Cr, one after the other, and planes has
// the stride and the size of Y, and then those of each of the others.
kernel void shrink_rows(global const uchar *in, uint4 planes, uint width, uint new_width, global uchar4 *out) {
	uint i = get_global_id(0);
	uint x = i % new_width;
	uint y = i / new_width;
	uint first = first_covered(x, width, new_width);
	uint past = past_covered(x, width, new_width);

	uint4 sum = width / 2; // so that the division rounds
	if (planes.s0 == 0) {
		for (uint j = first; j < past; j++) {
			uint4 pixel = convert_uint4(vload4((size_t)y * width + j, in));
			sum += pixel * covered(j, x, width, new_width);
		}
	} else {
		// So many pixels share a colour.
		uint across = planes.s0 / planes.s2;
		uint down = planes.s1 / planes.s3 / across;

		global const uchar *luma = in + (size_t)y * planes.s0;
		global const uchar *cb = in + planes.s1 + (size_t)(y / down) * planes.s2;
		global const uchar *cr = cb + planes.s3;
		for (uint j = first; j < past; j++) {
			uint4 pixel = from_ycbcr(luma[j], cb[j / across], cr[j / across]);
			sum += pixel * covered(j, x, width, new_width);
		}
	}
	out[i] = convert_uchar4(sum / width);
}

// upright returns where a pixel goes when the picture is turned upright, from any of EXIF's eight orientations.
uint upright(uint x, uint y, uint width, uint height, uint orientation) {
	if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
		x = width - 1 - x;
	if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
		y = height - 1 - y;
	if (orientation >= 5 && orientation <= 8)
		return x * height + y;
	return y * width + x;
}

kernel void shrink_columns(global const uchar4 *in, uint width, uint height, uint new_height, uint orientation,
                           global uchar4 *out) {
	uint i = get_global_id(0);
	uint x = i % width;
	uint y = i / width;
	uint first = first_covered(y, height, new_height);
	uint past = past_covered(y, height, new_height);

	uint4 sum = height / 2;
	for (uint j = first; j < past; j++)
		sum += convert_uint4(in[j * width + x]) * covered(j, y, height, new_height);
	uchar3 colour = convert_uchar3(sum.xyz / height);
	out[upright(x, y, width, new_height, orientation)] = (uchar4)(colour, 255);
}
