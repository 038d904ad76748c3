package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// features returns one line for each thing in the package that a program could depend on.
// Parameter names are left out, as changing one breaks nothing.
func features(pkg *types.Package) []string {
	d := describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name); object := object.(type) {
		case *types.Const:
			d.add(object, "const %s %s = %s", name, d.typ(object.Type()), object.Val())
		case *types.Var:
			d.add(object, "var %s %s", name, d.typ(object.Type()))
		case *types.Func:
			d.add(object, "func %s%s", name, d.signature(object.Signature()))
		case *types.TypeName:
			if object.Exported() {
				d.describeType(object)
			}
		}
	}
	return d.lines
}

type describer struct {
	pkg   *types.Package
	lines []string
}

func (d *describer) add(object types.Object, format string, args ...any) {
	if object.Exported() {
		d.lines = append(d.lines, d.pkg.Name()+": "+fmt.Sprintf(format, args...))
	}
}

func (d *describer) describeType(object *types.TypeName) {
	t, name := types.Unalias(object.Type()), object.Name()
	if named, ok := t.(*types.Named); ok {
		name += d.typeParams(named.TypeParams())
	}
	receiver := types.Type(types.NewPointer(t))
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		d.add(object, "type %s struct", name)
		for field := range underlying.Fields() {
			d.add(field, "field %s.%s %s", object.Name(), field.Name(), d.typ(field.Type()))
		}
		// A struct that is only ever used through a pointer may hide what it likes.
		if types.Comparable(t) && !slices.ContainsFunc(slices.Collect(underlying.Fields()), hidden) {
			d.add(object, "type %s is comparable", object.Name())
		}
	case *types.Interface:
		receiver = t
		if slices.ContainsFunc(slices.Collect(underlying.Methods()), hidden) {
			d.add(object, "type %s sealed interface", name)
		} else {
			d.add(object, "type %s %s", name, d.typ(underlying)) // whole, since a new method breaks implementations
		}
	default:
		d.add(object, "type %s %s", name, d.typ(underlying))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(receiver).Methods() {
		method, star := selection.Obj(), "*"
		if onValue.Lookup(method.Pkg(), method.Name()) != nil {
			star = ""
		}
		d.add(method, "method (%s%s) %s%s", star, object.Name(), method.Name(), strings.TrimPrefix(d.typ(method.Type()), "func"))
	}
}

func hidden[O types.Object](object O) bool { return !object.Exported() }

func (d *describer) typ(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		return "func" + d.signature(signature)
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == d.pkg {
			return ""
		}
		return other.Name()
	})
}

func (d *describer) signature(s *types.Signature) string {
	params := d.tuple(s.Params())
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	text := d.typeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	switch results := strings.Join(d.tuple(s.Results()), ", "); s.Results().Len() {
	case 0:
		return text
	case 1:
		return text + " " + results
	default:
		return text + " (" + results + ")"
	}
}

func (d *describer) tuple(t *types.Tuple) (names []string) {
	for v := range t.Variables() {
		names = append(names, d.typ(v.Type()))
	}
	return names
}

func (d *describer) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for p := range list.TypeParams() {
		params = append(params, p.Obj().Name()+" "+d.typ(p.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}
