package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// pair names a step, and the one that it is divided by.
type pair struct{ step, against string }

func wall(c cost) float64 { return c.wall.Seconds() }
func cpu(c cost) float64  { return c.cpu.Seconds() }
func peak(c cost) float64 { return float64(c.memory) / mib }

func report(out io.Writer, steps []step, pairs []pair, costs results) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\twall s\tCPU s\tpeak MiB\twritten MiB\ttransferred MiB\trequests")
	for _, s := range steps {
		of := func(figure func(cost) float64) float64 { return median(each(costs[s.name], figure)) }
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.0f\t%.1f\t%.1f\t%.0f\n", s.name, of(wall), of(cpu), of(peak),
			of(func(c cost) float64 { return float64(c.written) / mib }),
			of(func(c cost) float64 { return float64(c.transferred) / mib }),
			of(func(c cost) float64 { return float64(c.requests) }))
	}
	if len(pairs) > 0 {
		fmt.Fprintln(table, "\n\tagainst\twall\tCPU")
	}
	for _, p := range pairs {
		a, b := costs[p.step], costs[p.against]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", p.step, p.against, ratio(each(a, wall), each(b, wall)), ratio(each(a, cpu), each(b, cpu)))
	}
	return table.Flush()
}

func each(costs []cost, figure func(cost) float64) (figures []float64) {
	for _, c := range costs {
		figures = append(figures, figure(c))
	}
	return figures
}

// ratio divides round by round, and gives the median and the range.
func ratio(a, b []float64) string {
	var ratios []float64
	for i := range a {
		ratios = append(ratios, a[i]/b[i])
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
