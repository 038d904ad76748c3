// Each work-item is one window: the samples from hop times its number on, weighted by the taps.

// tune has complex taps, so that it can pass a station that is off the centre.
kernel void tune(global const float2 *in, int hop, global const float2 *taps, int count, global float2 *out) {
	in += get_global_id(0) * hop;
	float2 by_real = 0, by_imaginary = 0;
	for (int k = 0; k < count; k++) {
		by_real += in[k] * taps[k].x;
		by_imaginary += in[k] * taps[k].y;
	}
	out[get_global_id(0)] = (float2)(by_real.x - by_imaginary.y, by_real.y + by_imaginary.x);
}

// discriminate gives the angle through which the signal turns from one sample to the next, less that
// of the station's carrier. The angle of no signal at all is 0.
kernel void discriminate(global const float2 *in, float carrier, global float *out) {
	float2 a = in[get_global_id(0)];
	float2 b = in[get_global_id(0) + 1];
	float re = a.x * b.x + a.y * b.y;
	float im = a.x * b.y - a.y * b.x;
	float angle = re == 0 && im == 0 ? 0 : atan2(im, re) - carrier;
	out[get_global_id(0)] = angle - 2 * M_PI_F * rint(angle / (2 * M_PI_F));
}

kernel void smooth(global const float *in, int hop, global const float *taps, int count, global short *out) {
	in += get_global_id(0) * hop;
	float sum = 0;
	for (int k = 0; k < count; k++)
		sum += in[k] * taps[k];
	out[get_global_id(0)] = convert_short_sat_rte(sum);
}
