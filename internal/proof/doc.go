// Package proof has only tests. They try to break clflow's promises through its public API, mostly on
// the simulated driver: random programs against a serial model, a fault at every point, and the
// cases that need a command to be slow.
//
// Most run in a synctest bubble, where time passes only when every goroutine is blocked. So a test
// can tell when the engine has done all that it can, and a hang fails at once.
package proof
