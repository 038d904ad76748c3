package main

import "fmt"

// A cell is a figure as it is shown.
type cell struct {
	Value, Spread, Count string
	Doubted              bool
	point                *point // nil if it is not plotted
}

func newCell(value string, e estimate) cell {
	return cell{Value: value, Spread: formatSpread(e), Count: fmt.Sprint("n=", e.Samples), Doubted: e.Disagree}
}

func timeCell(e estimate, unit string) cell { return newCell(formatFigure(e.Median)+unit, e) }

func rateCell(e estimate) cell {
	c := newCell(formatFigure(e.Median), e)
	c.point = &point{e.Median, e.Low, e.High}
	return c
}

func shareCell(e estimate) cell {
	c := newCell(fmt.Sprintf("%.0f%%", 100*e.Median), e)
	c.point = &point{100 * e.Median, 100 * e.Low, 100 * e.High}
	return c
}

func formatSpread(e estimate) string {
	if len(e.Rounds) < 2 {
		return "±n/a"
	}
	return fmt.Sprintf("±%.0f%%", 100*e.spread())
}

// formatBytes is exact, so that a size reads as it was typed and no two look alike.
func formatBytes(n int) string {
	for _, unit := range []struct {
		bytes int
		name  string
	}{{1 << 30, "GiB"}, {1e9, "GB"}, {mib, "MiB"}, {1e6, "MB"}, {kib, "KiB"}, {1e3, "kB"}} {
		if n%unit.bytes == 0 {
			return fmt.Sprintf("%d %s", n/unit.bytes, unit.name)
		}
	}
	return fmt.Sprintf("%d B", n)
}

// formatFigure keeps three digits.
func formatFigure(x float64) string {
	switch {
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	case x >= 1:
		return fmt.Sprintf("%.2f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}
