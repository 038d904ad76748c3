package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// jpegName leaves out hidden files, such as the "._" ones that macOS puts beside photos.
var jpegName = regexp.MustCompile(`(?is)^[^.].*\.(jpe?g|jpe|jfif)$`)

// A thumbnail starts with a comment, after the start of the image, by which a later run knows that it may replace it.
const (
	startOfImage = "\xff\xd8"
	mark         = startOfImage + "\xff\xfe\x00\x12" + "clflow thumbnail"
)

// listPhotos passes over folders, pipes and devices. What it cannot look at stays in, to be reported.
func listPhotos(folder string) ([]os.DirEntry, error) {
	files, err := os.ReadDir(folder)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool {
		info, err := os.Stat(filepath.Join(folder, f.Name()))
		return !jpegName.MatchString(f.Name()) || err == nil && !info.Mode().IsRegular()
	})
	if err == nil && len(files) == 0 {
		return nil, fmt.Errorf("%s has no JPEG files", folder)
	}
	return files, err
}

// writeThumbnail replaces nothing but an earlier thumbnail.
func writeThumbnail(path string, img image.Image) error {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) && !isThumbnail(path) {
		return fmt.Errorf("%s is in the way, and is no thumbnail; move it, or give another -o", path)
	}
	var encoded bytes.Buffer
	err = jpeg.Encode(&encoded, img, &jpeg.Options{Quality: 85})
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(mark), encoded.Bytes()[len(startOfImage):]...), 0o666)
}

func isThumbnail(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(mark))
	_, err = io.ReadFull(f, start)
	return err == nil && string(start) == mark
}
