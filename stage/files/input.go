package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

// An input is the text of one file.
type input struct {
	name    string
	text    io.Reader // nil before the first Read
	isPlain bool      // it is a regular file, whose bytes are its text

	mu     sync.Mutex // a Read may be left behind, in the middle of opening a named pipe
	file   *os.File
	closed bool
}

func newInput(name string) *input { return &input{name: name} }

// headSize is enough to tell what a file holds.
const headSize = 18

// reader returns the file itself if that is plain text on a disk, which is then read straight into the device's memory.
func (in *input) reader() io.Reader {
	if info, err := inspect(in.name); err != nil || !info.Mode().IsRegular() || in.open() != nil {
		return in
	}
	head := make([]byte, headSize)
	position, _ := in.file.Seek(0, io.SeekCurrent) // standard input may have been read from
	n, _ := in.file.ReadAt(head, position)         // an error comes again with the first Read
	if isGzip(head[:n]) || isZstd(head[:n]) || isUTF16(head[:n]) {
		return in
	}
	in.isPlain = true
	return in.file
}

func (in *input) open() (err error) {
	in.mu.Lock()
	file := in.file
	in.mu.Unlock()
	switch {
	case file != nil:
		return nil
	case in.name == standard:
		file = os.Stdin
	default:
		file, err = os.Open(in.name)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil && in.closed {
		return errors.Join(os.ErrClosed, in.release(file))
	}
	in.file = file
	return err
}

func (in *input) close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	return in.release(in.file)
}

func (in *input) release(file *os.File) error {
	if file == nil || in.name == standard {
		return nil
	}
	return file.Close()
}

func (in *input) Read(p []byte) (n int, err error) {
	if in.text == nil {
		err = in.open()
	}
	if in.text == nil && err == nil {
		in.text, err = decode(in.file)
	}
	if err == nil {
		n, err = in.text.Read(p)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the packed data is cut off: %w", err)
	}
	return n, err
}

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1F, 0x8B}) }
func isZstd(head []byte) bool {
	return !errors.Is(new(zstd.Header).Decode(head), zstd.ErrMagicMismatch) && len(head) >= 4
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xFF, 0xFE}) || bytes.HasPrefix(head, []byte{0xFE, 0xFF})
}

// decode returns the UTF-8 that r holds.
func decode(r io.Reader) (_ io.Reader, err error) {
	r, head := peek(r)
	switch {
	case isGzip(head):
		r, err = gzip.NewReader(r)
	case isZstd(head):
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which then has no goroutine to close
	}
	if err != nil {
		return nil, err
	}
	r, head = peek(r)
	if isUTF16(head) {
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(r), nil
	}
	return r, nil
}

// peek returns the first bytes of r, and a Reader that still has them. It does not wait for more than a short first line.
func peek(r io.Reader) (io.Reader, []byte) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	var head []byte
	var err error
	for err == nil && len(head) < 4 && !bytes.HasSuffix(head, []byte{'\n'}) {
		head, err = buffered.Peek(len(head) + 1)
	}
	if err != nil { // which Peek has taken
		return io.MultiReader(bytes.NewReader(head), failing{err}), head
	}
	return buffered, head
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }
