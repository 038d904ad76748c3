// A row of CSV that is all on one line.

INLINE uint skip_padding(Line *l, uint at) {
	while (l->s[at] == l->plan.pad) at++;
	return at;
}

// read_quoted starts after the opening quote, and returns the position of the closing one.
INLINE uint read_quoted(Line *l, global const Field *f, uint at) {
	Text s = l->s;
	uint first = at, text = l->plan.text_id;
	at = find(s, at, '"', '\r');
	uint end = at;
	if (s[at] == '"' && s[at + 1] == '"') {
		at = first;
		for (end = first; s[at] != '\n' && s[at] != '\r' && (s[at] != '"' || s[at + 1] == '"'); end++) {
			if (f->kind == STRING) l->spare[end] = s[at];
			at += 1 + (s[at] == '"');
		}
		l->used_spare |= f->kind == STRING;
		text = l->plan.spare_id;
	}
	if (f->kind == STRING) set_string(l, f->at, first, end - first, text);
	return s[at] == '"' ? at : 0;
}

// skip_missing returns the position after NA, N/A or NULL, or else at.
INLINE uint skip_missing(Text s, uint at) {
	ulong w = lower_case(word(s + at));
	if (first_bytes(w, 2) == SPELL('n', 'a', 0, 0, 0)) return at + 2;
	if (first_bytes(w, 3) == SPELL('n', '/', 'a', 0, 0)) return at + 3;
	return first_bytes(w, 4) == NULL_WORD ? at + 4 : at;
}

// read_cell notes in filled whether the row may be more than blank.
INLINE uint read_cell(Line *l, global const Field *f, uint at, bool *filled) {
	Text s = l->s;
	uint quoted = s[at] == '"', first = at + quoted;
	bool present;
	if (f->kind == STRING || f->kind == IGNORED) {
		at = quoted ? read_quoted(l, f, first) : find(s, first, l->plan.separator, '\r');
		if (!at) return 0;
		if (f->kind == STRING && !quoted) set_string(l, f->at, first, at - first, l->plan.text_id);
		present = quoted | (at > first);
	} else {
		if (RARELY(s[first] == l->plan.pad)) first = skip_padding(l, first);
		at = first;
		present = true;
		if (f->optional) {
			at = skip_missing(s, first);
			present = at == first && s[at] != l->plan.separator && s[at] != '"' && s[at] != '\n' && s[at] != '\r';
		}
		if (present) at = read_value(l, f, first);
		if (!at) return 0;
		if (RARELY(s[at] == l->plan.pad)) at = skip_padding(l, at);
		if (quoted && s[at] != '"') return 0;
	}
	if (present && f->valid) SET(uchar, l, f->valid, 1);
	*filled |= present;
	return at + quoted;
}

INLINE uint read_line(Line *l, uint at) {
	Text s = l->s;
	global const Field *f = PLANNED(Field, l, l->plan.fields), *last = f + l->plan.field_count - 1;
	bool filled = false;
	clear_row(l);
	for (;; f++) {
		if (f->kind != EMPTY) at = read_cell(l, f, at, &filled);
		if (!at) return 0;
		if (f == last) break;
		if (s[at] != l->plan.separator) return 0;
		at++;
		if (l->plan.drops_space) at += s[at] == ' ';
	}
	at += s[at] == '\r';
	return filled && s[at] == '\n' ? at + 1 : 0;
}
