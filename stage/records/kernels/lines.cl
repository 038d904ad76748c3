// A line as a string.

INLINE uint read_line(Line *l, uint first) {
	uint end = find(l->s, first, '\n', '\n');
	set_string(l, 0, first, end - first - (l->s[end - 1] == '\r'), l->plan.text_id);
	return end + 1;
}
