package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
)

const demoStart = 1_767_225_600_000 // the first minute of 2026

// demoRecords returns five minutes of four thermometers, a second apart and not quite in order.
func demoRecords() io.Reader {
	var data []byte
	random := rand.New(rand.NewPCG(1, 2))
	for second := range int64(5 * 60) {
		for sensor := range uint32(4) {
			celsius := 18 + 2*float64(sensor) + math.Sin(float64(second)/90) + random.NormFloat64()/5
			delay := random.Int64N(3)
			r := record{
				Time:   demoStart + 1000*max(second-delay, 0),
				Sensor: sensor,
				Value:  float32(math.Round(100*celsius) / 100),
			}
			data = r.appendTo(data)
		}
	}
	return bytes.NewReader(data)
}

func (r record) appendTo(data []byte) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(r.Time))
	data = binary.LittleEndian.AppendUint32(data, r.Sensor)
	return binary.LittleEndian.AppendUint32(data, math.Float32bits(r.Value))
}
