package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/record"
)

// function is a helper function. It is read when it is first called, since the others may be meant for a piece with other types.
type function struct {
	tokens []token // from its first one on
	name   token

	cName       string // once it has been read
	result      *cType
	params      []*cType
	isBeingRead bool
	hasEffects  bool
}

// translate reads the Helpers and the code, which is the last of the files.
func (p *parser) translate(files [][]token) (text string, usage []Usage) {
	p.hidden = []string{"global uint *" + FaultFlag}
	if p.piece.ReadsTexts { // as the first reading has found
		p.hidden = append(p.hidden, "__Texts "+Texts)
	}
	signature := slices.Clone(p.hidden)
	p.globals["string"] = &symbol{isType: true, value: value{typ: stringType, text: p.Spell(record.StringType)}}
	result := p.typeOf(p.piece.Result)
	params := p.defineParams()
	p.globals["T"] = &symbol{isType: true, value: value{typ: p.typeOf(p.piece.T), text: p.Spell(p.piece.T)}}
	p.roundsT = p.piece.Narrowed && slices.Contains(textsOf(slices.Concat(files...)), "T")
	last := len(files) - 1
	for _, p.tokens = range files[:last] {
		for p.next = 0; !p.at(""); {
			p.readTopLevel()
		}
	}

	p.frame = frame{tokens: files[last], scopes: []scope{p.globals, params, {}}, result: result, role: p.piece.Role}
	body := p.code()
	for _, param := range p.piece.Params {
		s := params[param.Name]
		spelled := param.Table
		switch {
		case param.Adapts && (s.usage.AsDouble || !s.usage.AsFloat && p.piece.Doubles):
			spelled, s.usage.AsDouble = "double", true
		case param.Adapts:
			spelled, s.usage.AsFloat = "float", true
		case spelled == "":
			spelled = p.Spell(param.Type)
		}
		signature, usage = append(signature, spelled+" "+s.value.text), append(usage, s.usage)
	}
	spelled := p.Spell(p.piece.Result)
	if p.role == Condition {
		spelled = "bool"
	}
	// The inner braces let the code declare an i of its own.
	fmt.Fprintf(&p.out, "static inline __attribute__((always_inline)) %s __code%d(%s) { {\n%s%s} }\n",
		spelled, p.piece.ID, strings.Join(signature, ", "), body, p.peek().mark())
	return p.out.String(), usage
}

// defineParams returns the scope of the operands and variables. The Tables and the LiteralsParam are also in that of the helpers.
func (p *parser) defineParams() scope {
	params := scope{}
	for i, param := range p.piece.Params {
		s := &symbol{id: declarationID{param: param.Name}, param: &p.piece.Params[i]}
		s.value = newValue(p.typeOf(param.Type), p.own(param.Name), token{})
		if param.Table != "" {
			s.value.typ = &cType{kind: structKind, name: "Table", fields: []field{{"len", longType}}}
			s.value.text = fmt.Sprintf("__table%d_%s", p.piece.ID, param.Name)
			p.globals[param.Name], p.hidden = s, append(p.hidden, param.Table+" "+s.value.text)
		}
		if param.Name == LiteralsParam {
			p.globals[param.Name] = s
			p.hidden = append(p.hidden, "uint "+s.value.text)
		}
		params[param.Name] = s
	}
	return params
}

// code reads the piece's own text: statements if it has a return, and else an expression.
func (p *parser) code() string {
	if slices.ContainsFunc(p.tokens, func(t token) bool { return t.text == "return" }) {
		text, _ := p.statementsUntil("")
		return text
	}
	for !p.at("") {
		if p.at("if", "for", "while", "do", "switch") || p.at(";") && p.ahead(1) != "" {
			p.failf(p.peek(), "statements need a return")
		}
		p.skip()
	}
	p.next = 0
	v := p.expression()
	if v.assigns {
		p.fail(v.start, "this assigns, and is used as the result", "compare with ==, or give only the value")
	}
	text := "return " + p.resultOf(v) + ";\n"
	p.accept(";")
	p.expect("")
	return text
}

// readTopLevel translates a declaration in the Helpers, but only notes a function.
func (p *parser) readTopLevel() {
	start := p.next
	for !p.at("", ";", "=", "typedef") && (p.ahead(1) != "(" || !isWord(p.peek().text) || slices.Contains(typeWords, p.peek().text)) {
		p.skip()
	}
	if !isWord(p.peek().text) || p.at("typedef") {
		p.next = start
		if !p.accept(";") {
			p.out.WriteString(p.declaration() + "\n")
		}
		return
	}
	name := p.take()
	p.skip()
	p.attributes()
	if p.accept(";") { // a prototype
		return
	}
	if !p.at("{") {
		p.expect("{")
	}
	p.skip()
	p.functions[name.text] = append(p.functions[name.text], &function{tokens: p.tokens[start:], name: name})
	if s := p.globals[name.text]; s != nil && s.param != nil {
		delete(p.globals, name.text)
	}
}

