package cli

import (
	"errors"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestADiskThatWouldIgnoreAPasswordIsNotGivenOne(t *testing.T) {
	t.Parallel()
	released := ocitest.Must(diskfile.DecodeContents([]byte(`{"version": 1, "name": "edge"}`)))
	_, err := new(flashOptions).passwordFor(released, "$6$salt$hash", nil)
	expect.Error(t, err, failure.Input, "would ignore --password-file")
}

func TestACopyWithoutItsTokenNeedsAWayInThatFirstBootDoesNotOpen(t *testing.T) {
	t.Parallel()
	var o flashOptions
	closed, agent := diskfile.Contents{ClosedAtFirst: true}, diskfile.Node{Name: "w1", Joins: true}
	expect.Error(t, o.checkWayIn(closed, agent, given{}), failure.Input, "nobody could log in", "--token-file")
	if err := errors.Join(
		o.checkWayIn(closed, agent, given{token: "token"}), o.checkWayIn(closed, agent, given{password: "$6$salt$hash"}),
		o.checkWayIn(closed, diskfile.Node{}, given{}), o.checkWayIn(diskfile.Contents{}, agent, given{}),
	); err != nil {
		t.Error(err)
	}
}
