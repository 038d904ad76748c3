// Package jetstream connects a [stage.Pipeline] to NATS JetStream, in two ways.
//
// Use [ReadText], [Read] and [Write] for records, windows and anything else that needs order or keeps state. One process reads a
// [Stream] from its oldest message, and acknowledges nothing. With a [stage.Checkpoint] it resumes where it was, and each
// result is stored exactly once. To scale, give each process its own Subjects, folder and output stream.
//
// Use [FromConsumer] and [Source.Publish] where each message is a job of its own, for any number of workers on any
// number of machines. They share a durable consumer, and need no disk. There is no order, and no Checkpoint.
//
// Either way, the source and the sinks wait for a server that is away, and only cancelling the run makes a sink give up. The
// run fails if the connection is closed, so connect with nats.MaxReconnects(-1). It fails too if a stream or
// the durable consumer is deleted.
//
// # Guarantees of FromConsumer
//
// A message is acknowledged only after every sink of the pipeline has finished its chunk, so each is
// processed at least once, whichever worker dies. A result carries an ID made from its message, so
// the stream that stores it drops a repeat that comes within its duplicate window. Results are in no
// particular order. A pipeline that holds input from chunk to chunk, as [stage.Windows] and [stage.Emit] do,
// is refused, since a message's results would not be safe when it is acknowledged.
//
// However long a chunk takes, the server is told that its messages are in progress and does not
// redeliver them. Those of a run that fails are handed back at once.
//
// The messages of a chunk that [stage.OnError] drops come again after a delay, in smaller chunks, until
// a bad one fails alone. No message is ever terminated: one that is too large fails its chunk with a
// [*TooLargeError], and stays in its stream.
//
// A message's second delivery shares its chunk with at most 63 others, and later ones with none. With MaxDeliver the
// second is already alone, or the first if that is 1, and a worker fetches nothing while such a message is in flight.
// After a drop a message waits 250 ms, and twice as long each further time, up to the acknowledgement wait. With
// BackOff it waits as that says, but at most a second if it shared its chunk. One that has used up MaxDeliver is
// reported, and stays in its stream; if Stop caught it before any stage had, the run fails. A killed or cancelled
// worker uses up a delivery too.
//
// With replicas, work stops for some seconds while leaders are elected, and the duplicate window must cover that. On
// nats-server 2.10.14 to 2.11, a replicated stream that refuses a result, as when it is full, remembers its ID. The
// worker then waits until the duplicate window has passed, and loses nothing.
//
// This package shares its name with the client that it builds on. The examples import that one,
// github.com/nats-io/nats.go/jetstream, as natsjs.
package jetstream
