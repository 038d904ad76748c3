package clc

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Folder is a place where #include looks.
type Folder struct {
	// Files is asked for cleaned paths, which may be absolute or begin with "..".
	Files fs.FS
	Root  string
}

// header is a file of the program, the main one included.
type header struct {
	name   string
	folder int // where it was found, or -1
	lines  []Line
	guard  string // the macro that makes a second inclusion empty, if there is one
	once   bool   // the guard stands for #pragma once, and is not in the lines
}

// headers finds files, and reads each once.
type headers struct {
	folders []Folder
	byPlace map[place]*header     // nil where there is no file
	byText  map[[2]string]*header // by name and contents, as two folders may lead to one file
}

type place struct {
	folder int
	name   string
}

// find returns the file that from means by name, or nil.
func (hs *headers) find(name string, from *header) (*header, error) {
	var places []place
	add := func(folder int, dir string) {
		if path.IsAbs(name) {
			dir = ""
		}
		places = append(places, place{folder, path.Join(dir, name)})
	}
	if from.folder >= 0 {
		add(from.folder, path.Dir(from.name))
	}
	for i, folder := range hs.folders {
		add(i, folder.Root)
	}
	for _, at := range places {
		h, known := hs.byPlace[at]
		if !known {
			var err error
			h, err = hs.read(at)
			if err != nil {
				return nil, err
			}
			hs.byPlace[at] = h
		}
		if h != nil {
			return h, nil
		}
	}
	return nil, nil
}

func (hs *headers) read(at place) (*header, error) {
	files := hs.folders[at.folder].Files
	switch info, err := fs.Stat(files, at.name); {
	case err == nil && info.Mode().IsRegular():
	case err == nil, !fs.ValidPath(at.name), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	default:
		return nil, err
	}
	data, err := fs.ReadFile(files, at.name)
	if err != nil {
		return nil, err
	}
	key := [2]string{at.name, string(data)}
	if h := hs.byText[key]; h != nil {
		return h, nil
	}
	lines, openComment := Lex(key[1])
	switch {
	case slices.Contains(data, 0):
		return nil, fmt.Errorf("%s holds a NUL byte; save UTF-16 text as UTF-8", at.name)
	case openComment >= 0:
		return nil, fmt.Errorf("%s ends inside a comment", at.name)
	}
	h := &header{name: at.name, folder: at.folder, lines: lines, guard: guardOf(lines)}
	h.once = slices.ContainsFunc(lines, isPragmaOnce)
	if h.once {
		h.guard = fmt.Sprint("CLFLOW_ONCE_", len(hs.byText))
	}
	hs.byText[key] = h
	return h, nil
}

func isPragmaOnce(l Line) bool { return slices.Equal(l.Tokens, []string{"#", "pragma", "once"}) }

// guardOf returns G if the whole file is within #ifndef G, #define G and #endif.
func guardOf(lines []Line) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return len(l.Tokens) == 0 })
	if len(lines) < 3 {
		return ""
	}
	name, operands := lines[1].Directive()
	if name != "define" || len(operands) == 0 {
		return ""
	}
	guard := operands[0]
	tests := []string{"# ifndef " + guard, "# if ! defined " + guard, "# if ! defined ( " + guard + " )"}
	if !slices.Contains(tests, strings.Join(lines[0].Tokens, " ")) {
		return ""
	}
	depth := 0
	for i, l := range lines {
		name, _ := l.Directive()
		closes, opens := Branching(name)
		if closes {
			depth--
			if depth == 0 && (opens || i < len(lines)-1) {
				return ""
			}
		}
		if opens {
			depth++
		}
	}
	return guard
}

// Branching reports whether a directive ends a conditional branch, and whether it begins one.
func Branching(directive string) (closes, opens bool) {
	switch directive {
	case "if", "ifdef", "ifndef":
		return false, true
	case "elif", "elifdef", "elifndef", "else":
		return true, true
	}
	return directive == "endif", false
}
