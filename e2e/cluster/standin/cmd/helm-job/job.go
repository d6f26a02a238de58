package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
)

type job struct {
	name, namespace string
	// flags are the controller's, for helm install or helm upgrade.
	flags                    []string
	checksRevision, hasRetry bool
}

func (j job) remove() error {
	current := j.status()
	if current.Version == 0 {
		report("No helm chart installed; nothing to delete")
	} else if j.isExpected(current) {
		report("Uninstalling helm chart")
		// The controller looks whether the release has gone, and tries again.
		_ = j.uninstall()
	}
	return nil
}

func (j job) converge() error {
	current := j.status()
	if current.Version == 0 {
		return j.install()
	}
	if !j.isExpected(current) {
		return nil
	}
	status := current.Info.Status
	if slices.Contains([]string{"pending-install", "pending-upgrade", "pending-rollback", "superseded", "uninstalling"}, status) {
		report("Resetting helm release status from '%s' to 'failed'", status)
		if err := j.markFailed(current.Version); err != nil {
			fmt.Println(err)
		}
		if status == "pending-upgrade" || status == "superseded" {
			report("Retrying upgrade of helm chart")
			return j.deploy("upgrade", current)
		}
		status = "failed"
	}
	switch status {
	case "deployed":
		report("Upgrading helm chart")
		return j.deploy("upgrade", current)
	case "failed", "unknown":
		return j.afterFailure(current, status)
	}
	return j.install()
}

func (j job) install() error {
	report("Installing helm chart")
	return j.deploy("install", release{})
}

func (j job) afterFailure(current release, status string) error {
	switch policy := cmp.Or(os.Getenv("FAILURE_POLICY"), "reinstall"); {
	case policy == "reinstall":
		report("Uninstalling %s helm chart", status)
		_ = j.uninstall()
		return j.install()
	case !j.hasRetry:
		report("Release status is '%s' and failure policy is '%s', not 'reinstall'; waiting for operator intervention", status, policy)
	case policy == "retry":
		// klipper-helm succeeds here whatever Helm says. The controller sees the release's status, and makes a new Job.
		report("Upgrading %s from failed state", j.name)
		_ = j.deploy("upgrade", current)
		return nil
	default:
		report("Release status is '%s' and failure policy is '%s'; waiting for operator intervention", status, policy)
	}
	return errors.New("the release is left as it is")
}

func (j job) isExpected(current release) bool {
	expected := os.Getenv("EXPECTED_RELEASE_REVISION")
	if !j.checksRevision || expected == "" || expected == strconv.Itoa(current.Version) {
		return true
	}
	report("Current release revision %d does not match expected revision %s", current.Version, expected)
	return false
}
