package main

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// A record is the input's format.
type record struct {
	Time   int64 // milliseconds since 1970
	Sensor uint32
	Value  float32
}

// A summary is that of one sensor in one minute.
type summary struct {
	Minute          time.Time
	Sensor, Count   int64
	Mean            float64
	Least, Greatest float32
}

// Records that are left out are counted as these sensors.
const (
	unknownSensor = -2
	notFinite     = -1
)

// The code that gives a record's time and its key. Group rejects a time of LONG_MIN.
const (
	timeFits   = "x.Time > LONG_MIN / 1000000 && x.Time < LONG_MAX / 1000000"
	timeCode   = timeFits + " ? x.Time * 1000000 + 1 : LONG_MIN"
	sensorCode = "x.Sensor >= sensors ? unknown : isfinite(x.Value) ? x.Sensor : not_finite"
)

// summarize is the pipeline. When interrupt ends, it writes what it has of the open minutes.
func (c *command) summarize(interrupt context.Context, dev *clmem.Device, in input, stdout io.Writer) error {
	minutes := agg.Window{
		Time: timeCode,
		Size: time.Minute,
		Late: c.late + 1, // 0 would wait for the end of the input, so it gets a nanosecond more, and so does each record
		Idle: max(c.late, time.Second),
	}
	vars := ops.Vars{"sensors": c.sensors, "unknown": unknownSensor, "not_finite": notFinite}
	r := newReport(stdout, c.log)

	p := stage.New(dev, stage.OnReject(r.reject))
	records := in.read(p, c.chunk)
	summaries := agg.Group[summary](records, agg.Fields{
		"Minute":   minutes,
		"Sensor":   agg.Key(sensorCode),
		"Count":    agg.Count(),
		"Mean":     agg.Mean("x.Value"),
		"Least":    agg.Min("x.Value"),
		"Greatest": agg.Max("x.Value"),
	}, vars)
	stage.ToFunc(summaries, r.write)

	disarm := context.AfterFunc(interrupt, p.Stop)
	defer disarm()
	_, err := p.Run(c.Context(context.Background()))
	return cmp.Or(err, r.finish())
}
