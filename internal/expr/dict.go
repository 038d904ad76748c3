package expr

import (
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/internal/typed"
)

// A Dict is the variable through which code looks keys up. Only the types of Table count, and Entries has its entries.
type Dict struct {
	Table   *record.Table
	Entries command.Regional
}

// resolveDict makes v a Table of the entries.
func (v *variable) resolveDict(d Dict, in *Expr) error {
	entries, err := ArrayOf(d.Entries)
	if err != nil {
		return err
	}
	v.value, v.entry = nil, d.Table.Entry
	v.element = v.entry.Field(2).Type
	v.sequence = &Expr{form: stored, element: v.entry, n: entries.Len / int(v.entry.Size()), array: entries}
	if v.sequence.n == 0 && (in == nil || in.n > 0) {
		return errs.Invalidf("the Dict has no entries, not even an unused one")
	}
	return nil
}

// key returns the type of a Dict's keys.
func (v variable) key() reflect.Type { return v.entry.Field(1).Type }

// dict declares the type of a Dict and the functions that search it, and completes its Param.
func (g *generator) dict(id int, v variable, param *typed.Param) {
	g.hasDict = true
	cType, entry, suffix := tableType(id, v.name), g.held(v.entry), fmt.Sprintf("%d_%s", id, v.name)
	params, args, hash, matches := "ulong2 k", "k", "__mix(0, k.x)", "(ulong)d.data[at].Key == k.x && k.y"
	if v.key() == record.StringType {
		params, args = "__Texts texts, __string k", "texts, k"
		hash, matches = "__string_hash(texts, k)", "__string_equal(texts, d.data[at].Key, k)"
	}
	g.printf("typedef struct { global const %s *data; long len; } %s;\n", entry, cType)
	// A search for a key that is absent ends at an unused entry, which has the zero value.
	g.printf("%s global const %s *__find%s(%s d, %s) {\n\tuint mask = d.len - 1, at = %s & mask;\n", inlined,
		entry, suffix, cType, params, hash)
	g.printf("\twhile (d.data[at].Used && !(%s)) at = (at + 1) & mask;\n\treturn d.data + at;\n}\n", matches)

	value := fmt.Sprintf("__find%s(d, %s)->Value", suffix, args)
	switch t := v.element; {
	case isArray(t):
		value = fmt.Sprintf("*(global const %s *)%s", g.held(t), value)
	case t.Kind() == reflect.Array: // a vector, which in a struct is an array
		value = fmt.Sprintf("vload%d(0, (global const %s *)%s)", clc.Lanes(t), g.held(t.Elem()), value)
	}
	g.printf("%s %s __read%s(%s d, %s) { return %s; }\n", inlined, g.passed(v.element), suffix, cType, params, value)

	param.Table, param.Key = cType, v.key()
	param.Read = func(d, key string) string {
		return fmt.Sprintf("__read%s(%s, %s)%s", suffix, d, key, opened(v.element))
	}
	param.Has = func(d, key string) string { return fmt.Sprintf("((int)__find%s(%s, %s)->Used)", suffix, d, key) }
}
