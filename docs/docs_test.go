// Package docs checks the manual against the code.
package docs

import (
	"go/build"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("..")

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	names, err := fs.Glob(repository, "docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d pages, with error %v", len(names), err)
	}
	forContributors, _ := fs.Glob(repository, "docs/contributing/*.md") // the pattern is sound
	return slices.Concat(names, forContributors, []string{"README.md"})
}

// squeeze makes text comparable whatever its indentation and alignment.
func squeeze(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

// compiledSources returns the files that `go test ./...` compiles on Linux.
func compiledSources(t *testing.T) (sources []string) {
	t.Helper()
	linux := build.Default
	linux.GOOS = "linux"
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		compiled, err := linux.MatchFile(path.Join("..", path.Dir(name)), entry.Name())
		if compiled {
			sources = append(sources, squeeze(read(t, name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\r?\n(.*?)^ *```")

func TestEveryGoBlockIsAnExcerptOfCompiledCode(t *testing.T) {
	sources, blocks := compiledSources(t), 0
	for _, page := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(read(t, page), -1) {
			switch language, code := block[1], squeeze(block[2]); language {
			case "go", "c": // a kernel is quoted from the Go file that builds it
				if blocks++; !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, code) }) {
					t.Errorf("%s: no compiled file has these lines:\n%s", page, block[2])
				}
			case "":
				t.Errorf("%s: this block does not name its language:\n%s", page, block[2])
			}
		}
	}
	if blocks == 0 {
		t.Error("found no Go block")
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	code        = regexp.MustCompile("`[^`\n]*`")
	punctuation = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		prose := code.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(h []string) bool {
				return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range pages(t) {
		if page != "README.md" && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
