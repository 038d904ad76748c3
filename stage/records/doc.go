// Package records turns text into streams of Go structs, and back: CSV, JSON and plain lines.
//
//	type hit struct {
//		Time   time.Time
//		Host   string
//		Status int
//	}
//	hits := records.ParseJSON[hit](files.Read(p, "access.jsonl.gz"))
//	files.Write(records.FormatCSV(stage.Filter(hits, "x.Status >= 500")), "errors.csv")
//
// The text may be cut anywhere. Each partition is parsed on its own, with its own header. A record that
// cannot be read is rejected with a [stage.RecordError]: see [stage.OnReject]. A UTF-8 byte-order mark and blank lines change
// nothing. The end of a file completes a last line that has no end, but Stop, a read error and the end of a connection reject it.
//
// # Fields
//
// A struct's exported fields are named by a csv or json tag, or else by themselves, and "-" skips one. Names match without regard
// to case; in CSV, also to white space, _ and -. Other columns and keys are passed over. The fields of an embedded
// struct count as the outer one's. There may be 256 fields in all.
//
// A missing value is rejected, unless its field is a sql.Null or is tagged omitempty. In JSON that is null, or no
// key. In CSV it is an empty cell or, but for strings, NA, N/A or NULL in any case. An empty cell is "" for a
// string, and a quoted one is for a sql.Null[string] too.
//
// Numbers are those of [strconv], in base 10, and one that does not fit is rejected. An integer may end in a point and zeros,
// but not exactly three, which could be thousands. Booleans are true, false, yes, no, t, f, 1 or 0, in any case. Spaces
// around numbers, times and booleans do not count. Strings must be UTF-8.
//
// Times are RFC 3339. They may have a space for the T, / in the date, or a zone like +0000, +00 or " UTC". They may
// lack the zone, the seconds or the whole time of day. A time tag gives any other layout of package [time], or unix,
// unixmilli, unixmicro or unixnano. Nothing else is guessed.
package records
