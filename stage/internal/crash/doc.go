// Package crash has only tests. They try to break the promise of stage.Checkpoint: they kill a job, fail its disk, cut its
// power and its connections, and compare what it ends up with to what a plain loop gives.
//
// By default they sample. With -kills N they make that many random kills, and with -everywhere they put each fault at every point.
// With CLFLOW_OTHER_RUNTIME set to a name that scripts/runtime knows, a job also moves between two OpenCL runtimes.
package crash
