package clmem_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// must is for steps that only prepare a test. The panic's stack names the line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails checks that err matches want, and that its message has each of the words.
func fails(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v with %q", err, want, words)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func holds[T comparable](t *testing.T, r clmem.Region[T], want []T) {
	t.Helper()
	got, err := flow.ReadAll(cltest.Context(t), r)
	check(t, err)
	if !slices.Equal(got, want) {
		t.Errorf("%v holds %v, want %v", r, got, want)
	}
}

func receive[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(cltest.Timeout):
		t.Fatal("nothing was received")
		panic("unreachable")
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// claim maps r for update, which holds back every later command on it until the Unmap.
func claim[T any](t *testing.T, r clmem.Region[T]) (*flow.Mapping[T], []T) {
	t.Helper()
	m := receive(t, flow.Map(cltest.Context(t), r, flow.ForUpdate))
	t.Cleanup(m.Unmap)
	return m, must(m.Claim())
}

// refusing has the driver fail each call for which refuse returns true.
func refusing(code int32, refuse func(call string) bool) clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if refuse(name) {
				return &cl.Error{Op: name, Code: code}
			}
			return call()
		})
	})
}
