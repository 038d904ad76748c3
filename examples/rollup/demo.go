package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

var demoStart = time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)

// demoLog returns five minutes of three hosts, as CSV. The API has a bad third minute.
func demoLog() io.Reader {
	hosts := []string{"api.example.com", "shop.example.com", "www.example.com"}
	random := rand.New(rand.NewPCG(1, 2))
	log := bytes.NewBufferString("time,host,path,status,bytes,latency\n")
	for since := time.Duration(0); since < 5*time.Minute; since += 20 * time.Millisecond {
		host := hosts[random.IntN(len(hosts))]
		status := 200
		latency := 5 + 20*random.ExpFloat64()
		if host == hosts[0] && since/time.Minute == 2 && random.IntN(5) == 0 {
			status = 503
			latency += 900
		}
		when := demoStart.Add(since).Format(time.RFC3339Nano)
		item := random.IntN(1000)
		size := 200 + random.IntN(20_000)
		fmt.Fprintf(log, "%s,%s,/item/%d,%d,%d,%.1f\n", when, host, item, status, size, latency)
	}
	return log
}
