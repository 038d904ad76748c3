package kafka

import (
	"testing"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// This form is stored data.
func TestASinksPositionOfVersion1Opens(t *testing.T) {
	saved, err := checkpoint.Marshal(&struct {
		Delivered struct {
			Count int64
			Sum   uint32
		}
		Origin string
	}{Delivered: tally{7, 9}, Origin: "id"})
	if err != nil {
		t.Fatal(err)
	}
	got, err := checkpoint.Unmarshal[position](saved)
	if got != (position{tally{7, 9}, "id"}) || err != nil || got.Delivered.marker() != (marker{7, "clflow sum 00000009"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
