package main

import (
	"bytes"
	"fmt"
	"io"
)

// demoLines returns the 216 colours of the old web palette, so that a query's nearest are those of its hue.
func demoLines() io.Reader {
	levels := []int{0, 51, 102, 153, 204, 255}
	var lines bytes.Buffer
	for _, r := range levels {
		for _, g := range levels {
			for _, b := range levels {
				id := fmt.Sprintf("#%02x%02x%02x", r, g, b)
				fmt.Fprintf(&lines, `{"id": %q, "vector": [%d, %d, %d]}`+"\n", id, r, g, b)
			}
		}
	}
	return &lines
}
