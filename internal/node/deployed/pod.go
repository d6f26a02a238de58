package deployed

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

type pod struct {
	Metadata meta
	Spec     struct{ NodeName string }
	Status   struct {
		Conditions                               conditions
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	Name  string
	State struct {
		Waiting *struct{ Reason, Message string }
		Running *struct{}
	}
	LastState struct{ Terminated *struct{ ExitCode int } }
}

func (v *View) pods(ctx context.Context, namespace string, matches func(pod) bool) []pod {
	return slices.DeleteFunc(slices.Clone(list[pod](ctx, v, "/api/v1/namespaces/"+namespace+"/pods")), func(p pod) bool { return !matches(p) })
}

func (p pod) containers() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func (p pod) running() bool {
	return slices.ContainsFunc(p.containers(), func(c containerStatus) bool { return c.State.Running != nil })
}

func (p pod) lacksImage() bool {
	return slices.ContainsFunc(p.containers(), func(c containerStatus) bool {
		return c.State.Waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}, c.State.Waiting.Reason)
	})
}

// troubled reports whether the pod is neither ready nor terminating.
func (p pod) troubled() bool {
	return !p.Status.Conditions.holds("Ready") && p.Metadata.DeletionTimestamp == nil
}

// trouble says why a pod is troubled, or is "" if it is not.
func (v *View) trouble(p pod) string {
	if !p.troubled() {
		return ""
	}
	if refusal := p.Status.Conditions.find("PodScheduled", "False"); refusal != nil {
		return fmt.Sprintf("pod %s fits no node: %s", p.Metadata.Name, v.oneLine(refusal.Message))
	}
	where := fmt.Sprintf("pod %s on %s", p.Metadata.Name, p.Spec.NodeName)
	for _, c := range p.containers() {
		switch waiting, ended := c.State.Waiting, c.LastState.Terminated; {
		case ended != nil && ended.ExitCode != 0:
			return fmt.Sprintf("in %s, container %s is in CrashLoopBackOff or restarting, having exited with code %d", where, c.Name, ended.ExitCode)
		case waiting != nil && waiting.Reason != "PodInitializing":
			return strings.TrimSuffix(fmt.Sprintf("in %s, container %s is in %s: %s", where, c.Name, waiting.Reason, v.oneLine(waiting.Message)), ": ")
		}
	}
	return where + " is not ready"
}
