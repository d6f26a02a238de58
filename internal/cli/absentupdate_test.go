package cli

import "testing"

func TestUpdatingEverythingKeepsTheChartOfAnAbsentAddon(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: v1.34}\naddons: [{name: web, state: absent, repo: "+agingRepo+", chart: web, version: ^1}]")
	a.run(0, "lock")
	a.chart("1.1.0")
	a.matches(a.run(0, "lock", "--update"), "nothing changed")
	a.matches(a.run(0, "lock", "--update=web"), `\(updated\)`)
}
