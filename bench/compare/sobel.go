package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/clflow/clflow/bench/internal/work"
)

// The clip repeats a few frames, so that ffmpeg's result for all of it is quick to know.
const (
	clipFrames     = 300
	distinctFrames = 10
)

type clip struct {
	path     string
	filtered uint32 // the checksum of ffmpeg's frames under the clip's own header
}

var (
	ffmpegQuiet = []string{"-nostdin", "-v", "error"}
	ffmpegY4M   = []string{"-f", "yuv4mpegpipe", "-"}
)

func (s *session) ffmpeg(ctx context.Context, stdout io.Writer, args ...string) error {
	return s.execute(ctx, stdout, "ffmpeg", slices.Concat(ffmpegQuiet, args, ffmpegY4M)...)
}

func (s *session) makeClip(ctx context.Context) error {
	if s.clip != nil {
		return nil
	}
	var plain, filtered bytes.Buffer
	source := []string{"-f", "lavfi", "-i", "testsrc2=size=1920x1080,format=yuv420p", "-frames:v", fmt.Sprint(distinctFrames)}
	if err := s.ffmpeg(ctx, &plain, source...); err != nil {
		return err
	}
	if err := s.ffmpeg(ctx, &filtered, append(source, "-vf", "sobel")...); err != nil {
		return err
	}
	header, _ := plain.ReadBytes('\n')
	_, filteredFrames, _ := bytes.Cut(filtered.Bytes(), []byte("\n"))

	f, err := os.Create(filepath.Join(s.scratch, "clip.y4m"))
	if err != nil {
		return err
	}
	_, err = f.Write(header)
	sum := crc32.ChecksumIEEE(header)
	for i := 0; i < clipFrames/distinctFrames && err == nil; i++ {
		_, err = f.Write(plain.Bytes())
		sum = crc32.Update(sum, crc32.IEEETable, filteredFrames)
	}
	// Unless it is on disk now, writing it back would disturb a measurement.
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	s.clip = &clip{f.Name(), sum}
	return nil
}

func sobelOfFFmpeg(ctx context.Context, s *session) (figures, error) {
	if err := s.makeClip(ctx); err != nil {
		return nil, err
	}
	return framesPerSecond(func() error { return s.ffmpeg(ctx, nil, "-i", s.clip.path, "-vf", "sobel") })
}

// sobelOfPipeline first checks the output, in a run that is not timed and that
// fills the driver's cache of compiled kernels.
func sobelOfPipeline(ctx context.Context, s *session) (figures, error) {
	if err := s.makeClip(ctx); err != nil {
		return nil, err
	}
	filter := func(stdout io.Writer) error {
		return s.execute(ctx, stdout, s.program("pipeline"), "-filter", "sobel", s.clip.path)
	}
	if !s.clipChecked {
		sum := crc32.NewIEEE()
		if err := filter(sum); err != nil {
			return nil, err
		}
		if sum.Sum32() != s.clip.filtered {
			return nil, fmt.Errorf("%w: the frames differ from ffmpeg's", work.ErrWrong)
		}
		s.clipChecked = true
	}
	return framesPerSecond(func() error { return filter(nil) })
}

func framesPerSecond(filter func() error) (figures, error) {
	elapsed, err := work.Timed(filter)()
	return figures{"fps": clipFrames / elapsed.Seconds()}, err
}
