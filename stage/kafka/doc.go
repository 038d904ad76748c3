// Package kafka connects a [stage.Pipeline] to Kafka, through franz-go. [ReadText] and [Read] add a topic as a source,
// and [Write] adds one as a sink.
//
// # Where reading starts
//
// With a [stage.Checkpoint], a source goes on from its last save, and Write delivers each result exactly once. To scale, give each
// process its own Partitions and its own folder.
//
// With a Group and no Checkpoint, workers share the partitions, and go on from the group's offsets. An offset is committed only
// after every sink has finished its chunk, so each message is processed at least once, whichever worker dies. A stage that
// holds input from chunk to chunk, as agg.Group does, is then refused.
//
// With neither, every run starts at the oldest message.
//
// # Failures
//
// Sources and sinks wait for a broker that is away, and say so now and then through [log/slog]. Stop ends a source's wait, and only
// cancelling the run makes a sink give up. What waiting cannot mend fails the run, such as a missing topic, a refused login, or
// messages that were deleted before they were read. No topic is ever created.
package kafka
