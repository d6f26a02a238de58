package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	podLogsDir = "/var/log/pods"

	maxHelmLogs = 12
	maxHelmLog  = 128 << 10
)

type helmPod struct {
	Metadata struct {
		Namespace, Name   string
		CreationTimestamp time.Time
	}
	Status struct {
		Phase             string
		ContainerStatuses []struct{ RestartCount int }
	}
}

func (p helmPod) restarted() bool {
	return len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].RestartCount > 0
}

// mayHaveFailed includes a pod that succeeded after a restart. In newer RKE2 releases, the run after a failed one exits
// 0 and leaves the retry to a new Job.
func (p helmPod) mayHaveFailed() bool {
	return p.restarted() || p.Status.Phase != "Succeeded" && p.Status.Phase != "Pending"
}

// helmLogs gets the logs from the cluster or, failing that, from the Jobs that ran on this node.
func (c *collector) helmLogs(ctx context.Context) (files []File, err error) {
	if c.live {
		asking, cancel := context.WithTimeout(ctx, c.Patience)
		defer cancel()
		files, err = c.helmLogsOfCluster(asking)
		if err == nil {
			return files, nil
		}
		err = fmt.Errorf("using the logs in %s, since the cluster's are unavailable: %w", podLogsDir, err)
	}
	local, unread := c.helmLogsOfNode()
	return append(files, local...), errors.Join(err, unread)
}

func (c *collector) helmLogsOfCluster(ctx context.Context) (files []File, _ error) {
	printed, err := c.admin(ctx, "get", "pods", "--all-namespaces", "--selector="+rke2.ChartLabel, "--output=json")
	if err != nil {
		return nil, err
	}
	var list struct{ Items []helmPod }
	if err := json.Unmarshal(printed, &list); err != nil {
		return nil, fmt.Errorf("kubectl printed no list of pods: %w", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod helmPod) bool { return !pod.mayHaveFailed() })
	slices.SortStableFunc(pods, func(a, b helmPod) int { return b.Metadata.CreationTimestamp.Compare(a.Metadata.CreationTimestamp) })
	var failures []error
	for _, pod := range pods[:min(len(pods), maxHelmLogs)] {
		name := "helm/" + pod.Metadata.Namespace + "_" + pod.Metadata.Name
		args := []string{"logs", "--namespace=" + pod.Metadata.Namespace, pod.Metadata.Name, "--tail=500"}
		if printed, err := c.admin(ctx, args...); err != nil {
			failures = append(failures, err)
		} else {
			files = append(files, File{name + ".log", tail(withoutNotes(string(printed)), maxHelmLog)})
		}
		// A Job's container is restarted in place, so the run that failed may be the one before.
		if pod.restarted() {
			if printed, err := c.admin(ctx, append(args, "--previous")...); err == nil {
				files = append(files, File{name + ".previous.log", tail(withoutNotes(string(printed)), maxHelmLog)})
			}
		}
	}
	return files, errors.Join(failures...)
}

// helmPodDir matches the kubelet's NAMESPACE_POD_UID for a pod of a Helm Job.
var helmPodDir = regexp.MustCompile(`^[a-z0-9-]+_helm-(install|delete)-[a-z0-9.-]+_[a-z0-9-]+$`)

// helmLogsOfNode takes the newest logs. A log does not show whether its Job failed, but a failing Job keeps writing.
func (c *collector) helmLogsOfNode() (files []File, _ error) {
	type podLog struct {
		path, name string
		written    time.Time
	}
	var logs []podLog
	pods, err := c.disk.List(podLogsDir)
	failures := []error{err}
	for _, pod := range pods {
		if !helmPodDir.MatchString(pod.Name()) {
			continue
		}
		dir := podLogsDir + "/" + pod.Name() + "/helm"
		runs, err := c.disk.List(dir)
		failures = append(failures, err)
		for _, run := range runs {
			if info, err := run.Info(); err == nil && strings.HasSuffix(run.Name(), ".log") {
				logs = append(logs, podLog{dir + "/" + run.Name(), "helm/" + pod.Name() + "." + run.Name(), info.ModTime()})
			}
		}
	}
	slices.SortStableFunc(logs, func(a, b podLog) int { return b.written.Compare(a.written) })
	for _, log := range logs[:min(len(logs), maxHelmLogs)] {
		if text, err := c.readTail(log.path, maxHelmLog); err != nil {
			failures = append(failures, err)
		} else {
			files = append(files, File{log.name, withoutNotes(containerOutput(text))})
		}
	}
	return files, errors.Join(failures...)
}

// logEntry matches the start of a line in a container's log. P marks a piece of a longer line.
var logEntry = regexp.MustCompile(`^\S+ (stdout|stderr) ([FP]) ?`)

// containerOutput rejoins the lines that the runtime split, so that a secret is whole when it is scrubbed.
func containerOutput(log string) string {
	var out strings.Builder
	begun := map[string]string{}
	for line := range strings.Lines(log) {
		entry := logEntry.FindStringSubmatch(line)
		switch {
		case entry == nil:
			out.WriteString(line)
		case entry[2] == "P":
			begun[entry[1]] += strings.TrimSuffix(line[len(entry[0]):], "\n")
		default:
			out.WriteString(begun[entry[1]] + line[len(entry[0]):])
			delete(begun, entry[1])
		}
	}
	return out.String()
}

// notes matches a chart's NOTES.txt as Helm prints it, up to the exit in the Job's shell trace.
var notes = regexp.MustCompile(`(?ms)^NOTES:\r?\n.*?(^\+ exit|\z)`)

// withoutNotes removes a chart's notes, because they often give a password in prose that no pattern would find.
func withoutNotes(log string) string { return notes.ReplaceAllString(log, "NOTES: "+removed+"\n$1") }
