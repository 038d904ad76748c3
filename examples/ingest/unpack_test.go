package main

import (
	"compress/zlib"
	"strings"
	"testing"

	"github.com/clflow/clflow/examples/internal/clitest"
)

const plainLog = "x one\nother\nx two\n"

// packedLogs are what each tool makes of plainLog.
var packedLogs = map[string]string{
	"gzip": "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xabP\xc8\xcfK\xe5\xca/\xc9H-\xe2\xaaP()\xcf\xe7\x02\x00\xbe\x1bY\xa6\x12\x00" +
		"\x00\x00",
	"bzip2": "BZh91AY&SY~\xfa\x1d\xcd\x00\x00\x08Q\x80\x00\x10@\x00\x02A\x94\xc0 \x00\x22\x01\xa1\xea\x10\x03\x09" +
		"X6\xef \x0b\xa5m\xe2\xeeH\xa7\x0a\x12\x0f\xdfC\xb9\xa0",
	"xz": "\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4F\x02\x00!\x01\x16\x00\x00\x00t/\xe5\xa3\x01\x00\x11x one\x0aoth" +
		"er\x0ax two\x0a\x00\x00\x00W\xd9s\x0c\xe2\x1b\x9f\xd9\x00\x01*\x12K\x08T\xbc\x1f\xb6\xf3}\x01\x00\x00\x00" +
		"\x00\x04YZ",
	"zstd": "(\xb5/\xfd\x04X\x91\x00\x00x one\x0aother\x0ax two\x0a\xa1\xb3\x9f\xba",
	"lz4": "\x04\x22M\x18d@\xa7\x12\x00\x00\x80x one\x0aother\x0ax two\x0a\x00\x00\x00\x00\x22\xe3\xee" +
		")",
}

func TestCompressedInputGivesItsLines(t *testing.T) {
	for name, packed := range packedLogs {
		if got, err := readLines(packed + packed); got != plainLog+plainLog || err != nil {
			t.Errorf("two of %s give %q, %v", name, got, err)
		}
	}
	writeFiles(t, packedLogs["xz"], packedLogs["zstd"])
	start(t, strings.NewReader(packedLogs["bzip2"]), "-match", "two", "1", "-", "2").want(t, "x two\nx two\nx two\n", "9 lines")
}

func TestCutOffInputIsNeverTakenForWhole(t *testing.T) {
	for name, packed := range packedLogs {
		for n := 10; n < len(packed); n++ { // from the longest signature on
			got, err := readLines(packed[:n])
			if err == nil || !strings.Contains(err.Error(), name) || !strings.HasPrefix(plainLog, strings.TrimSuffix(got, "\n")) {
				t.Errorf("%d of %d bytes of %s give %q, %v", n, len(packed), name, got, err)
			}
		}
	}
}

func TestZerosAfterGzipArePadding(t *testing.T) {
	for _, zeros := range []int{1, 9, 10, 100_000} {
		padded := packedLogs["gzip"] + strings.Repeat("\x00", zeros)
		if got, err := readLines(padded); got != plainLog || err != nil {
			t.Errorf("with %d zeros: %q, %v", zeros, got, err)
		}
		if got, err := readLines(padded + "and some rubbish"); got != plainLog || err == nil {
			t.Errorf("with %d zeros and rubbish: %q, %v", zeros, got, err)
		}
	}
}

func TestSkippableFramesArePassedOver(t *testing.T) {
	for _, name := range []string{"zstd", "lz4"} {
		for first := byte(0x50); first <= 0x5f; first++ {
			frame := string(first) + "*M\x18\x03\x00\x00\x00abc"
			got, err := readLines(frame + frame + packedLogs[name] + frame + packedLogs[name])
			if got != plainLog+plainLog || err != nil {
				t.Errorf("%s after %q gives %q, %v", name, frame, got, err)
			}
			if _, err := readLines(frame[:10]); err == nil {
				t.Errorf("%q is taken for whole", frame[:10])
			}
		}
	}
}

func TestOtherPackingIsRefused(t *testing.T) {
	want := map[string]string{
		"PK\x03\x04\x14\x00":                   "is zip",
		"7z\xbc\xaf\x27\x1c\x00\x04":           "is 7z",
		"LZIP\x01\x0c\x00":                     "is lzip",
		clitest.Gzipped(t, packedLogs["xz"]):   "is xz inside gzip",
		"\x5d\x00\x00\x80\x00\xff\xff\xff\xff": "is binary", // lzma
		"\x1f\x9d\x90x":                        "is binary", // compress
		"\x89LZO\x00\r\n\x1a\n":                "is binary",
		"\xff\x06\x00\x00sNaPpY":               "is binary",
	}
	for level := range zlib.BestCompression + 1 {
		var packed strings.Builder
		w, err := zlib.NewWriterLevel(&packed, level)
		clitest.Check(t, err)
		clitest.Send(t, w, plainLog)
		clitest.Check(t, w.Close())
		want[packed.String()] = "is zlib"
	}
	for data, name := range want {
		if got, err := readLines(data); got != "" || err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%q gives %q, %v; want an error with %q", data, got, err, name)
		}
	}
}

func TestTextThatStartsLikeASignatureIsText(t *testing.T) {
	lines := []string{"BZh9 is a level", "BZh", "PK", "LZIP 1.23", "Rar!", "x", "(", "P*M", "]", "MZ", "x^2", "%PDF-1.4", "{}"}
	for _, line := range lines {
		text := line + "\n"
		if got, err := readLines(text); got != text || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
