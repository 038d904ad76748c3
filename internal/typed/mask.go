package typed

import "fmt"

// OpenCL's any, all, select and ?: test the top bit of each lane, so they take 1 for false. They are given only
// masks, whose lanes have all bits or none.

func (v value) isMask() bool { return v.truth || v.mask || v.typ == boolType }

// needMask refuses what is not known to be one.
func (p *parser) needMask(by token, v value) {
	// Only the second reading knows which variables keep the mask that they were given.
	if !v.isMask() && p.known != nil {
		p.fail(v.start, fmt.Sprintf("'%s' would test only the top bit of this, which is not known to be a comparison", by.text),
			"write v != 0, or v < 0 for the top bit")
	}
}

// maskArgument returns a vector for any, all or select. Oclgrind gives 1 for true where its compiler has found all the
// lanes of a comparison to be the same. Other compilers remove the cure.
func (p *parser) maskArgument(function token, v value) value {
	p.needMask(function, v)
	return derive(v.typ.integer(true), repairedMask(v), v)
}

func repairedMask(v value) string {
	return fmt.Sprintf("(-as_%[1]s(abs(as_%[1]s(%[2]s))))", v.typ.integer(true).name, v.text)
}
