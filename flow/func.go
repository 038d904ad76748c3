package flow

import (
	"context"
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// Func puts Go code in the order. Each use is a slice that fn reads and writes, or one inside [HostIn] or [HostOut].
// fn is called on a goroutine of its own when the commands before it on those slices have ended, and later ones wait for it.
//
// Like a transfer, it is dropped if its context ends first, and does not run if its input is spoiled. If it fails or
// panics, the slices that it writes are spoiled. A [Start] with fn's context returns [ErrNested] until fn has returned.
// It has no device, so neither clmem.MaxJobs nor closing a device affects it.
func Func(name string, fn func(ctx context.Context) error, uses ...any) Command {
	if fn == nil {
		return invalid(name, "the function is nil")
	}
	slices := make([]command.HostUse, len(uses))
	for i, use := range uses {
		arg := command.ArgOf(use)
		if arg.Kind == command.ValueArg && arg.Value.Kind() == reflect.Slice {
			arg = hostArg(arg.Value, engine.Reads|engine.Writes)
		}
		if arg.Kind != command.HostArg {
			return invalid(name, fmt.Sprintf("use %d is a %T, and not a slice, HostIn or HostOut; for device memory, use MapFunc", i, use))
		}
		slices[i] = arg.Host
	}
	return command.Func(name, fn, slices)
}

// HostIn promises that a [Func] only reads s, so that other readers may overlap with it.
func HostIn[T any](s []T) Arg { return newArg(hostArg(reflect.ValueOf(s), engine.Reads)) }

// HostOut promises that a [Func] overwrites all of s and reads none of it. It then runs even if s is spoiled, and heals it.
func HostOut[T any](s []T) Arg { return newArg(hostArg(reflect.ValueOf(s), engine.Writes)) }

func hostArg(slice reflect.Value, mode engine.Mode) command.Arg {
	bytes := slice.Len() * int(slice.Type().Elem().Size())
	return command.Arg{Kind: command.HostArg, Host: command.HostUse{Data: slice.UnsafePointer(), Bytes: bytes, Mode: mode}}
}
