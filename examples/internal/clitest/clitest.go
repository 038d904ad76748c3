// Package clitest holds what the tests of the example commands share.
package clitest

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
)

// EraseLine comes before each progress line on a terminal, and after the last.
const EraseLine = "\r\x1b[K"

// Check ends the test unless err is nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantParts checks that text has all the parts.
func WantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000q", part, text)
		}
	}
}

// WantError checks that there is an error, and that its text has all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error; want one with %q", parts)
		return
	}
	WantParts(t, err.Error(), parts...)
}

// ReadFile returns the file's content.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Check(t, err)
	return data
}

// WriteFile creates or replaces the file.
func WriteFile[T string | []byte](t testing.TB, path string, content T) {
	t.Helper()
	Check(t, os.WriteFile(path, []byte(content), 0o600))
}

// Send writes text to w.
func Send(t testing.TB, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	Check(t, err)
}

// Gzipped returns text as gzip packs it.
func Gzipped(t testing.TB, text string) string {
	t.Helper()
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	Send(t, w, text)
	Check(t, w.Close())
	return packed.String()
}
