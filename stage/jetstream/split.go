package jetstream

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage/internal/broker"
)

const (
	// maxSubject leaves room for the rest of a line of the protocol. A server closes the connection at a line above 4 KiB.
	maxSubject = 3900
	maxHeaders = math.MaxUint16
)

// Split gives the subject, the data, and then a name and a value for each header.
func (w *writer) Split(fields broker.Message, m *nats.Msg) (broker.Message, error) {
	subject := cmp.Or(m.Subject, w.subject)
	if err := cmp.Or(w.checkSubject(subject), w.checkHeaders(m.Header), w.checkSize(m)); err != nil {
		return fields, err
	}
	fields = append(fields, []byte(subject), m.Data)
	for name, values := range m.Header {
		for _, value := range values {
			fields = append(fields, []byte(name), []byte(value))
		}
	}
	return fields, nil
}

func (w *writer) checkSubject(subject string) error {
	switch {
	case subject == "":
		return fmt.Errorf("the message has no Subject, and stream %s has no single one; set it in encode, or in Subjects", w.to.Name)
	case len(subject) > maxSubject:
		return fmt.Errorf("the message's subject has %d bytes, and may have %d", len(subject), maxSubject)
	case !isLiteral(subject):
		return fmt.Errorf("cannot publish on %q: a subject has no wildcards, spaces or empty parts", subject)
	}
	return checkStored(w.config, subject)
}

func checkStored(config natsjs.StreamConfig, subject string) error {
	if overlapsAny(config.Subjects, subject) {
		return nil
	}
	return fmt.Errorf("stream %s stores %s, and not %s", config.Name, strings.Join(config.Subjects, " and "), subject)
}

func (w *writer) checkHeaders(header nats.Header) error {
	for name := range header {
		lower := strings.ToLower(name)
		if w.saves && (lower == "nats-msg-id" || strings.HasPrefix(lower, "nats-expected-")) {
			return fmt.Errorf("the message sets %s, which with a Checkpoint could have the stream drop or refuse it; leave that out", name)
		}
	}
	if len(header) > 0 && wireSize(header) == 0 {
		return fmt.Errorf("%w: a name has only printable ASCII, without spaces or separators", nats.ErrBadHeaderMsg)
	}
	return nil
}

func (w *writer) checkSize(m *nats.Msg) error {
	headers := wireSize(m.Header)
	if w.saves || m.Header.Get(natsjs.MsgIDHeader) == "" {
		headers = max(headers-len("NATS/1.0\r\n\r\n"), 0) + wireSize(w.added)
	}
	switch size := headers + len(m.Data); {
	case size > w.maxSize:
		return fmt.Errorf("the message takes %d bytes with its headers, and stream %s allows %d; "+
			"raise its MaxMsgSize or the server's max_payload", size, w.to.Name, w.maxSize)
	case headers > maxHeaders:
		return fmt.Errorf("the message's headers take %d bytes, and may take %d", headers, maxHeaders)
	}
	return nil
}

// wireSize is 0 if there are no headers, or the client would refuse one.
func wireSize(header nats.Header) int { return (&nats.Msg{Header: header}).Size() }

// join undoes Split.
func join(fields broker.Message) *nats.Msg {
	m := &nats.Msg{Subject: string(fields[0]), Data: fields[1], Header: nats.Header{}}
	for header := range slices.Chunk(fields[2:], 2) {
		m.Header.Add(string(header[0]), string(header[1]))
	}
	return m
}
