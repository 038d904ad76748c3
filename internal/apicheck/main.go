// Apicheck compares the exported API with its record.
//
//	apicheck check|update RECORD PACKAGE...
package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 || os.Args[1] != "check" && os.Args[1] != "update" {
		log.Fatal("usage: apicheck check|update RECORD PACKAGE...")
	}
	if err := run(os.Args[1] == "update", os.Args[2], os.Args[3:]); err != nil {
		log.Fatal("apicheck: ", err)
	}
}

func run(update bool, record string, packages []string) error {
	recorded, err := os.ReadFile(record)
	if err != nil {
		return err
	}
	var current []string
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", exportData)
	for _, path := range packages {
		pkg, err := compiled.Import(path)
		if err != nil {
			return err
		}
		current = append(current, features(pkg)...)
	}
	slices.Sort(current)

	if update {
		return os.WriteFile(record, []byte(strings.Join(current, "\n")+"\n"), 0o666)
	}
	released := strings.FieldsFunc(string(recorded), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := missing(released, current); gone != "" {
		return fmt.Errorf("programs may depend on these; "+
			"if they must go, give the upgrade step in CHANGELOG.md, and run scripts/api update:\n%s", gone)
	}
	if added := missing(current, released); added != "" {
		return fmt.Errorf("these are new; if users need them for good, run scripts/api update:\n%s", added)
	}
	return nil
}

// missing lists the lines of want that have lacks.
func missing(want, have []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(have, line) }), "\n")
}

func exportData(path string) (io.ReadCloser, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
	list.Stderr = os.Stderr
	file, err := list.Output()
	if err != nil {
		return nil, err
	}
	return os.Open(string(bytes.TrimSpace(file)))
}
