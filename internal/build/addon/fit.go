package addon

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
)

// fit checks that RKE2 and Helm can store the chart that r has rendered, and lifts its CRDs only if they cannot.
func (r *renderer) fit(a *Addon) error {
	if a.atSite {
		return r.fitAtSite(*a)
	}
	err := r.checkSize(r.chart)
	if !errors.Is(err, chart.ErrTooLarge) || !r.chart.HasCRDs() {
		return err
	}
	// A locked build lifts the CRDs without rendering, so they must follow from the add-on's own values.
	if err := a.liftAsLocked(); err != nil {
		return err
	}
	own := a.lifted
	a.lift(r.crds)
	if !reflect.DeepEqual(own.crds, a.lifted.crds) {
		return fmt.Errorf("bundler installs the CRDs of this large chart itself, and HelmChartConfig/%s turns a subchart with CRDs on or off; "+
			"move that value to the add-on's values", a.Name)
	}
	return r.checkLifted(*a)
}

// fitAtSite checks that the chart works at a site in the form in which the bundle delivers it to all of them.
func (r *renderer) fitAtSite(a Addon) error {
	const remedy = "one bundle serves every site, so move the values that %s to the profile"
	if !a.LiftsCRDs() {
		err := r.checkSize(r.chart)
		if errors.Is(err, chart.ErrTooLarge) && r.chart.HasCRDs() {
			return fmt.Errorf("%w\nbundler can deliver its CRDs separately, but "+remedy, err, "make it this large")
		}
		return err
	}
	own := a
	own.lift(r.crds)
	if !slices.EqualFunc(own.lifted.crds, a.lifted.crds, func(x, y kube.Object) bool { return x.Origin == y.Origin && identify(x) == identify(y) }) {
		return fmt.Errorf("bundler installs the CRDs of this large chart itself, and the site's values change which those are; "+remedy,
			"turn a subchart with CRDs on or off")
	}
	return r.checkLifted(a)
}

func (r *renderer) checkSize(c *chart.Chart) error {
	return r.memo.check("size", c, []chart.Release{r.release}, func() error { return c.CheckSize(r.release, r.output) })
}

func (r *renderer) checkLifted(a Addon) error {
	if err := r.checkSize(a.lifted.chart); err != nil {
		return err
	}
	return r.memo.check("without CRDs", r.chart, r.succeeded, func() error { return r.chart.CheckWithoutCRDs(r.succeeded) })
}
