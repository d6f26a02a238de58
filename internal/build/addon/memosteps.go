package addon

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/format/kube"
)

func (m *memo) render(c *chart.Chart, release chart.Release) (chart.Rendered, error) {
	if m == nil {
		return c.Render(release)
	}
	key := m.keyOf("render", c, m.asRead(c, release))
	output, err := remember(m, key, func() (chart.Rendered, int, error) {
		m.renders++
		output, err := c.Render(release)
		return output, m.share(output.Files), err
	})
	if release.Run.Err() != nil {
		// The next Run must be stopped in the same way, which only rendering does.
		m.cost -= m.entries[key].cost
		delete(m.entries, key)
	}
	return output, err
}

// asRead leaves out of a release what the chart never looks at. Most charts then need one render for their values,
// where they would need one for each set of APIs and one for an upgrade.
func (m *memo) asRead(c *chart.Chart, release chart.Release) chart.Release {
	reads, _ := remember(m, memoKey{step: "reads", chart: c}, func() (chart.Reads, int, error) { return c.Reads(), 0, nil })
	reads = reads.With(fmt.Append(nil, release.Values, release.Set, release.Lookup))
	if !reads.APIVersions {
		release.APIVersions = nil
	}
	release.Upgrade = release.Upgrade && reads.Upgrade
	return release
}

func (m *memo) crds(c *chart.Chart, release chart.Release) ([]chart.File, error) {
	if has, _ := remember(m, memoKey{step: "has CRDs", chart: c}, func() (bool, int, error) { return c.HasCRDs(), 0, nil }); !has {
		return nil, nil
	}
	release.APIVersions = nil
	return remember(m, m.keyOf("CRDs", c, release), func() ([]chart.File, int, error) {
		files, err := c.CRDs(release)
		return files, m.share(files), err
	})
}

func (m *memo) parse(file chart.File) ([]kube.Object, error) {
	return remember(m, fileKey(file), func() ([]kube.Object, int, error) {
		objects, err := parseFile(file)
		return objects, parsedCost * len(file.Content), err
	})
}

// check remembers the outcome of a check of a chart that depends on nothing but its releases.
func (m *memo) check(step string, c *chart.Chart, releases []chart.Release, check func() error) error {
	_, err := remember(m, m.keyOf(step, c, releases...), func() (struct{}, int, error) { return struct{}{}, 0, check() })
	return err
}

// about is a result with the objects that it is about. Keeping them keeps other objects from getting their addresses.
type about[T any] struct {
	result  T
	objects []kube.Object
}

// objectsKey identifies objects by their addresses, which is enough because sites share the objects of an unchanged file.
func objectsKey(step string, objects ...kube.Object) memoKey {
	var addresses []byte
	for _, o := range objects {
		addresses = binary.LittleEndian.AppendUint64(addresses, uint64(reflect.ValueOf(o.Fields).Pointer()))
	}
	return memoKey{step: step, input: string(addresses)}
}

func (m *memo) discover(objects []kube.Object) (discover.Result, error) {
	known, err := remember(m, objectsKey("images", objects...), func() (about[discover.Result], int, error) {
		result, err := discover.Objects(objects)
		return about[discover.Result]{result, objects}, entryCost / 2 * (len(objects) + len(result.Found)), err
	})
	return discover.Result{Found: slices.Clone(known.result.Found), Skipped: known.result.Skipped}, err
}

// checkShape remembers only the problems of Kubernetes' own kinds, which do not depend on the other objects.
func (m *memo) checkShape(cluster *shape.Cluster, o kube.Object) []string {
	if _, builtin := shape.GoType(o); !builtin {
		return cluster.Check(o)
	}
	known, _ := remember(m, objectsKey("shape", o), func() (about[[]string], int, error) {
		return about[[]string]{cluster.Check(o), []kube.Object{o}}, 0, nil
	})
	return known.result
}
