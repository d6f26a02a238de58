// Upgrade-controller stands in for system-upgrade-controller. It runs in a pod, looks at the
// Plans of its namespace every second, and makes the same Jobs and labels as the real one.
//
// Of a Plan it knows version, serviceAccountName, concurrency, nodeSelector, tolerations,
// jobActiveDeadlineSecs, prepare, cordon, drain and upgrade. It knows no channels, secrets or windows.
package main

import (
	"errors"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/incluster"
)

const (
	namespace = "system-upgrade"
	plansPath = "/apis/upgrade.cattle.io/v1/namespaces/" + namespace + "/plans"
	jobsPath  = "/apis/batch/v1/namespaces/" + namespace + "/jobs"
	nodesPath = "/api/v1/nodes"

	controllerLabel = "upgrade.cattle.io/controller"
	planLabel       = "upgrade.cattle.io/plan"
	nodeLabel       = "upgrade.cattle.io/node"
	versionLabel    = "upgrade.cattle.io/version"
)

type fields = map[string]any

type metadata struct {
	Name   string
	Labels map[string]string
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// object is as much of a Node or a Job as matters here.
type object struct {
	Metadata metadata
	Status   struct{ Conditions []condition }
}

type controller struct{ incluster.Client }

func main() {
	client, err := incluster.New()
	if err != nil {
		log.Fatal(err)
	}
	for ; ; time.Sleep(time.Second) {
		if err := (controller{client}).pass(); err != nil {
			log.Print(err)
		}
	}
}

func (c controller) pass() error {
	var plans struct{ Items []plan }
	var jobs struct{ Items []object }
	if err := errors.Join(c.Call(http.MethodGet, plansPath, nil, &plans), c.Call(http.MethodGet, jobsPath+"?labelSelector="+controllerLabel, nil, &jobs)); err != nil {
		return err
	}
	var errs []error
	for _, job := range jobs.Items {
		if !slices.ContainsFunc(plans.Items, func(p plan) bool { return p.owns(job) }) {
			errs = append(errs, c.Call(http.MethodDelete, jobsPath+"/"+job.Metadata.Name+"?propagationPolicy=Background", nil, nil))
		}
	}
	for _, p := range plans.Items {
		errs = append(errs, c.advance(p, jobs.Items))
	}
	return errors.Join(errs...)
}

// advance labels the nodes whose Jobs have succeeded, and gives their places to others.
// A node whose Job has failed keeps its place, and gets a new Job once that one has expired or been deleted.
func (c controller) advance(p plan, jobs []object) error {
	var nodes struct{ Items []object }
	if err := c.Call(http.MethodGet, nodesPath+"?"+p.unfinishedQuery(), nil, &nodes); err != nil {
		return err
	}
	applying := p.choose(nodes.Items)
	if status := p.statusWith(applying); !status.equal(p.Status) {
		if err := c.Call(http.MethodPatch, plansPath+"/"+p.Metadata.Name+"/status", fields{"status": status}, nil); err != nil {
			return err
		}
	}
	var errs []error
	for _, node := range applying {
		at := slices.IndexFunc(jobs, func(job object) bool { return p.owns(job) && job.Metadata.Labels[nodeLabel] == node })
		switch {
		case at < 0:
			log.Printf("Starting %s on %s", p.Metadata.Name, node)
			errs = append(errs, c.Call(http.MethodPost, jobsPath, p.job(node), nil))
		case slices.Contains(jobs[at].Status.Conditions, condition{"Complete", "True"}):
			done := fields{"metadata": fields{"labels": fields{p.hashLabel(): p.hash()}}}
			if p.Spec.Cordon || p.Spec.Drain != nil {
				done["spec"] = fields{"unschedulable": nil}
			}
			errs = append(errs, c.Call(http.MethodPatch, nodesPath+"/"+node, done, nil))
		}
	}
	return errors.Join(errs...)
}
