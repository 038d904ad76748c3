package records_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

func checked[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type order struct {
	Placed  time.Time
	Country string
	Items   int `csv:"item count"`
	Weight  sql.Null[float32]
}

const orders = `placed,country,item count,weight,notes
2026-03-01 09:30,DE,120,,"rush, please"
2026-03-01 10:15,FR,80,0.1,
2026-03-02,DE,15,NA,
`

func Example() {
	dev := checked(clmem.Open())
	defer dev.Close()
	file := checked(os.CreateTemp("", "orders"))
	name := file.Name()
	defer func() { _ = os.Remove(name) }()
	checked(file.WriteString(orders))
	defer file.Close()

	p := stage.New(dev)
	all := records.ParseCSV[order](files.Read(p, name))
	large := stage.Filter(all, `x.Country == "DE" && x.Items > 100`)
	files.Write(records.FormatJSON(large), "-")
	_, err := p.Run(context.Background())

	checked(0, err)
	// Output:
	// {"Placed":"2026-03-01T09:30:00Z","Country":"DE","item count":120,"Weight":null}
}

func Example_badRecords() {
	dev := checked(clmem.Open())
	defer dev.Close()

	p := stage.New(dev, stage.OnReject(func(bad *stage.RecordError) error {
		fmt.Println(bad)
		return nil
	}))

	records.ParseCSV[order](stage.FromReader[byte](p, strings.NewReader(orders+"2026-03-03,DE,nine,,\n"), 1<<20))
	checked(p.Run(context.Background()))
	// Output:
	// line 5, field Items: "nine" is no integer; for other values make the field a float64 or a string
}

func Example_enrich() {
	dev := checked(clmem.Open())
	defer dev.Close()
	p := stage.New(dev)
	all := records.ParseCSV[order](stage.FromReader[byte](p, strings.NewReader(orders), 1<<20))

	type country struct {
		Name    string
		Postage int // for each item
	}
	type invoice struct {
		Country string
		Postage int
	}
	countries := stage.NewDict(map[string]country{"DE": {"Germany", 2}})
	vars := ops.Vars{"countries": countries}
	known := stage.Filter(all, "countries.has(x.Country)", vars)
	invoices := stage.Map[invoice](known, "(T){countries(x.Country).Name, x.Items * countries(x.Country).Postage}", vars)

	stage.ToWriter(records.FormatCSV(invoices), os.Stdout)
	checked(p.Run(context.Background()))
	// Output:
	// Country,Postage
	// Germany,240
	// Germany,30
}

func ExampleLines() {
	dev := checked(clmem.Open())
	defer dev.Close()
	p := stage.New(dev, stage.OnReject(func(bad *stage.RecordError) error {
		fmt.Fprintln(os.Stderr, bad)
		return nil
	}))
	text := stage.FromReader[byte](p, strings.NewReader("# settings\ndepth=3\nnonsense\nwidth=80\n"), 1<<20)

	type setting struct {
		Name  string
		Value int
	}
	lines := stage.Filter(records.Lines(text), `len(x) > 0 && !has_prefix(x, "#")`)
	settings := stage.Host(lines, "parse", func(_ context.Context, c *stage.Chunk, lines []string, dst []setting) ([]setting, error) {
		for _, line := range lines {
			name, number, _ := strings.Cut(line, "=")
			value, err := strconv.Atoi(number)
			if err == nil {
				dst = append(dst, setting{name, value})
			} else if goOn := c.Reject(&stage.RecordError{Line: -1, Record: line, Err: errors.New("want NAME=NUMBER")}); !goOn {
				break
			}
		}
		return dst, nil
	}, stage.Workers(4))

	stage.ToWriter(records.FormatCSV(settings), os.Stdout)
	checked(p.Run(context.Background()))
	// Output:
	// Name,Value
	// depth,3
	// width,80
}
