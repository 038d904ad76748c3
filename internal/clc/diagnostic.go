package clc

import (
	"regexp"
	"strconv"
	"strings"
)

// Position is a place in a file, as a compiler names it. Lines and columns count from 1.
type Position struct {
	File         string
	Line, Column int
}

// Diagnostic is a message of the compiler's that has a position.
type Diagnostic struct {
	Position
	Severity string // "error", "warning" or "note"
	Message  string
}

const (
	positionPattern = `(?P<file>.*?):(?P<line>\d+):(?P<column>\d+)`
	severityPattern = `(?:fatal )?(?P<severity>error|warning|note): `
)

// Clang puts the position first. PoCL puts the severity first, and adds where a macro was spelled.
var diagnosticForms = []*regexp.Regexp{
	regexp.MustCompile(`^` + severityPattern + positionPattern + `(?: <Spelling=.*?:\d+:\d+>)?: (?P<message>.*)`),
	regexp.MustCompile(`^` + positionPattern + `: ` + severityPattern + `(?P<message>.*)`),
}

// Diagnostics returns those of a build log, in order.
func Diagnostics(log string) []Diagnostic {
	var found []Diagnostic
	for line := range strings.Lines(log) {
		if d, ok := parseDiagnostic(strings.TrimSpace(line)); ok {
			found = append(found, d)
		}
	}
	return found
}

func parseDiagnostic(line string) (Diagnostic, bool) {
	for _, form := range diagnosticForms {
		match := form.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		part := func(name string) string { return match[form.SubexpIndex(name)] }
		d := Diagnostic{Severity: part("severity"), Message: part("message")}
		d.File = part("file")
		d.Line, _ = strconv.Atoi(part("line"))
		d.Column, _ = strconv.Atoi(part("column"))
		return d, true
	}
	return Diagnostic{}, false
}

// The words of PoCL, Rusticl and Intel's CPU runtime.
var undefinedFunction = regexp.MustCompile(
	`Cannot find symbol (\S+) in kernel library|Unresolved external reference to "(.+?)"|Symbols not found: \[ ([^\s,]+)`)

// FirstError returns the first error of a build log. If none has a position, as a linker's have
// not, Line is 0 and Message is the line of the log that says most.
func FirstError(log string) Diagnostic {
	for _, d := range Diagnostics(log) {
		if d.Severity == "error" {
			return d
		}
	}
	if match := undefinedFunction.FindStringSubmatch(log); match != nil {
		return Diagnostic{Severity: "error", Message: strings.Join(match[1:], "") + " is declared but never defined"}
	}
	summary := "the compiler gave no reason"
	for line := range strings.Lines(log) {
		line = strings.TrimSpace(line)
		if line != "" {
			summary = line
		}
		if strings.Contains(strings.ToLower(line), "error") { // drivers put their own chatter first
			break
		}
	}
	return Diagnostic{Severity: "error", Message: summary}
}

var warning = regexp.MustCompile(`(?i)\bwarning\b[ #\w-]*:`)

// HasWarnings reports whether a log holds more than a driver's account of its progress.
func HasWarnings(log string) bool { return warning.MatchString(log) }
