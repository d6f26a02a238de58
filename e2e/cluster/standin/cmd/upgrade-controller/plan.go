package main

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

type plan struct {
	Metadata metadata
	Spec     struct {
		Version, ServiceAccountName string
		Concurrency                 int
		JobActiveDeadlineSecs       *int
		NodeSelector                struct {
			MatchLabels      map[string]string
			MatchExpressions []struct {
				Key, Operator string
				Values        []string
			}
		}
		Tolerations []fields
		Prepare     *step
		Cordon      bool
		Drain       *struct{ Force bool }
		Upgrade     step
	}
	Status status
}

// step is one of a Plan's containers.
type step struct {
	Image         string
	Command, Args []string
	Envs          []fields
}

type status struct {
	LatestVersion string      `json:"latestVersion"`
	LatestHash    string      `json:"latestHash"`
	Applying      []string    `json:"applying"`
	Conditions    []condition `json:"conditions"`
}

func (s status) equal(other status) bool {
	return s.LatestHash == other.LatestHash && slices.Equal(s.Applying, other.Applying)
}

func (p plan) version() string { return strings.ReplaceAll(p.Spec.Version, "+", "-") }

// hash is what a node is labelled with when it is done. No other change to a Plan starts it anew.
func (p plan) hash() string {
	return fmt.Sprintf("%x", sha256.Sum224([]byte(p.version()+p.Spec.ServiceAccountName)))
}

func (p plan) hashLabel() string { return "plan.upgrade.cattle.io/" + p.Metadata.Name }

func (p plan) owns(job object) bool { return job.Metadata.Labels[p.hashLabel()] == p.hash() }

func (p plan) statusWith(applying []string) status {
	complete := condition{"Complete", "True"}
	if len(applying) > 0 {
		complete.Status = "False"
	}
	return status{p.version(), p.hash(), applying, []condition{{"LatestResolved", "True"}, complete}}
}

// unfinishedQuery selects the Plan's nodes that are neither done nor disabled.
func (p plan) unfinishedQuery() string {
	terms := []string{fmt.Sprintf("%s notin (disabled,%s)", p.hashLabel(), p.hash())}
	for key, value := range p.Spec.NodeSelector.MatchLabels {
		terms = append(terms, key+"="+value)
	}
	for _, e := range p.Spec.NodeSelector.MatchExpressions {
		switch e.Operator {
		case "Exists":
			terms = append(terms, e.Key)
		case "DoesNotExist":
			terms = append(terms, "!"+e.Key)
		default:
			terms = append(terms, fmt.Sprintf("%s %s (%s)", e.Key, strings.ToLower(e.Operator), strings.Join(e.Values, ",")))
		}
	}
	return url.Values{"labelSelector": {strings.Join(terms, ",")}}.Encode()
}

// choose keeps the nodes that have a place, and fills the free places by name. The real controller's order is arbitrary.
func (p plan) choose(unfinished []object) []string {
	var placed, waiting []string
	for _, node := range unfinished {
		if name := node.Metadata.Name; slices.Contains(p.Status.Applying, name) {
			placed = append(placed, name)
		} else {
			waiting = append(waiting, name)
		}
	}
	free := min(max(p.Spec.Concurrency-len(placed), 0), len(waiting))
	return slices.Sorted(slices.Values(append(placed, waiting[:free]...)))
}
