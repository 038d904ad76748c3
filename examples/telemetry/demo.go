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
			data = record{demoStart + 1000*max(second-random.Int64N(3), 0), sensor, float32(math.Round(100*celsius) / 100)}.appendTo(data)
		}
	}
	return bytes.NewReader(data)
}

func (r record) appendTo(data []byte) []byte {
	order := binary.LittleEndian
	return order.AppendUint32(order.AppendUint32(order.AppendUint64(data, uint64(r.Time)), r.Sensor), math.Float32bits(r.Value))
}
