package proof

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
)

// check returns nil if some way for the open races to go explains the history.
func check(h *history) error {
	var furthest error
	reached := -1
	for choices := []bool{}; ; {
		m := &model{
			cells: map[*memory][]cell{}, entries: map[*job][]*entry{}, closed: map[*memory]bool{},
			hidden: map[[2]int]bool{}, choices: choices,
		}
		at := m.replay(h)
		if m.objects == nil {
			return nil
		}
		if at > reached {
			reached, furthest = at, fmt.Errorf("at event %d: %w%s", at, m.objects, h.upTo(at))
		}
		for choices = m.choices[:m.chosen]; len(choices) > 0 && choices[len(choices)-1]; {
			choices = choices[:len(choices)-1]
		}
		if len(choices) == 0 {
			return furthest
		}
		choices[len(choices)-1] = true
	}
}

func (m *model) choose() bool {
	if m.chosen++; m.chosen > len(m.choices) {
		m.choices = append(m.choices, false)
	}
	return m.choices[m.chosen-1]
}

func (m *model) object(format string, args ...any) {
	if m.objects == nil {
		m.objects = fmt.Errorf(format, args...)
	}
}

func (m *model) replay(h *history) (at int) {
	for at, ev := range h.events {
		switch ev.kind {
		case doStart:
			m.start(ev.job)
		case doUnmap:
			m.unmap(m.entries[ev.job], ev.index, at)
		case doCancel:
			m.interrupt(ev.job.cause, func(e *entry) bool { return e.job == ev.job })
		case doCloseBuffer:
			m.closed[ev.memory] = ev.memory.kind != temp
		case doCloseDevice:
			m.closeDevice(ev)
		case doSettle:
			m.checkProgress(at)
		}
		if m.advance(); m.objects != nil {
			return at
		}
	}
	for _, final := range h.finals {
		m.compare(final.name+" at the end", slice(final.memory, 0, final.len()), final.values)
	}
	return len(h.events)
}

func (m *model) compare(what string, r *region, got []uint32) {
	for i, want := range m.at(r) {
		if len(got) != r.len() || !want.unknown && got[i] != want.value {
			m.object("%s holds %v, but cell %d should be %d", what, got, i, want.value)
		}
	}
}

func matches(err error, causes []error) bool {
	return err == nil && len(causes) == 0 || slices.ContainsFunc(causes, func(cause error) bool {
		return errors.Is(err, cause) || errors.Is(cause, errRefused) && simtest.Injected(err)
	})
}

// checkHolder compares what a map's function or holder got with whether the map failed, and with the bytes.
func (m *model) checkHolder(e *entry) {
	if !e.isMap() || e.unclaimed {
		return
	}
	switch h := e.holding(); {
	case h.gotSlice != (e.causes == nil):
		m.object("%v of %v: got a slice: %t, and the error %v, but should fail with: %v", e.command, e.job, h.gotSlice, h.err, e.causes)
	case h.err != nil && !matches(h.err, e.causes):
		m.object("%v of %v: Claim returned %v, want one of %v", e.command, e.job, h.err, e.causes)
	case h.gotSlice && e.readsDst():
		m.compare(fmt.Sprintf("%v of %v", e.command, e.job), e.dst, h.saw)
	}
}

// end checks the job's error once its last command has ended.
func (m *model) end(last *entry) {
	last.ended = true
	j, entries := last.job, m.entries[last.job]
	if unfinished(entries) || j.Job == nil {
		return
	}
	first := &entry{}
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.causes != nil }); i >= 0 {
		first = entries[i]
	}
	spoiled := slices.ContainsFunc(entries, func(e *entry) bool { return e.spoiledInput })
	if err := j.Err(); !matches(err, first.causes) || errors.Is(err, flow.ErrSpoiled) != spoiled {
		m.object("%v ended with %v, want one of %v (spoiled input: %t)", j, err, first.causes, spoiled)
	} else if err != nil && len(entries) > 1 && !strings.HasPrefix(err.Error(), fmt.Sprintf("flow: command %d ", first.index)) {
		m.object("%v ended with %v, which does not name command %d", j, err, first.index)
	}
}

// checkProgress is for a moment when every goroutine was blocked: whatever can end has then ended, and nothing else.
func (m *model) checkProgress(at int) {
	for j, entries := range m.entries {
		if done := at > j.lastRunning; j.Job != nil && done == unfinished(entries) {
			m.object("%v is done: %t, want %t", j, done, !done)
		}
	}
}
