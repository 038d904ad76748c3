package hazard

import "slices"

// shortList is how many entries a list may have when it is copied, and how far
// back a new entry looks for one that it implies. It is more than there are queues.
const shortList = 16

// users is a set of users. Those that have finished leave it whenever it is convenient.
type users[U User[U]] []entry[U]

// entry is one user, or a group of them.
type entry[U User[U]] struct {
	user  U
	time  uint64 // on the tracker's clock; no two users or groups have the same
	group *group[U]
}

// group is a long list that many others share, so that copying it costs nothing. It gains no members.
type group[U User[U]] struct {
	members users[U]
	listed  uint64 // the time of the last query that listed it
}

// long reports whether the list has, or may stand for, many users.
func (l users[U]) long() bool {
	for i := range l {
		if i == shortList || l[i].group != nil {
			return true
		}
	}
	return false
}

// finished may drop members of a group, but never looks at a finished one twice.
func (e *entry[U]) finished() bool {
	if e.group == nil {
		return e.user.Finished()
	}
	if e.group.members.finished() {
		return true
	}
	if len(e.group.members) == 1 {
		*e = e.group.members[0]
	}
	return false
}

// finished reports whether every user has, and drops those that it passes.
func (l *users[U]) finished() bool {
	for n := range slices.Backward(*l) {
		if !(*l)[n].finished() {
			return false
		}
		(*l)[n] = entry[U]{}
		*l = (*l)[:n]
	}
	return true
}

func (l *users[U]) dropFinished() {
	kept := 0
	for i := range *l {
		if e := &(*l)[i]; !e.finished() {
			(*l)[kept] = *e
			kept++
		}
	}
	*l = slices.Delete(*l, kept, len(*l))
}

// add costs the same however long the list is: it looks only at the latest
// entries, and drops the finished ones only when the list is full.
func (l *users[U]) add(e entry[U]) {
	recent := (*l)[max(len(*l)-shortList, 0):]
	for i := range recent {
		switch old := &recent[i]; {
		case old.time == e.time:
			return
		case old.group != nil || e.group != nil:
		case old.time < e.time:
			if e.user.Implies(old.user) {
				*old = e
				return
			}
		case old.user.Implies(e.user):
			return
		}
	}
	if len(*l) == cap(*l) {
		l.dropFinished()
		*l = slices.Grow(*l, len(*l))
	}
	*l = append(*l, e)
}

// reset empties the list, and keeps its memory unless that is large.
func (l *users[U]) reset() {
	for i := range slices.Backward(*l) { // quicker than clear for the usual one or two
		(*l)[i] = entry[U]{}
	}
	*l = (*l)[:0]
	if cap(*l) > 4*shortList {
		*l = nil
	}
}

// copyUsers adds the users of src to dst, in a time that does not depend on how many there are.
func (t *Tracker[U]) copyUsers(dst, src *users[U]) {
	t.shorten(src)
	for _, e := range *src {
		dst.add(e)
	}
}

// shorten makes a long list into a single entry.
func (t *Tracker[U]) shorten(l *users[U]) {
	if len(*l) <= shortList {
		return
	}
	l.dropFinished()
	if len(*l) <= shortList {
		return
	}
	t.clock++
	all := entry[U]{time: t.clock}
	if joiner, ok := any((*l)[0].user).(Joiner[U]); ok {
		others := make([]U, 0, len(*l)-1)
		for _, e := range (*l)[1:] {
			others = append(others, e.user)
		}
		all.user = joiner.Join(others)
	} else {
		all.group = &group[U]{members: *l}
	}
	*l = users[U]{all}
}

// appendUnfinished lists each group once for each value of query.
func (l *users[U]) appendUnfinished(found []U, query uint64) []U {
	anyFinished := false
	for i := range *l {
		switch e := &(*l)[i]; {
		case e.finished():
			anyFinished = true
		case e.group == nil:
			found = append(found, e.user)
		case e.group.listed != query:
			e.group.listed = query
			found = e.group.members.appendUnfinished(found, query)
		}
	}
	if anyFinished {
		l.dropFinished()
	}
	return found
}
