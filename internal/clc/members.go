package clc

import (
	"slices"
	"strconv"
	"strings"
)

// Member is a part of a type, as far as the text shows it. The compiler is then asked where it lies.
type Member struct {
	Name    string // "" for the type itself
	Bounds  int    // if it is an array, its dimensions
	Members []Member
	Shared  bool // its bytes may hold another type too, as in a union
	partial bool // some of its members have been left out
}

// definitions is what the text says of the types that it declares. Where branches differ, it has them all.
type definitions struct {
	bodies  map[string][]string // of structs, by "struct tag"; one with no tag is given a number
	aliases map[string]alias
}

// alias is a typedef.
type alias struct {
	of     string
	bounds int
}

// Resolve follows typedefs to the type that they rename, as far as it can.
func (d definitions) Resolve(name string) string {
	name, _ = d.resolve(name)
	return name
}

func (d definitions) resolve(name string) (_ string, bounds int) {
	name, bounds = cutBounds(name)
	for range len(d.aliases) { // as branches may make a cycle
		a, ok := d.aliases[name]
		if !ok {
			break
		}
		name, bounds = a.of, bounds+a.bounds
	}
	return name, bounds
}

// Incomplete reports whether the named type is a struct or a union that has no body.
func (d definitions) Incomplete(name string) bool {
	name = d.Resolve(name)
	_, hasBody := d.bodies[name]
	return (strings.HasPrefix(name, "struct ") || strings.HasPrefix(name, "union ")) && !hasBody
}

// Describe returns the named type with its members.
func (d definitions) Describe(name string) Member {
	const mostMembers = 1000 // the others go unchecked
	budget := mostMembers
	return d.describe(Member{}, name, &budget)
}

func (d definitions) describe(m Member, typeName string, budget *int) Member {
	typeName, bounds := d.resolve(typeName)
	m.Bounds += bounds
	m.Shared = m.Shared || strings.HasPrefix(typeName, "union ")
	for declaration := range splitAt(d.bodies[typeName], ";") {
		*budget--
		if *budget < 0 {
			break
		}
		of, declared := parseDeclaration(declaration)
		if declared == nil && strings.Contains(of, " #") { // its members are the struct's own
			m.Members = append(m.Members, d.describe(Member{Shared: m.Shared}, of, budget).Members...)
		}
		for _, member := range declared {
			member.Shared = member.Shared || m.Shared
			m.Members = append(m.Members, d.describe(member.Member, member.typeName(of), budget))
		}
	}
	return m
}

// declared is one name in a declaration.
type declared struct {
	Member
	isPointer bool
}

func (d declared) typeName(base string) string {
	if d.isPointer {
		return "*"
	}
	return base
}

// parseDeclaration reads one whose bodies have been replaced by their names. The type is the last word of it.
func parseDeclaration(tokens []string) (typeName string, names []declared) {
	for part := range splitAt(tokens, ",") {
		words := slices.DeleteFunc(withoutDecoration(part), func(word string) bool { return !IsWordByte(word[0]) || isQualifier(word) })
		last := len(words) - 1
		if typeName == "" && last >= 0 {
			typeName = words[max(last-1, 0)]
			if last == 0 {
				continue
			}
		}
		if last >= 0 {
			name := declared{Member{Name: words[last]}, slices.Contains(withoutDecoration(part), "*")}
			for i, token := range part {
				if token == "[" && i > 0 && (part[i-1] == "]" || part[i-1] == name.Name) {
					name.Bounds++
				}
			}
			names = append(names, name)
		}
	}
	return typeName, names
}

func isQualifier(word string) bool { return word == "const" || word == "volatile" || word == "typedef" }

// splitAt yields the parts between the separators that are in no parentheses.
func splitAt(tokens []string, separator string) func(func([]string) bool) {
	return func(yield func([]string) bool) {
		start := 0
		for i := 0; i < len(tokens); i++ {
			if _, n := SplitArguments(tokens[i:]); n > 0 {
				i += n - 1
			} else if tokens[i] == separator {
				if !yield(tokens[start:i]) {
					return
				}
				start = i + 1
			}
		}
		if start < len(tokens) {
			yield(tokens[start:])
		}
	}
}

// note records the bodies and typedefs in a declaration at program scope.
func (d definitions) note(tokens []string) {
	tokens, _ = d.nameBodies(tokens)
	if !slices.Contains(tokens, "typedef") {
		return
	}
	of, names := parseDeclaration(tokens)
	for _, name := range names {
		// Where branches give one name to two structs, it has the members of both.
		if earlier := d.aliases[name.Name].of; earlier != of && strings.Contains(of, " #") {
			d.bodies[of] = slices.Concat(d.bodies[earlier], d.bodies[of])
		}
		d.aliases[name.Name] = alias{name.typeName(of), name.Bounds}
	}
}

// nameBodies makes one word of each struct, union or enum, and records its body. It stops after a closing brace.
func (d definitions) nameBodies(tokens []string) (words, rest []string) {
	for len(tokens) > 0 && tokens[0] != "}" {
		word := tokens[0]
		tokens = tokens[1:]
		if word == "struct" || word == "union" || word == "enum" {
			for len(tokens) > 0 && slices.Contains(decorations, tokens[0]) {
				_, n := SplitArguments(tokens[1:])
				tokens = tokens[1+n:]
			}
			if len(tokens) > 0 && tokens[0] != "{" {
				word, tokens = word+" "+tokens[0], tokens[1:]
			} else {
				word += " #" + strconv.Itoa(len(d.bodies))
			}
			if len(tokens) > 0 && tokens[0] == "{" {
				earlier := d.bodies[word]
				d.bodies[word] = nil // so that one within it gets another number
				var body []string
				body, tokens = d.nameBodies(tokens[1:])
				if !strings.HasPrefix(word, "enum") {
					d.bodies[word] = append(earlier, body...)
				}
			}
		}
		words = append(words, word)
	}
	return words, tokens[min(1, len(tokens)):]
}
