package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// A format is a flag.Value. It is empty until it is known.
type format string

const (
	csvFormat  format = "CSV"
	jsonFormat format = "JSON"
)

var formats = map[string]format{
	"csv":    csvFormat,
	"tsv":    csvFormat,
	"json":   jsonFormat,
	"jsonl":  jsonFormat,
	"ndjson": jsonFormat,
}

func (f *format) String() string { return string(*f) }

func (f *format) Set(name string) error {
	*f = formats[strings.ToLower(name)]
	if *f == "" {
		return errors.New("want csv or json")
	}
	return nil
}

var extension = regexp.MustCompile(`\.([a-z]+)`)

// formatOfName sees past what packing and rotation add, as in access.csv.2.gz and access.jsonl-20260301.
func formatOfName(name string) (f format) {
	base := strings.ToLower(filepath.Base(name))
	for _, match := range extension.FindAllStringSubmatch(base, -1) {
		if named, ok := formats[match[1]]; ok {
			f = named
		}
	}
	return f
}

// formatOfNames returns the one format that the names show, or CSV if they show none.
func formatOfNames(names ...string) (format, error) {
	found, shownBy := csvFormat, ""
	for _, name := range names {
		f := formatOfName(name)
		if f == "" {
			continue
		}
		if shownBy != "" && f != found {
			return "", fmt.Errorf("%s is %s and %s is %s, by name; if they have one format, give -from", shownBy, found, name, f)
		}
		found, shownBy = f, name
	}
	return found, nil
}
