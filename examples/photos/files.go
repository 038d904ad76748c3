package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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
	if err != nil {
		return nil, err
	}
	var photos []os.DirEntry
	for _, f := range files {
		info, err := os.Stat(filepath.Join(folder, f.Name()))
		isSpecial := err == nil && !info.Mode().IsRegular()
		if jpegName.MatchString(f.Name()) && !isSpecial {
			photos = append(photos, f)
		}
	}
	if len(photos) == 0 {
		return nil, fmt.Errorf("%s has no JPEG files", folder)
	}
	return photos, nil
}

// writeThumbnail marks the JPEG data and writes it. It replaces nothing but an earlier thumbnail.
func writeThumbnail(path string, data []byte) error {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) && !isThumbnail(path) {
		return fmt.Errorf("%s is in the way, and is no thumbnail; move it, or give another -o", path)
	}
	marked := append([]byte(mark), data[len(startOfImage):]...)
	return os.WriteFile(path, marked, 0o666)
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
