package main

import (
	"fmt"
	"os"
	"path"
	"strings"
)

// job has the limits that the real controller's manifest sets. Its images are pulled only if they are not present.
func (p plan) job(node string) fields {
	labels := fields{
		controllerLabel: "system-upgrade-controller", planLabel: p.Metadata.Name, nodeLabel: node,
		versionLabel: p.version(), p.hashLabel(): p.hash(),
	}
	spec := fields{
		"backoffLimit": 99, "ttlSecondsAfterFinished": 900, "activeDeadlineSeconds": 900, "podReplacementPolicy": "Failed",
		"template": fields{"metadata": fields{"labels": labels}, "spec": p.pod(node)},
	}
	if deadline := p.Spec.JobActiveDeadlineSecs; deadline != nil {
		spec["activeDeadlineSeconds"] = *deadline
		if *deadline == 0 {
			delete(spec, "activeDeadlineSeconds")
		}
	}
	name := fmt.Sprintf("apply-%s-on-%s-with-%.10s", p.Metadata.Name, node, p.hash())
	return fields{"apiVersion": "batch/v1", "kind": "Job", "metadata": fields{"name": name, "labels": labels}, "spec": spec}
}

func (p plan) pod(node string) fields {
	upgrade := p.container("upgrade", p.Spec.Upgrade)
	upgrade["securityContext"] = fields{"privileged": true}
	cordoned := fields{"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}
	// Two versions of a Plan never run on one node at once.
	alone := fields{"topologyKey": "kubernetes.io/hostname", "labelSelector": fields{"matchLabels": fields{planLabel: p.Metadata.Name}}}
	return fields{
		"hostIPC": true, "hostPID": true, "hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet", "restartPolicy": "Never",
		"serviceAccountName": p.Spec.ServiceAccountName,
		"nodeSelector":       fields{"kubernetes.io/hostname": node},
		"affinity":           fields{"podAntiAffinity": fields{"requiredDuringSchedulingIgnoredDuringExecution": []fields{alone}}},
		"tolerations":        append([]fields{cordoned}, p.Spec.Tolerations...),
		"volumes":            []fields{{"name": "host-root", "hostPath": fields{"path": "/", "type": "Directory"}}},
		"initContainers":     p.initContainers(node),
		"containers":         []fields{upgrade},
	}
}

func (p plan) initContainers(node string) (containers []fields) {
	if p.Spec.Prepare != nil {
		containers = append(containers, p.container("prepare", *p.Spec.Prepare))
	}
	kubectl := step{Image: os.Getenv("SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE")}
	switch {
	case p.Spec.Drain != nil:
		kubectl.Args = []string{
			"drain", node, "--pod-selector=!" + controllerLabel, "--ignore-daemonsets", "--delete-emptydir-data", fmt.Sprint("--force=", p.Spec.Drain.Force),
		}
	case p.Spec.Cordon:
		kubectl.Args = []string{"cordon", node}
	default:
		return containers
	}
	return append(containers, p.container(kubectl.Args[0], kubectl))
}

func (p plan) container(name string, s step) fields {
	if !strings.ContainsAny(path.Base(s.Image), ":@") {
		s.Image += ":" + p.version()
	}
	fromPod := func(name, field string) fields {
		return fields{"name": name, "valueFrom": fields{"fieldRef": fields{"fieldPath": field}}}
	}
	env := []fields{
		fromPod("SYSTEM_UPGRADE_NODE_NAME", "spec.nodeName"),
		fromPod("SYSTEM_UPGRADE_POD_NAME", "metadata.name"),
		fromPod("SYSTEM_UPGRADE_POD_UID", "metadata.uid"),
		{"name": "SYSTEM_UPGRADE_PLAN_NAME", "value": p.Metadata.Name},
		{"name": "SYSTEM_UPGRADE_PLAN_LATEST_HASH", "value": p.hash()},
		{"name": "SYSTEM_UPGRADE_PLAN_LATEST_VERSION", "value": p.version()},
	}
	return fields{
		"name": name, "image": s.Image, "imagePullPolicy": "IfNotPresent", "command": s.Command, "args": s.Args,
		"env": append(env, s.Envs...), "volumeMounts": []fields{{"name": "host-root", "mountPath": "/host"}},
	}
}
