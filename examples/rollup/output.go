package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

// An output is where the rows go.
type output struct {
	name     string
	format   format
	broker   *broker   // if the name is a URL
	terminal io.Writer // stands for standard output if the progress line is there too
}

func (out output) write(rows *stage.Stream[row]) {
	if out.broker != nil {
		out.broker.write(rows)
		return
	}
	if out.name == standard && out.terminal != nil {
		stage.ToWriter(out.text(rows), out.terminal)
		return
	}
	files.Write(out.text(rows), out.name)
}

func (out output) text(rows *stage.Stream[row]) *stage.Stream[byte] {
	switch {
	case out.format == jsonFormat:
		return records.FormatJSON(rows)
	case out.extension() == ".tsv":
		return records.FormatCSV(rows, records.Separator('\t'))
	}
	return records.FormatCSV(rows)
}

// settle checks the flags and fills in what they leave open.
func (out *output) settle() (err error) {
	out.broker, err = parseBroker(out.name)
	switch {
	case err != nil:
		return fmt.Errorf("-o: %w", err)
	case out.broker != nil && out.format == csvFormat:
		return errors.New("-to csv is for files: a broker gets each row as JSON")
	case out.broker != nil:
		return nil
	}
	if out.extension() == ".gz" || out.extension() == ".zst" {
		return fmt.Errorf("-o %s: the rows are not packed; pipe them to gzip or zstd", out.name)
	}
	out.format = cmp.Or(out.format, formatOfName(out.name), csvFormat)
	return nil
}

func (out output) extension() string { return strings.ToLower(filepath.Ext(out.name)) }
