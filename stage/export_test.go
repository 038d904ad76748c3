package stage

import "net"

// FromSmallListener is FromListener of lines, for three connections of which one may have a long line.
func FromSmallListener(p *Pipeline, l net.Listener, chunkLen int) *Stream[byte] {
	return fromListener[byte](p, l, chunkLen, []SourceOption{Delimiter('\n'), Linger(0)},
		listenerLimits{connections: 3, sharedRoom: chunkLen})
}
