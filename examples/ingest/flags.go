package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: ingest -match TEXT [flags] [FILE... | -]
       ingest -match TEXT -nats URL -subject IN [-publish OUT] [flags]

Prints the lines that hold TEXT, as grep -ahF does, and finds them on an OpenCL device.
Files may be gzip, bzip2, xz, zstd or lz4. With no FILE, -listen or -nats it reads standard input:

  tail -f /var/log/syslog | ingest -match error

`

const (
	defaultChunk = 4 << 20
	maxChunk     = 512 << 20 // as for maxText
)

type options struct {
	cli.Flags
	match  *string // nil if not given, since "" matches every line
	chunk  size
	listen string
	files  []string

	natsURL, subject, publish, consumer string
}

func (o *options) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("ingest", flag.ContinueOnError)
	flags.Func("match", "keep the lines that hold `TEXT`, or any one of its lines", func(text string) error {
		if o.match != nil {
			text = *o.match + "\n" + text
		}
		o.match = &text
		return nil
	})
	o.chunk = defaultChunk
	flags.Var(&o.chunk, "chunk", "filter `SIZE` bytes at a time, such as 64K or 16MiB; no line may be longer")
	flags.StringVar(&o.listen, "listen", "", "read TCP connections to `ADDR`: a port on loopback, or HOST:PORT")
	flags.StringVar(&o.natsURL, "nats", "", "read from the NATS JetStream server at `URL`")
	flags.StringVar(&o.subject, "subject", "", "with -nats, read the messages on the subject `IN`")
	flags.StringVar(&o.publish, "publish", "", "with -nats, publish each message's matching lines on the subject `OUT`")
	flags.StringVar(&o.consumer, "consumer", "", "with -nats, share the durable consumer `NAME`, not one named after the other flags")
	return flags
}

// check finds what is wrong with the flags before anything is read.
func (o *options) check() error {
	switch {
	case o.match == nil:
		return errors.New("-match TEXT is missing; -h lists the flags")
	case len(*o.match) > maxText:
		return fmt.Errorf("-match has %d bytes, and the most is %d", len(*o.match), maxText)
	case o.natsURL == "" && o.subject+o.publish+o.consumer != "":
		return errors.New("-subject, -publish and -consumer need -nats URL")
	case o.natsURL != "" && o.subject == "":
		return errors.New("-nats needs -subject IN")
	case o.natsURL != "" && (o.listen != "" || len(o.files) > 0):
		return errors.New("-nats cannot be combined with -listen or files")
	case strings.ContainsAny(o.publish, "*>"):
		return errors.New("-publish cannot have a wildcard")
	}
	for _, path := range o.files {
		input, _ := os.Stat(path)
		if err := cli.CheckOutputs(input, o.Trace); err != nil {
			return err
		}
	}
	return nil
}

// A size is a number of bytes, as a flag.
type size int

var sizeSyntax = regexp.MustCompile(`^(\d+) ?(?:([KMG])(?:I?B)?|B)?$`)

// Set takes K and KB for KiB, as is usual for buffers, where humanize would count in thousands.
func (s *size) Set(text string) error {
	wrong := errors.New("want a size from 1 to 512MiB, such as 65536, 64K or 16MiB")
	parts := sizeSyntax.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return wrong
	}
	number, unit := parts[1], parts[2]
	if unit != "" {
		unit += "iB"
	}
	n, err := humanize.ParseBytes(number + unit)
	if err != nil || n < 1 || n > maxChunk {
		return wrong
	}
	*s = size(n)
	return nil
}

func (s *size) String() string { return strconv.Itoa(int(*s)) }
