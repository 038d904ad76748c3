package engine

// expired is a stop channel for a send that must not block.
var expired = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// offer sends the mapping, failed or not, once its outcome is known and those before it on its channel are sent.
func (m *Mapping) offer() {
	mapper := m.mapper
	if mapper == nil || m.state == mapping || m.turn != nil && m.turn.blockers > 0 {
		return
	}
	m.mapper = nil
	switch {
	case m.turn == nil:
		mapper.Send(m, expired)
	case m.ctx.Err() != nil:
		m.turn.release()
	default:
		// Sending before the job can end lets a caller find the mapping in a buffered channel after Done.
		if sent, err := m.send(mapper, expired); sent || err != nil {
			m.offered(err)
			return
		}
		go func() {
			_, err := m.send(mapper, m.ctx.Done())
			lock()
			defer unlock()
			m.offered(err)
		}()
	}
}

// send needs no lock.
func (m *Mapping) send(mapper *Mapper, stop <-chan struct{}) (sent bool, err error) {
	defer func() {
		if recover() != nil {
			err = Invalidf("the channel is closed")
		}
	}()
	return mapper.Send(m, stop), nil
}

func (m *Mapping) offered(err error) {
	m.turn.release()
	if err != nil && m.state == open {
		m.abandon(err)
	}
}