// read translates the function, and so puts it before its caller.
func (p *parser) read(f *function, number int) {
	defer func(caller frame) { p.frame = caller }(p.frame)
	p.frame = frame{tokens: f.tokens, scopes: []scope{p.globals, {}}}
	f.isBeingRead = true
	s := p.specifiers()
	d := p.declarator(s.typ, true)
	if d.typ.kind == pointerKind {
		p.fail(f.name, "a function cannot return a pointer, as its bounds could not be checked", "return an index")
	}
	f.cName, f.result, p.result = fmt.Sprintf("__call%d_%d_%s", p.piece.ID, number, f.name.text), d.typ, d.typ
	params := slices.Clone(p.hidden)
	p.expect("(")
	if p.at("void") && p.ahead(1) == ")" {
		p.take()
	}
	for !p.accept(")") {
		if f.params != nil {
			p.expect(",")
		}
		params = append(params, p.parameter(f))
	}
	p.attributes()
	body, _ := p.block()
	f.hasEffects = f.hasEffects || strings.Contains(body, "printf(")
	s.words = slices.DeleteFunc(s.words, func(word string) bool {
		return slices.Contains([]string{"static", "extern", "inline", "__inline", "__inline__", "kernel", "__kernel"}, word)
	})
	fmt.Fprintf(&p.out, "static %s %s(%s) %s\n", s.text(), d.spell(f.cName), strings.Join(params, ", "), body)
	f.isBeingRead = false
}

// parameter reads one. A pointer gets a second, for its room.
func (p *parser) parameter(f *function) string {
	s := p.specifiers()
	d := p.declarator(s.typ, true)
	text := s.text() + " " + d.spell(p.own(d.name.text))
	if d.typ.elem != nil {
		d.typ, f.hasEffects = pointerTo(d.typ.elem), true
		text += ", long2 " + p.roomOf(d.name.text)
	}
	p.defineVariable(d)
	f.params = append(f.params, d.typ)
	return text
}

func (p *parser) callHelper(name token, args []value) value {
	f := p.chooseOverload(name, args)
	p.needArguments(name, args, len(f.params))
	var texts []string
	for _, param := range p.hidden {
		texts = append(texts, param[strings.LastIndex(param, "__"):])
	}
	for i, v := range args {
		args[i] = p.assignable(v, f.params[i])
		texts = append(texts, args[i].text)
		if f.params[i].kind == pointerKind {
			texts = append(texts, args[i].room)
		}
	}
	v := derive(f.result, name.mark()+f.cName+"("+strings.Join(texts, ", ")+")", append(args, value{})...)
	v.effects = v.effects || f.hasEffects || f.result == voidType
	return v
}

// chooseOverload returns the function of that name. Of several it is the one that has just the arguments' types,
// or else their promoted types, or else the only one that can take them.
func (p *parser) chooseOverload(name token, args []value) *function {
	all := p.functions[name.text]
	exact := func(t *cType, v value) bool {
		return t.name == v.typ.name || v.adapt != nil && t == p.usualFloat() || t == stringType && isString(v)
	}
	promoted := func(t *cType, v value) bool { return exact(t, v) || t == v.typ.promoted() }
	converted := func(t *cType, v value) bool {
		return exact(t, v) || t.isScalar() && v.typ.isScalar() || t.elem != nil && t.elem == v.typ.elem
	}
	for rank, takes := range []func(*cType, value) bool{exact, promoted, converted} {
		var found []*function
		for i, f := range all {
			if rank == 0 && found != nil {
				break
			}
			if f.cName == "" {
				p.read(f, i)
			}
			if len(all) == 1 || slices.EqualFunc(f.params, args, takes) {
				found = append(found, f)
			}
		}
		if len(found) != 1 {
			continue
		}
		if found[0].isBeingRead {
			p.fail(name, fmt.Sprintf("'%s' calls itself, which OpenCL does not allow", name.text), "use a loop")
		}
		return found[0]
	}
	p.fail(name, fmt.Sprintf("none of the functions named '%s' takes just these types", name.text), "cast the arguments")
	return nil
}
