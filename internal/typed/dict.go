package typed

import (
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/record"
)

func (s *symbol) isDict() bool { return s != nil && s.param != nil && s.param.Key != nil }

// has reads what follows the name of a Dict that is not called.
func (p *parser) has(name token, dict *symbol) value {
	if p.ahead(0) != "." || p.ahead(1) != "has" || p.ahead(2) != "(" {
		p.fail(name, fmt.Sprintf("'%s' is a Dict", name.text), fmt.Sprintf("write %[1]s(k) for a value, or %[1]s.has(k)", name.text))
	}
	p.next += 3
	key := p.dictKey(name, dict.param.Key, p.list(")"))
	v := truthValue(name.mark()+dict.param.Has(dict.value.text, key.text), key)
	v.start = name
	return v
}

// dictKey returns the arguments for [Param.Read] and [Param.Has].
func (p *parser) dictKey(name token, key reflect.Type, args []value) value {
	p.needArguments(name, args, 1)
	k := args[0]
	if key == record.StringType {
		k = p.toString(k)
		k.text = Texts + ", " + k.text
		p.piece.ReadsTexts = true
		return k
	}
	if !k.typ.isInteger() {
		advice := "give an integer, or cast a float with (long)"
		if isString(k) {
			k.typ, advice = stringType, "give an integer, or use a Dict whose keys are strings"
		} else if k.typ.null {
			advice = k.typ.advice()
		}
		p.fail(k.start, fmt.Sprintf("the keys of '%s' are integers, and this is a '%s'", name.text, k.typ), advice)
	}
	k = k.widened()
	if k.typ.bits < 64 {
		k = k.cast(longType)
	}
	fits := "!" + k.isNegative("__v")
	if key.Kind() == reflect.Int64 {
		fits = k.isNegative("__v") + " == ((long)__v < 0)"
	}
	text := fmt.Sprintf("({ %s __v = %s; (ulong2)((ulong)__v, (ulong)(%s)); })", k.typ.name, k.text, fits)
	return derive(ulongType.withLanes(2), text, k, value{})
}
