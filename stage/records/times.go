package records

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
)

var unixPlaces = map[string]int{"unix": 9, "unixmilli": 6, "unixmicro": 3, "unixnano": 0}

func (f *field) describeTime(tag string) error {
	places, isUnix := unixPlaces[strings.ToLower(tag)]
	sample := time.Date(2026, time.March, 4, 5, 6, 7, 0, time.UTC)
	switch read, err := time.Parse(tag, sample.Format(tag)); {
	case tag == "":
		f.kind = kindTime
	case isUnix:
		f.kind, f.places = kindUnixTime, places
	case err != nil || read.Year() != sample.Year():
		return fmt.Errorf("field %s has the time tag %q, which gives no year; "+
			"write a layout of package time, such as \"02/01/2006 15:04\", "+
			"or unix, unixmilli, unixmicro or unixnano", f.goName, tag)
	default:
		f.kind, f.layout = kindLayoutTime, tag
	}
	return nil
}

var errNotRFC3339 = errors.New("is no time like 2006-01-02T15:04:05Z; " +
	"for another form give the field a tag, such as `time:\"02/01/2006 15:04\"` or `time:\"unix\"`")

// parseTime reads RFC 3339, and the forms near it that can mean nothing else.
func (c *converter) parseTime(text string) (record.Time, error) {
	if len(text) < len(time.DateOnly) || text[4] != '-' && text[4] != '/' {
		return 0, errNotRFC3339
	}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' && text[len(text)-1] == 'Z' { // the commonest form, and the quickest
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return inRange(t)
		}
	}
	for i := len(time.DateOnly); i < len(text); i++ {
		if text[i] >= 'a' {
			text = strings.ToUpper(text)
			break
		}
	}
	layout, zone := c.layout[:0], c.zone
	layout = append(layout, time.DateOnly...)
	layout[4], layout[7] = text[4], text[4]
	if clock := text[min(len(layout), len(text)):]; len(clock) >= len("T15:04") && (clock[0] == 'T' || clock[0] == ' ') {
		layout = append(append(layout, clock[0]), "15:04"...)
		end, colons := 1, 0
		for ; end < len(clock) && (clock[end] >= '0' && clock[end] <= ':' || clock[end] == '.' || clock[end] == ','); end++ {
			if clock[end] == ':' {
				colons++
			}
		}
		if colons > 1 {
			layout = append(layout, ":05"...)
		}
		if strings.HasSuffix(clock, " UTC") {
			zone = time.UTC
		}
		layout = append(layout, layoutOfZone(clock[end:])...)
	}
	c.layout = layout
	t, err := time.ParseInLocation(unsafe.String(&layout[0], len(layout)), text, zone)
	if err == nil {
		return inRange(t)
	}
	if bad, ok := errors.AsType[*time.ParseError](err); ok && strings.HasSuffix(bad.Message, "out of range") {
		return 0, fmt.Errorf("is no time%s", bad.Message)
	}
	return 0, errNotRFC3339
}

// layoutOfZone takes what follows the time of day.
func layoutOfZone(text string) string {
	if rest, ok := strings.CutSuffix(text, " UTC"); ok {
		return layoutOfZone(rest) + " UTC"
	}
	if rest, ok := strings.CutPrefix(text, " "); ok {
		return " " + layoutOfZone(rest)
	}
	switch len(text) {
	case 0:
		return ""
	case len("+00"):
		return "Z07"
	case len("+0000"):
		return "Z0700"
	}
	return "Z07:00"
}

func parseLayout(layout, text string, zone *time.Location) (record.Time, error) {
	t, err := time.ParseInLocation(layout, text, zone)
	if err != nil {
		return 0, fmt.Errorf("is no time of the layout %q", layout)
	}
	// Package time takes an abbreviation that it does not know for UTC.
	isNumeric := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	if name, _ := t.Zone(); !isNumeric && t.Location() != zone && name != "UTC" && name != "GMT" {
		return 0, fmt.Errorf("has the zone %s, which %s does not know; name the place with records.Zone", name, zone)
	}
	return inRange(t)
}

var errTimeRange = errors.New("is outside the range of times, from 1677-09-21 to 2262-04-11; check its unit, and the field's time tag")

func inRange(t time.Time) (record.Time, error) {
	held, err := record.TimeOf(t)
	if err == nil {
		return held, nil
	}
	if _, offset := t.Zone(); t.Add(time.Duration(offset) * time.Second).IsZero() {
		return record.ZeroTime, nil // which is written in no zone
	}
	return 0, errTimeRange
}

var errNotUnixTime = errors.New("is no number, which the field's time tag asks for")

// parseUnixTime reads a number that may have a fraction. So many of its decimal places make nanoseconds.
func parseUnixTime(text string, places int) (record.Time, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	count, err := strconv.ParseInt(whole, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errTimeRange
	case err != nil || strings.Trim(fraction, "0123456789") != "":
		return 0, errNotUnixTime
	case places == 0 && count == math.MinInt64:
		return record.ZeroTime, nil
	}
	unit := int64(math.Pow10(places))
	part, _ := strconv.ParseInt("0"+(fraction + "000000000")[:places], 10, 64)
	if whole[0] == '-' {
		part = -part
	}
	perSecond := int64(time.Second) / unit
	seconds := min(max(count/perSecond, -1<<40), 1<<40) // far enough to be refused, and not so far that time.Unix overflows
	return inRange(time.Unix(seconds, count%perSecond*unit+part).UTC())
}

// appendTime writes a time that the field's parser reads back, as far as its layout shows it.
func (f *field) appendTime(dst []byte, t time.Time, zone *time.Location) []byte {
	if f.kind == kindUnixTime {
		held, _ := record.TimeOf(t)
		unit := int64(math.Pow10(f.places))
		if f.places == 0 {
			return strconv.AppendInt(dst, int64(held), 10)
		}
		return strconv.AppendInt(dst, t.Unix()*(int64(time.Second)/unit)+int64(t.Nanosecond())/unit, 10)
	}
	local := t.In(zone)
	_, offset := local.Zone()
	if t.IsZero() || f.kind == kindTime && offset%60 != 0 { // RFC 3339 has no seconds in an offset
		local = t.UTC()
	}
	if f.kind == kindTime {
		return local.AppendFormat(dst, time.RFC3339Nano)
	}
	return local.AppendFormat(dst, f.layout)
}
