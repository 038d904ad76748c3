package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

const released = `package p
const Mode = 1
type Info struct{ Name string }
type Box[T any] struct{ inner }
type inner struct{}
func (inner) Len() int { return 0 }
type Sink interface{ Put(int) }
func New[T any](n int, opts ...func(name string)) (*Box[T], error) { return nil, nil }`

func featuresOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return features(pkg)
}

func TestOnlyIncompatibleChangesLoseAFeature(t *testing.T) {
	for _, change := range []struct {
		from, to string
		breaks   bool
	}{
		{"n int", "count int", false},
		{"Name string }", "Name string; Size int }", false},
		{"type inner struct{}", "type inner struct{ cache []int }", false},
		{"Mode = 1", "Mode = 2", true},
		{"Name string }", "Name string; Tags []int }", true},
		{"Name string }", "name string }", true},
		{"n int", "n int64", true},
		{"opts ...func", "opts []func", true},
		{"(inner) Len", "(*inner) Len", true},
		{"Put(int)", "Put(int); Flush()", true},
		{"New[T any]", "New[T comparable]", true},
	} {
		gone := missing(featuresOf(t, released), featuresOf(t, strings.Replace(released, change.from, change.to, 1)))
		if (gone != "") != change.breaks {
			t.Errorf("%q to %q lost %q", change.from, change.to, gone)
		}
	}
}
