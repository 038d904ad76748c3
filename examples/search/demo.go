package main

import (
	"bytes"
	"fmt"
	"io"
)

// demoLines returns the 216 colours of the old web palette, so that a query's nearest are those of its hue.
func demoLines() io.ReadCloser {
	var lines bytes.Buffer
	for i := range 6 * 6 * 6 {
		r, g, b := 51*(i/36), 51*(i/6%6), 51*(i%6)
		fmt.Fprintf(&lines, `{"id": "#%02x%02x%02x", "vector": [%[1]d, %[2]d, %[3]d]}`+"\n", r, g, b)
	}
	return io.NopCloser(&lines)
}
