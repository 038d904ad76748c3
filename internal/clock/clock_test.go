package clock

import (
	"testing"
	"time"
)

// The scheduler tells kernels of 30 µs from longer ones. The least of many steps does not depend on the machine's load.
func TestNowAdvancesInStepsOfMicroseconds(t *testing.T) {
	least := time.Hour
	for range 200 {
		before, after := Now(), Now()
		for after == before {
			after = Now()
		}
		least = min(least, after-before)
	}
	if least < 0 || least > 10*time.Microsecond {
		t.Errorf("its least step is %v", least)
	}
}

func TestNowKeepsPaceWithPackageTime(t *testing.T) {
	const pause, tick = 100 * time.Millisecond, 20 * time.Millisecond // more than that of Windows
	outer, before := time.Now(), Now()
	time.Sleep(pause)
	if got, most := Now()-before, time.Since(outer); got < pause-tick || got > most+tick {
		t.Errorf("it counted %v for a time between %v and %v", got, pause, most)
	}
}
