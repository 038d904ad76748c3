package engine

import "github.com/clflow/clflow/internal/errs"

// The mappings that are to be sent on one Go channel form a line. Each has a turn: a hold that waits for the one before.

// delivery is the part of a Mapping that gets it to its holder. It outlasts the job, since a failed mapping is still sent.
type delivery struct {
	mapper  *Mapper
	done    <-chan struct{} // of the job's context
	turn    *hold           // nil once it is over, or if there is no channel
	offered bool
}

// expired is a stop channel for a send that must not block.
var expired = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (m *Mapping) queueForSending() {
	o := m.op
	m.mapper = o.Mapper
	m.done = o.exec.done
	if m.mapper.Channel == nil {
		return
	}
	m.turn = m.ticket.addHold(1, nil)
	m.turn.turnOf = m
	if last := order.lastTurns[m.mapper.Channel]; last != nil {
		m.turn.waitFor(last)
	}
	order.lastTurns[m.mapper.Channel] = m.turn
}

// offer sends the mapping, failed or not, once its outcome is known and those before it on its channel are sent.
func (m *Mapping) offer() {
	mapper := m.mapper
	if mapper == nil || m.offered || m.state == pending || m.turn != nil && m.turn.blockers > 0 {
		return
	}
	m.offered = true
	switch {
	case m.turn == nil:
		mapper.Send(m, expired)
		m.mapper = nil
	case isClosed(m.done):
		m.endTurn()
	default:
		// Sending before the job can end lets a caller find the mapping in a buffered channel after Done.
		if sent, err := m.send(mapper, expired); sent || err != nil {
			m.sent(err)
			return
		}
		go func() {
			_, err := m.send(mapper, m.done)
			lock()
			defer unlock()
			m.sent(err)
		}()
	}
}

// send needs no lock.
func (m *Mapping) send(mapper *Mapper, stop <-chan struct{}) (sent bool, err error) {
	defer func() {
		if recover() != nil {
			err = errs.Invalidf("the channel is closed")
		}
	}()
	return mapper.Send(m, stop), nil
}

func (m *Mapping) sent(err error) {
	m.endTurn()
	if err != nil && m.state == unclaimed {
		m.abandon(err)
	}
}

func (m *Mapping) endTurn() {
	if m.turn == nil {
		return
	}
	if order.lastTurns[m.mapper.Channel] == m.turn {
		delete(order.lastTurns, m.mapper.Channel)
	}
	m.turn.release()
	m.turn, m.mapper = nil, nil
}
