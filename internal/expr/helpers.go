package expr

import (
	"slices"
	"strings"
)

// passages scans the code and its helpers. The functions that it does not need are marked unused: they may
// be meant for a piece with other types, as GroupBy's key shares its Helpers with the value.
func (c *code) passages() (own passage, helpers []passage, err error) {
	var macros []string
	all := make([]passage, len(c.helpers)+1)
	for i, text := range append(slices.Clip(c.helpers), c.text) {
		all[i] = passage{code: c, text: strings.TrimPrefix(text, "\ufeff"), helper: i < len(c.helpers)}
		if err := all[i].scan(); err != nil {
			return passage{}, nil, err
		}
		macros = append(macros, all[i].tokens.macros()...)
	}
	own, helpers = all[len(c.helpers)], all[:len(c.helpers)]

	unused := map[string][]tokens{}
	for _, p := range helpers {
		p.tokens.markFunctions(unused, macros)
	}
	for _, p := range all {
		p.tokens.needFunctions(unused)
	}
	return own, helpers, nil
}

// markFunctions marks the definitions and prototypes in a source file as unused, and adds them to the
// map by name. It leaves alone those that macros or conditions could make part of something else.
func (ts tokens) markFunctions(unused map[string][]tokens, macros []string) {
	declaresMore := func(t token) bool {
		return t.depth == 0 && t.is("=", ",", "{", "typedef") || slices.Contains(macros, t.text)
	}
	start := 0
	for i, t := range ts {
		switch {
		case i < start:
		case t.directive && i == start, !t.directive && t.depth == 0 && t.is(";"):
			start = i + 1
		case !t.directive && t.depth == 0 && t.is("(") && i > start && ts.isName(i-1) && !ts[i-1].is("__attribute__"):
			end := t.partner + 1
			if ts.at(end).is("{") {
				end = ts[end].partner
			} else if !ts.at(end).is(";") {
				continue
			}
			if function := ts[start : end+1]; !slices.ContainsFunc(ts[start:i], declaresMore) && !function.hasDirectives() {
				for j := range function {
					function[j].unused = true
				}
				unused[ts[i-1].text] = append(unused[ts[i-1].text], function)
			}
			start = end + 1
		}
	}
}

// hasDirectives does not count pragmas.
func (ts tokens) hasDirectives() bool {
	for i, t := range ts {
		if t.is("#") && !ts.at(i+1).is("pragma") {
			return true
		}
	}
	return false
}

// needFunctions takes back the functions that the tokens in use name, and those that they name in turn.
func (ts tokens) needFunctions(unused map[string][]tokens) {
	for i, t := range ts {
		if t.unused || !ts.isName(i) || ts.declaresField(i) {
			continue
		}
		functions := unused[t.text]
		delete(unused, t.text)
		for _, function := range functions {
			for j := range function {
				function[j].unused = false
			}
			function.needFunctions(unused)
		}
	}
}
