package store

import (
	"reflect"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/layout"
)

// A rowStore holds the rows of records. Their type is made at run time, so it is a Store of bytes underneath.
type rowStore struct {
	Store
	row *layout.Element
}

// Rows returns the constructor of Stores whose elements are of the given type.
func Rows(row reflect.Type) func(Spec) (Store, error) {
	return func(spec Spec) (Store, error) {
		element, err := layout.ElementOf(row)
		if err != nil {
			return nil, err
		}
		if err := CheckSize(spec.Device, spec.Capacity, spec.ElemSize); err != nil {
			return nil, err
		}
		spec.Capacity *= spec.ElemSize
		spec.ElemSize = 1
		bytes, err := New[byte](spec)
		if err != nil {
			return nil, err
		}
		return rowStore{bytes, element}, nil
	}
}

func (s rowStore) Filled(n int)             { s.Store.Filled(n * s.row.Size) }
func (s rowStore) ToHost(jobs *Jobs, n int) { s.Store.ToHost(jobs, n*s.row.Size) }
func (s rowStore) Capacity() int            { return s.Store.Capacity() / s.row.Size }

func (s rowStore) Region(n int) command.Regional {
	return command.Cast(command.RegionOf(s.Store.Region(n*s.row.Size)), s.row)
}
