package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Interrupt returns a context that ends at Ctrl-C or SIGTERM, with the signal in its cause. The
// program then finishes what it has begun. A second signal ends the process at once, and so does
// one that comes after stop.
func Interrupt() (interrupt context.Context, stop context.CancelFunc) {
	signalled, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	interrupt, end := context.WithCancelCause(context.Background())
	stop = func() {
		restore() // first, so that no signal is missed once the program has shown that it is stopping
		end(context.Cause(signalled))
	}
	context.AfterFunc(signalled, stop)
	return interrupt, stop
}
