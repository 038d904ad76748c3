package stage

import (
	"testing"
	"testing/synctest"
	"time"
)

// The clock here is synctest's, so the times are exact.
func TestLingerCountsFromTheOldestByteOfARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pieces := make(chan []byte)
		s := &source{
			sourceOptions: sourceOptions{delimited: true, delimiter: '\n', lingers: true, linger: 10 * time.Second},
			input:         &chanInput[byte]{slices: pieces},
		}
		began := time.Now()
		go func() {
			for _, piece := range []struct {
				at   int
				text string
			}{{1, "one"}, {3, "\nt"}, {5, "w"}, {12, "o\nthree"}, {40, "\n"}, {50, "four\n"}} {
				time.Sleep(time.Until(began.Add(time.Duration(piece.at) * time.Second)))
				pieces <- []byte(piece.text)
			}
		}()
		for _, want := range []struct {
			at   float64
			text string
		}{{11, "one\n"}, {13, "two\n"}, {40, "three\n"}, {60, "four\n"}} {
			dst := make([]byte, 64)
			n, whole := s.gather(t.Context(), nil, dst)
			s.carry = dst[whole:n]
			if at := time.Since(began).Seconds(); at != want.at || string(dst[:whole]) != want.text {
				t.Errorf("got %q at %v s, want %q at %v s", dst[:whole], at, want.text, want.at)
			}
		}
	})
}
