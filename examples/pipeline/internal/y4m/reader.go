// Package y4m reads YUV4MPEG2 video: a header line, then for each frame a FRAME line and raw samples.
//
// It keeps the lines as they were, so writing a stream takes nothing but writing them back.
package y4m

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The limits keep a damaged header from asking for any amount of memory.
const (
	MaxSide = 16384 // width or height, in samples
	MaxLine = 4096  // a stream or frame header, in bytes, with its newline
)

// The causes that a caller can give advice on, for [errors.Is].
var (
	ErrNotY4M = errors.New("not a Y4M video")
	ErrCutOff = errors.New("cut off")
)

var errNoKeyword = errors.New("no FRAME line where it should start")

// A FrameError names the frame that could not be read. All those before it were whole.
type FrameError struct {
	Frame int // counted from 1
	Err   error
}

func (e *FrameError) Error() string { return fmt.Sprintf("frame %d: %v", e.Frame, e.Err) }
func (e *FrameError) Unwrap() error { return e.Err }

// A Reader reads the frames of one stream. It is for one goroutine at a time.
type Reader struct {
	Header Header
	in     *bufio.Reader
	frames int
}

// NewReader reads and checks the stream header, blocking while r does.
func NewReader(r io.Reader) (*Reader, error) {
	// A read that is larger than the buffer goes past it, so frames are not copied on the way.
	in := bufio.NewReaderSize(r, MaxLine)
	line, err := readLine(in, "YUV4MPEG2")
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("empty, so %w", ErrNotY4M)
	case errors.Is(err, errNoKeyword):
		return nil, ErrNotY4M
	case err != nil:
		return nil, err
	}
	header, err := parseHeader(line)
	if err != nil {
		return nil, err
	}
	return &Reader{Header: header, in: in}, nil
}

// BufferSize returns the room that ReadFrame needs. That is Header.FrameSize, unless the stream is
// seen to end sooner: a few bytes that promise frames of a gigabyte are not worth the memory. It
// blocks until a frame has begun to arrive.
func (r *Reader) BufferSize() int {
	near := min(r.Header.FrameSize(), MaxLine)
	if _, err := r.in.Peek(near); errors.Is(err, io.EOF) {
		return near
	}
	return r.Header.FrameSize()
}

// ReadFrame reads the next frame into samples, whose length must be BufferSize, and returns
// its FRAME line. The error is [io.EOF] after the last frame, and otherwise a [*FrameError].
func (r *Reader) ReadFrame(samples []byte) (line string, err error) {
	line, err = readLine(r.in, "FRAME")
	if errors.Is(err, io.EOF) {
		return "", io.EOF
	}
	if err == nil {
		err = r.readSamples(samples)
	}
	if err != nil {
		return "", &FrameError{Frame: r.frames + 1, Err: r.explain(err)}
	}
	r.frames++
	return line, nil
}

func (r *Reader) readSamples(samples []byte) error {
	n, err := io.ReadFull(r.in, samples)
	switch {
	case n == r.Header.FrameSize():
		return nil
	case err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w after %d of %d bytes", ErrCutOff, n, r.Header.FrameSize())
	}
	return err
}

// explain adds the likely cause where ffmpeg is known to write frames of the wrong size: it halves
// a row's bytes, not its samples, and so loses the last byte of each chroma row.
func (r *Reader) explain(err error) error {
	h := r.Header
	suspect := h.Bits > 8 && h.Width%2 == 1 && len(h.Planes) > 1 && h.Planes[1].Width < h.Width
	if suspect && r.frames <= 1 && (errors.Is(err, ErrCutOff) || errors.Is(err, errNoKeyword)) {
		hint := fmt.Sprintf("some versions of ffmpeg write %s wrongly at odd widths: crop it, or use 444p%d", h.Chroma, h.Bits)
		return fmt.Errorf("%w (%s)", err, hint)
	}
	return err
}

// readLine reads a line whose first word is keyword. It returns io.EOF only if nothing was left.
func readLine(in *bufio.Reader, keyword string) (string, error) {
	// Judge the first bytes first: other data may be long in bringing a newline.
	peeked, err := in.Peek(len(keyword) + 1)
	if len(peeked) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if start := string(peeked); start != keyword+"\n" && !strings.HasPrefix(keyword+" ", start) {
		return "", errNoKeyword
	}

	line, err := in.ReadSlice('\n')
	switch {
	case errors.Is(err, io.EOF):
		return "", fmt.Errorf("%w in the header", ErrCutOff)
	case errors.Is(err, bufio.ErrBufferFull):
		return "", fmt.Errorf("the header is longer than %d bytes", MaxLine)
	}
	return string(line), err
}
