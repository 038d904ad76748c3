// Package proof has only tests. They try to break clflow's promises through its public API, mostly on
// the simulated driver: random programs against a serial model, a fault at every point, and the
// cases that need a command to be slow.
package proof
