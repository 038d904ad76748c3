package broker

import (
	"reflect"
	"testing"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// These forms are stored data.
func TestPositionsAndMessagesOfVersion1Open(t *testing.T) {
	saved, err := checkpoint.Marshal(&struct {
		Partition, Origin string
		Next, Taken       int64
	}{"access/0", "id", 7, 3})
	if err != nil {
		t.Fatal(err)
	}
	got, err := checkpoint.Unmarshal[Position](saved)
	if want := (Position{Partition: "access/0", Next: 7, Origin: "id", Taken: 3}); got != want || err != nil {
		t.Errorf("got %#v, %v", got, err)
	}
	if name := reflect.TypeFor[Position]().String(); name != "broker.Position" {
		t.Errorf("a source's declaration now has %s", name)
	}

	const packed = "\x03\x00\x01\x03ab\x01\x02c"
	messages, err := unpack([][]byte{[]byte(packed)})
	if want := []Message{{nil, {}, []byte("ab")}, {[]byte("c")}}; !reflect.DeepEqual(messages, want) || err != nil {
		t.Errorf("got %q, %v", messages, err)
	}
	if _, err := unpack([][]byte{[]byte(packed[:5])}); err == nil {
		t.Error("a cut message is taken")
	}
}
