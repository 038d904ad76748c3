package clc

import (
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const includedFrom = "In file included from "

var inclusion = regexp.MustCompile(`^` + includedFrom + `(.*):(\d+):`)

// Relocate rewrites the log of compiling u.Text, so that every compiler's positions are in the files
// that the text came from, and "In file included from" comes before the first that is not in the source.
func (u Unit) Relocate(log string) string {
	var out strings.Builder
	announced := false
	for line := range strings.Lines(log) {
		d, isDiagnostic := parseDiagnostic(strings.TrimSpace(line))
		if match := inclusion.FindStringSubmatch(line); match != nil {
			d.File, announced = match[1], true
			d.Line, _ = strconv.Atoi(match[2])
		}
		at := u.locate(d.Position)
		if isDiagnostic && at.File != MainFile && at.Line > 0 && !announced {
			out.WriteString(includedFrom + MainFile + ":\n")
			announced = true
		}
		out.WriteString(strings.Replace(line, fmt.Sprintf("%s:%d:", d.File, d.Line), fmt.Sprintf("%s:%d:", at.File, at.Line), 1))
	}
	return out.String()
}

// A compiler names a header on disk by a path, and its own buffers like <built-in> or opencl-c.h.
var notTheUnit = regexp.MustCompile(`[/\\]|^<(built-in|command line|scratch space|unknown)>$|\.h$`)

// locate follows the #line directives for a compiler that has not, which shows in the file's name: it is none of theirs.
func (u Unit) locate(at Position) Position {
	if at.Line == 0 || notTheUnit.MatchString(at.File) || slices.ContainsFunc(u.marks, func(m mark) bool { return m.File == at.File }) {
		return at
	}
	i := sort.Search(len(u.marks), func(i int) bool { return u.marks[i].physical > at.Line })
	if i == 0 {
		return at
	}
	m := u.marks[i-1]
	return Position{m.File, m.Line + at.Line - m.physical, at.Column}
}

// Summary returns the first error of a log, as "line:column: message". The file's name goes before
// that if it is a header, and not the program's source under whatever name the driver has for it.
func Summary(log string) string {
	d := FirstError(log)
	if d.Line == 0 {
		return d.Message
	}
	summary := fmt.Sprintf("%d:%d: %s", d.Line, d.Column, d.Message)
	before, _, _ := strings.Cut(log, fmt.Sprintf("%s:%d:%d", d.File, d.Line, d.Column))
	if d.File != MainFile && strings.Contains(before, includedFrom) {
		return d.File + ":" + summary
	}
	return summary
}
