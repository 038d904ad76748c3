package typed

import (
	"fmt"
	"slices"
)

// C lets a goto or a case pass a declaration, and the variable then holds anything.

// jumpTarget has the variables that are in scope at a label, and at each goto that comes before that.
type jumpTarget struct {
	reached bool
	atLabel []*symbol
	atGotos [][]*symbol
}

func (p *parser) target(name string) *jumpTarget {
	if p.targets == nil {
		p.targets = map[string]*jumpTarget{}
	}
	if p.targets[name] == nil {
		p.targets[name] = &jumpTarget{}
	}
	return p.targets[name]
}

// variablesInScope returns those that the code has declared.
func (p *parser) variablesInScope() (all []*symbol) {
	for _, names := range p.scopes[1:] {
		for _, s := range names {
			if s.id.token != nil {
				all = append(all, s)
			}
		}
	}
	return all
}

// arriveFrom notes a jump to here from a place that has only the given variables.
func (p *parser) arriveFrom(declared []*symbol) {
	for _, s := range p.variablesInScope() {
		s.skipped = s.skipped || !slices.Contains(declared, s)
	}
}

func (p *parser) label(name token) {
	t := p.target(name.text)
	t.reached, t.atLabel = true, p.variablesInScope()
	for _, declared := range t.atGotos {
		p.arriveFrom(declared)
	}
}

func (p *parser) goTo(name token) {
	t, declared := p.target(name.text), p.variablesInScope()
	if !t.reached {
		t.atGotos = append(t.atGotos, declared)
	}
	if slices.ContainsFunc(t.atLabel, func(s *symbol) bool { return !slices.Contains(declared, s) }) {
		p.fail(name, fmt.Sprintf("the jump to '%s' passes the declaration of a variable", name.text),
			"declare it outside the label's block")
	}
}
