// Package engine runs commands so that the result is that of running them one at a time, in the
// order in which they were started. docs/contributing/architecture.md has its glossary, its state diagrams and worked examples.
//
// Package command builds a [Command]. Each start of one is an op, which passes through these files:
//
//   - start.go checks it, and admit.go lets its job enter the one order of the process.
//   - hold.go keeps it in Go while it conflicts with a mapping, a task or an op that is itself held.
//   - temp.go and blocks.go find memory for its temporaries, or tempwait.go has it wait for some.
//   - schedule.go gives it a position in one of its device's queues, or task.go a goroutine.
//   - dispatch.go takes it from the queue, and issue.go hands it to the backend unless its input is spoiled.
//   - waiter.go learns of its end, and job.go reports it.
//
// One mutex guards all of this state. Functions expect it to be held, unless they are exported, take
// it themselves, or say otherwise. It is never held across a driver call or user code, which includes the methods
// of a context or an error. Those that let go of it midway have "Unlocking" in their names.
package engine
