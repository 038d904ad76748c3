package main

import (
	"strings"
	"testing"

	"github.com/clflow/clflow/bench/internal/work"
)

// shown is the terminal's text with its alignment and wrapping taken out.
func shown(t *testing.T, res *results) string {
	t.Helper()
	var text strings.Builder
	if err := res.writeText(&text); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func reported(t *testing.T, res *results) string {
	t.Helper()
	var page strings.Builder
	if err := res.writeReport(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func withTransfers(d device, seconds series) *results {
	res := &results{Device: d, Rounds: len(seconds)}
	for _, memory := range memories {
		for _, direction := range directions {
			res.Transfers = append(res.Transfers, transfer{Memory: memory, Direction: direction, Bytes: mib}.timed(seconds, d.Unified))
		}
	}
	return res
}

func TestMappingUnifiedMemoryHasNoRate(t *testing.T) {
	res := withTransfers(device{Unified: true}, series{{1e-3}, {1e-3}, {1e-3}, {1e-3, 1e-3}})
	expectContains(t, "the text", shown(t, res), "1 MiB 1.05 ±0% n=5 1.05 ±0% n=5 1000 µs ±0% n=5", "1 MiB 2.10 ±0% n=5")
	if table := res.transferSection().Tables[0]; table.Style(1) == nil || table.Style(2) != nil {
		t.Error("want lines for pageable and pinned memory only")
	}
	if warning := res.warning(); warning != "" {
		t.Errorf("quiet rounds got the warning %q", warning)
	}
}

func TestRoundsThatDisagreeAreMarked(t *testing.T) {
	res := withTransfers(device{}, series{{1e-3}, {1e-3}, {2e-3}, {1e-3}})
	const warning = "9 of 9 figures are marked ?: their rounds disagree"
	expectContains(t, "the text", shown(t, res), "1.05 ±50%? n=4", warning)
	expectContains(t, "the report", reported(t, res), `<td class="spread doubted">±50%? n=4</td>`, warning)
}

func TestOnlyTransfersBesideTheKernelCount(t *testing.T) {
	beside, alone := work.Timing{Rate: gb, Covered: 1, ByDevice: true}, work.Timing{Rate: 9 * gb, Covered: 0.5, ByDevice: true}
	res := &results{Overlap: []batchRate{
		newBatchRate(work.QueuedUpload, mib, [][]work.Timing{{beside, alone, alone}, {beside}, {alone}}, true),
		newBatchRate(work.QueuedDownload, mib, [][]work.Timing{{beside}, {alone}, {alone}}, true),
	}}
	expectContains(t, "the text", shown(t, res), "Timed by the device", "1 MiB 1.00 ±0% n=2 no overlap", "50% ±100%? n=3")
	res.Overlap[0].ByDevice = false
	expectContains(t, "the text", shown(t, res), "the device gives no times for them: upload.", "may have taken turns")
}

func TestDeviceNamesStayTextInTheReport(t *testing.T) {
	const name = `</title><b>"GPU" & co`
	res := withTransfers(device{Name: name, Platform: name, Driver: name}, series{{1e-3}})
	res.Peer = &res.Device
	res.Copies = []batchRate{newBatchRate(work.CopyToPeer, mib, [][]work.Timing{{{Rate: gb}}}, false)}
	page := reported(t, res)
	if n := strings.Count(page, "&lt;/title&gt;&lt;b&gt;&#34;GPU&#34; &amp; co"); n != 5 || strings.Contains(page, "<b>") {
		t.Errorf("the name is escaped in %d places of 5", n)
	}
}
