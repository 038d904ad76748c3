// Readback prints the rows of the recipe's file as JSON Lines, for the recipe's test.
package main

import (
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/parquet-go/parquet-go"
)

type row struct {
	Start   time.Time `parquet:"start"`
	Host    string    `parquet:"host"`
	Hits    int64     `parquet:"hits"`
	Bytes   int64     `parquet:"bytes"`
	Slowest *float32  `parquet:"slowest"`
}

func main() {
	rows, err := parquet.ReadFile[row](os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	encoder := json.NewEncoder(os.Stdout)
	for _, r := range rows {
		if err := encoder.Encode(r); err != nil {
			log.Fatal(err)
		}
	}
}
