package checkpoint_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

func encode(sections []checkpoint.Section) []byte {
	return slices.Concat(checkpoint.Encode(sections)...)
}

// sealed gives a file's body its checksum.
func sealed(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clip(body), checkpoint.Checksum(body))
}

func bodyOf(file []byte) []byte { return slices.Clone(file[:len(file)-crc32.Size]) }

var someSections = []checkpoint.Section{
	{Name: "run", Data: [][]byte{[]byte("abc"), {}}},
	{Name: "Group", Declaration: "two\nlines", Data: [][]byte{}},
}

func TestSectionsComeBackWhole(t *testing.T) {
	large := checkpoint.Section{Name: "table", Data: [][]byte{bytes.Repeat([]byte("seven b"), 10_001), {1}}}
	want := append(slices.Clone(someSections), large)
	got, err := checkpoint.Decode(encode(want))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %.80q, %v", got, err)
	}
}

func TestEveryCutAndEveryChangedBitIsDamage(t *testing.T) {
	file := encode(someSections)
	for i := range file {
		damaged := [][]byte{file[:i], append(slices.Clone(file), make([]byte, i+1)...)}
		for bit := range 8 {
			changed := slices.Clone(file)
			changed[i] ^= 1 << bit
			damaged = append(damaged, changed)
		}
		for _, bad := range damaged {
			if _, err := checkpoint.Decode(bad); !errors.Is(err, checkpoint.ErrDamaged) {
				t.Fatalf("%q gives %v", bad, err)
			}
		}
	}
}

func TestALaterVersionIsNotTakenForDamage(t *testing.T) {
	body := bodyOf(encode(someSections))
	body[8] = 2
	_, err := checkpoint.Decode(sealed(body))
	if err == nil || errors.Is(err, checkpoint.ErrDamaged) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestTypesThatWouldLoseAPartAreRefused(t *testing.T) {
	type tree struct {
		When     time.Time
		Children map[string][]tree
	}
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[tree]():                          "",
		reflect.TypeFor[struct{}]():                      "",
		reflect.TypeFor[map[int][2]struct{ A, b int }](): "field b",
		reflect.TypeFor[struct{ F func() }]():            "func()",
		reflect.TypeFor[[]error]():                       "error",
		reflect.TypeFor[struct{ P *int }]():              "*int",
	} {
		if err := checkpoint.CheckType(typ); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v; want %q", typ, err, want)
		}
	}
}

// FuzzDecode gives each input a right checksum, which it would otherwise never get past.
func FuzzDecode(f *testing.F) {
	f.Add(bodyOf(encode(someSections)))
	f.Add(bodyOf(encode(nil)))
	f.Fuzz(func(t *testing.T, body []byte) {
		sections, err := checkpoint.Decode(sealed(body))
		if err != nil {
			return
		}
		file := encode(sections)
		again, err := checkpoint.Decode(file)
		if err != nil || len(file) != len(body)+crc32.Size || !reflect.DeepEqual(again, sections) {
			t.Errorf("%q comes back as %q, %v", sections, again, err)
		}
	})
}
