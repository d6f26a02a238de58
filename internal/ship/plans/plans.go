// Package plans writes what rolls a bundle, an update or site files out to a cluster:
// system-upgrade-controller's Plans, and the image that their Jobs run.
package plans

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/store"
)

// stageAtOnce limits the load on the site's registry, since each node that stages pulls the whole image.
const stageAtOnce = 4

// Rollout is all that the Plans depend on.
type Rollout struct {
	Namespace, ServiceAccount string
	// Image has a digest. The cluster checks no signature, so that is what ties the Plans to what was signed.
	Image imageref.Reference
	// RKE2 is empty if the image holds only site files.
	RKE2 string
	// Trusted holds, as PEM, the public keys against which hosts verify the bundle and their site file.
	Trusted []string
	// Attempt counts from 1. From the second attempt on, a disk retries an update that it has fallen back from.
	Attempt int
	// Patience is how long each node has to get healthy after its switch.
	Patience time.Duration
	// ForceDrain lets the drain of an agent delete pods that have no controller.
	ForceDrain bool
	// Split adds a Plan, so that some servers may run only etcd, and others only the control plane.
	Split bool
}

// Version names the rollout. It covers every setting, since the controller reruns a Plan only when its version changes.
func (r Rollout) Version() string {
	settings := fmt.Appendf(nil, "%s %q %d %s %t", r.Image, r.Trusted, r.Attempt, r.Patience, r.ForceDrain)
	if r.Split {
		settings = append(settings, " split"...)
	}
	// The version becomes the value of a label, which cannot hold a plus sign.
	return strings.ReplaceAll(cmp.Or(r.RKE2, "sites"), "+", "-") + "-" + store.BlobOf(settings).Digest.Short()
}

type spec struct {
	Version            string `json:"version"`
	ServiceAccountName string `json:"serviceAccountName"`
	Concurrency        int    `json:"concurrency"`
	// Deadline is 0, for none: a Job waits for as long as the others take.
	Deadline     int `json:"jobActiveDeadlineSecs"`
	NodeSelector struct {
		MatchExpressions []requirement `json:"matchExpressions"`
	} `json:"nodeSelector"`
	Tolerations []requirement `json:"tolerations"`
	// The controller runs Prepare, then Upgrade. Its own drain is not used, since it would drain even for a change that restarts nothing.
	Prepare *container `json:"prepare,omitempty"`
	Upgrade *container `json:"upgrade"`
}

type requirement struct {
	Key      string   `json:"key,omitempty"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

type container struct {
	Image string     `json:"image"`
	Args  []string   `json:"args"`
	Envs  []variable `json:"envs,omitempty"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// YAML returns the Plans.
func (r Rollout) YAML() ([]byte, error) {
	stage := r.spec(stageAtOnce)
	stage.Upgrade = r.step("stage")
	for i, key := range r.Trusted {
		name := "BUNDLER_TRUSTED_" + strconv.Itoa(i+1)
		stage.Upgrade.Args = append(stage.Upgrade.Args, "--key=env://"+name)
		stage.Upgrade.Envs = append(stage.Upgrade.Envs, variable{name, key})
	}
	if r.Attempt > 1 {
		stage.Upgrade.Args = append(stage.Upgrade.Args, "--retry")
	}

	has := func(label string) requirement { return requirement{Key: label, Operator: "Exists"} }
	lacks := func(label string) requirement { return requirement{Key: label, Operator: "DoesNotExist"} }
	plans := []kube.Object{r.plan(rolloutspec.StagePlan, stage)}
	if r.Split {
		plans = append(plans, r.activation(rolloutspec.Servers, has(rolloutspec.EtcdLabel)),
			r.activation(rolloutspec.ControlPlane, has(rolloutspec.ControlPlaneLabel), lacks(rolloutspec.EtcdLabel)))
	} else {
		plans = append(plans, r.activation(rolloutspec.Servers, has(rolloutspec.ControlPlaneLabel)))
	}
	return kube.Encode(append(plans, r.activation(rolloutspec.Agents, lacks(rolloutspec.ControlPlaneLabel), lacks(rolloutspec.EtcdLabel))))
}

// activation returns the Plan that switches the nodes of a tier.
func (r Rollout) activation(tier rolloutspec.Tier, nodes ...requirement) kube.Object {
	// A node whose Job fails still counts towards the Plan's concurrency, so a concurrency of 1 stops the rollout there.
	s, id := r.spec(1, nodes...), "--id="+r.Version()
	s.Prepare, s.Upgrade = r.step("wait", string(tier), id), r.step("activate", id, "--wait="+r.Patience.String())
	if r.Split {
		s.Prepare.Args = append(s.Prepare.Args, "--split-servers")
	}
	// Servers are not cordoned, since a lone server that fell back would stay cordoned, with nowhere to run its pods.
	if tier == rolloutspec.Agents {
		s.Upgrade.Args = append(s.Upgrade.Args, "--drain")
		if r.ForceDrain {
			s.Upgrade.Args = append(s.Upgrade.Args, "--force-drain")
		}
	}
	return r.plan(tier.Plan(), s)
}

func (r Rollout) spec(concurrency int, nodes ...requirement) spec {
	s := spec{Version: r.Version(), ServiceAccountName: r.ServiceAccount, Concurrency: concurrency, Tolerations: []requirement{{Operator: "Exists"}}}
	s.NodeSelector.MatchExpressions = append([]requirement{{rolloutspec.OSLabel, "In", []string{"linux"}}}, nodes...)
	return s
}

func (r Rollout) step(args ...string) *container {
	return &container{Image: r.Image.String(), Args: args}
}

func (r Rollout) plan(name string, s spec) kube.Object {
	return kube.Object{Fields: kube.Fields{
		"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan",
		"metadata": kube.Fields{"name": name, "namespace": r.Namespace},
		"spec":     s,
	}}
}
