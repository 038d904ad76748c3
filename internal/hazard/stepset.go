package hazard

// A stepSet is a tree of bits, with this many bits of a step's number taken at a leaf and at each level above.
const (
	leafBits   = 9
	branchBits = 3
	branches   = 1 << branchBits
)

// stepSet is a set of steps. It never changes, so sets share the subtrees that they have in common. Nil is empty.
type stepSet struct {
	children [branches]*stepSet
	words    [1 << leafBits / 64]uint64 // of a leaf
	serial   int
}

// stepSets makes the sets of one graph.
type stepSets struct {
	steps   int
	topBit  int // the lowest bit of those that choose a child of the root
	serials int
	unions  map[[2]int]*stepSet // recent ones, by the serials of their operands
}

func newStepSets(steps int) *stepSets {
	s := &stepSets{steps: steps, topBit: leafBits, unions: map[[2]int]*stepSet{}}
	for steps>>s.topBit >= branches {
		s.topBit += branchBits
	}
	return s
}

func (s *stepSets) has(set *stepSet, step int) bool {
	for bit := s.topBit; set != nil && bit >= leafBits; bit -= branchBits {
		set = set.children[step>>bit%branches]
	}
	return set != nil && set.words[step/64%len(set.words)]>>(step%64)&1 != 0
}

func (s *stepSets) with(set *stepSet, step int) *stepSet {
	root := s.clone(set)
	set = root
	for bit := s.topBit; bit >= leafBits; bit -= branchBits {
		child := &set.children[step>>bit%branches]
		*child = s.clone(*child)
		set = *child
	}
	set.words[step/64%len(set.words)] |= 1 << (step % 64)
	return root
}

func (s *stepSets) clone(set *stepSet) *stepSet {
	clone := new(stepSet)
	if set != nil {
		*clone = *set
	}
	s.serials++
	clone.serial = s.serials
	return clone
}

// union skips the subtrees that the sets share, and those that it has lately joined.
func (s *stepSets) union(a, b *stepSet) *stepSet {
	switch {
	case a == nil || a == b:
		return b
	case b == nil:
		return a
	case a.serial > b.serial:
		a, b = b, a // so that of two equal subtrees, every set comes to share the older
	}
	operands := [2]int{a.serial, b.serial}
	if known := s.unions[operands]; known != nil {
		return known
	}
	var both stepSet
	for i := range both.children {
		both.children[i] = s.union(a.children[i], b.children[i])
	}
	for i := range both.words {
		both.words[i] = a.words[i] | b.words[i]
	}
	result := a
	if !both.same(a) {
		result = b
		if !both.same(b) {
			result = s.clone(&both)
		}
	}
	if len(s.unions) > s.steps {
		clear(s.unions)
	}
	s.unions[operands] = result
	return result
}

func (s *stepSet) same(other *stepSet) bool {
	return s.children == other.children && s.words == other.words
}
