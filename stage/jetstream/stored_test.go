package jetstream

import (
	"testing"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// These forms are stored data.
func TestPositionsOfVersion1Open(t *testing.T) {
	type savedMark struct {
		Sequence uint64
		Time     int64
	}
	saved, err := checkpoint.Marshal(&struct {
		Last, Results uint64
		Mark          savedMark
		HasOthers     bool
	}{7, 5, savedMark{6, 9}, true})
	if err != nil {
		t.Fatal(err)
	}
	got, err := checkpoint.Unmarshal[position](saved)
	if got != (position{Last: 7, Mark: mark{6, 9}, Results: 5, HasOthers: true}) || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if origin, err := parseMark("6@9"); origin != got.Mark || err != nil {
		t.Errorf("got %+v, %v", origin, err)
	}
}
