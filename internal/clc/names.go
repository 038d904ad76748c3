package clc

import (
	"regexp"
	"slices"
	"strings"
)

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// IsIdentifier reports whether name has the form of an identifier, in ASCII. It may still be [Reserved].
func IsIdentifier(name string) bool { return identifier.MatchString(name) }

var keywords = strings.Fields(`
	asm auto break case const continue default do else enum extern for goto if inline register restrict
	return signed sizeof static struct switch typedef typeof union unsigned void volatile while
	_Alignas _Alignof _Atomic _Bool _Complex _Generic _Imaginary _Noreturn _Static_assert _Thread_local
	bool true false constant generic global kernel local private pipe read_only read_write write_only vec_step
	size_t ptrdiff_t intptr_t uintptr_t sampler_t event_t queue_t clk_event_t ndrange_t reserve_id_t
	NULL NAN INFINITY MAXFLOAT HUGE_VAL HUGE_VALF`)

var reservedFamilies = regexp.MustCompile(`^(?:__\w*` +
	`|(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?` +
	`|image[123]d\w*_t` +
	`|CLK?_[A-Z0-9_]*[A-Z0-9]` +
	`|(?:FLT|DBL|HALF)_(?:(?:MANT_)?DIG|(?:MIN|MAX)(?:(?:_10)?_EXP)?|RADIX|EPSILON)` +
	`|FP_(?:ILOGB0|ILOGBNAN|FAST_FMA(?:F|_HALF)?|CONTRACT)` +
	`|[SU]?(?:CHAR|SHRT|INT|LONG)_(?:MIN|MAX|BIT)` +
	`|M_(?:E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)(?:_[FH])?)$`)

// Reserved reports whether OpenCL C keeps name for itself, as a keyword, a type or a constant.
func Reserved(name string) bool {
	return slices.Contains(keywords, name) || reservedFamilies.MatchString(name)
}

// names hands out identifiers that differ from one another.
type names map[string]bool

// claim returns name, with as many underscores after it as make it new.
func (n names) claim(name string) string {
	for n[name] {
		name += "_"
	}
	n[name] = true
	return name
}
