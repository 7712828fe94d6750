package report

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"podagent/bench/internal/results"
)

// The layout, in pixels.
const (
	margin      = 20
	panelWidth  = 440
	panelsInRow = 2
	labelWidth  = 160
	longestBar  = 205
	lineHeight  = 22
	barHeight   = 14
)

// The chart has a background of its own, so it is legible even where the page's scheme is not the reader's.
const chartStyle = `text{font:13px sans-serif;fill:#24292f}.title{font-weight:bold;font-size:14px}.note{font-size:12px}
.card{fill:#fff;stroke:#8c959f}.agent{fill:#2f81f7}.floor{fill:#9aa4af}.peer{fill:#e08a2e}.spread{stroke:#24292f}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.card{fill:#0d1117}.floor{fill:#6e7681}.spread{stroke:#e6edf3}}`

type panel struct {
	title string
	bars  []results.Series
}

// Chart returns an SVG with a panel of bars for each metric that contenders are compared by.
func Chart(run *results.Run) []byte {
	var body strings.Builder
	top := margin
	for row := range slices.Chunk(panels(run), panelsInRow) {
		lines := 0
		for i, p := range row {
			p.draw(&body, margin+i*panelWidth, top)
			lines = max(lines, len(p.bars))
		}
		top += (lines + 2) * lineHeight
	}
	for _, note := range []string{fmt.Sprintf("Shorter is better. Bars are medians, and lines the 10th to 90th percentile. Many pods are %d.", run.Pods), run.Machine} {
		fmt.Fprintf(&body, `<text class="note" x="%d" y="%d">%s</text>`+"\n", margin, top, html.EscapeString(note))
		top += lineHeight
	}
	width := 2*margin + panelsInRow*panelWidth
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>podagent beside its floors and its peers</title>
<style>%[3]s</style>
<rect class="card" x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="6"/>
%[6]s</svg>
`, width, top, chartStyle, width-1, top-1, &body)
}

func panels(run *results.Run) (all []panel) {
	for _, c := range compared {
		p := panel{title: c.heading()}
		for _, contender := range results.Contenders {
			if series := run.Find(results.Key{Metric: c.metric, Contender: contender}); len(series.Samples) > 0 || series.Gap.Kind == results.Failed {
				p.bars = append(p.bars, series)
			}
		}
		if len(p.bars) > 0 {
			all = append(all, p)
		}
	}
	return all
}

// pixelsPerUnit fits the longest bar, unless that would flatten all the others: then it is cut.
func (p panel) pixelsPerUnit() float64 {
	const outlier = 4
	var ends []float64
	for _, bar := range p.bars {
		if len(bar.Samples) > 0 {
			_, high := bar.Samples.Spread()
			ends = append(ends, high)
		}
	}
	slices.Sort(ends)
	switch last := len(ends) - 1; {
	case last < 0 || ends[last] == 0:
		return 0
	case last >= 3 && ends[last-1] > 0 && ends[last] > outlier*ends[last-1]:
		return longestBar / (1.25 * ends[last-1])
	default:
		return longestBar / ends[last]
	}
}

func (p panel) draw(svg *strings.Builder, left, top int) {
	fmt.Fprintf(svg, `<text class="title" x="%d" y="%d">%s</text>`+"\n", left, top+barHeight, html.EscapeString(p.title))
	scale := p.pixelsPerUnit()
	for i, bar := range p.bars {
		fmt.Fprintf(svg, `<g transform="translate(%d %d)"><text x="-8" y="12" text-anchor="end">%s</text>`,
			left+labelWidth, top+(i+1)*lineHeight+4, bar.Contender.Title())
		drawBar(svg, bar, scale)
		svg.WriteString("</g>\n")
	}
}

func drawBar(svg *strings.Builder, bar results.Series, scale float64) {
	if len(bar.Samples) == 0 {
		fmt.Fprintf(svg, `<text y="12">%s</text>`, bar.Gap.Kind)
		return
	}
	class := "agent"
	switch {
	case bar.Contender.IsFloor():
		class = "floor"
	case bar.Contender.IsPeer():
		class = "peer"
	}
	median := bar.Samples.Median()
	low, high := bar.Samples.Spread()
	x := func(value float64) float64 { return min(max(value*scale, 1), longestBar) }
	fmt.Fprintf(svg, `<rect class="%s" width="%.1f" height="%d"/>`, class, x(median), barHeight)
	if median*scale > longestBar+1 {
		fmt.Fprintf(svg, `<path class="card" d="M%d -1h5l-6 %dh-5z" style="stroke:none"/>`, longestBar-16, barHeight+2)
	} else {
		fmt.Fprintf(svg, `<path class="spread" d="M%.1f %dH%.1f"/>`, x(low), barHeight/2, x(high))
	}
	fmt.Fprintf(svg, `<text x="%.1f" y="12">%s</text>`, x(high)+6, figure(median))
}
