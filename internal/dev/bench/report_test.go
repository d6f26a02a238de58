package main

import "testing"

func TestARatioPairsTheRounds(t *testing.T) {
	for _, c := range []struct {
		a, b []float64
		want string
	}{
		// The ratio of the medians would be 1.50.
		{[]float64{2, 3, 20}, []float64{2, 1, 10}, "2.00 (1.00 to 3.00)"},
		{[]float64{1, 4}, []float64{2, 2}, "1.25 (0.50 to 2.00)"},
	} {
		if got := ratio(c.a, c.b); got != c.want {
			t.Errorf("ratio(%v, %v) = %s, want %s", c.a, c.b, got, c.want)
		}
	}
}
