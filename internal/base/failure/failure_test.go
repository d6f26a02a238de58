package failure_test

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

// refusal joins a class through its Is method.
type refusal struct{}

func (refusal) Error() string        { return "refused" }
func (refusal) Is(target error) bool { return target == failure.Network }

func TestKindOfFindsTheMostSeriousKind(t *testing.T) {
	t.Parallel()
	input, network, verification := failure.Input.Errorf("a"), failure.Network.Errorf("b"), failure.Verification.Errorf("c")
	for name, c := range map[string]struct {
		err  error
		want failure.Kind
	}{
		"nil":                       {nil, ""},
		"unmarked":                  {errors.New("bad input"), ""},
		"wrapped":                   {fmt.Errorf("while reading: %w", input), failure.Input},
		"an error type":             {refusal{}, failure.Network},
		"network over input":        {errors.Join(input, network), failure.Network},
		"verification over network": {errors.Join(network, verification, input), failure.Verification},
		"inside a lesser kind":      {failure.Input.Errorf("a: %w", verification), failure.Verification},
	} {
		if kind, ok := failure.KindOf(c.err); kind != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %q, %v", name, kind, ok)
		}
	}
}

func TestAKindChangesNeitherTheTextNorTheCause(t *testing.T) {
	t.Parallel()
	cause := &fs.PathError{Op: "open", Path: "a", Err: fs.ErrNotExist}
	for _, err := range []error{failure.Input.Mark(cause), failure.Input.Errorf("%w", cause)} {
		found, _ := errors.AsType[*fs.PathError](err)
		if err.Error() != cause.Error() || found != cause || !errors.Is(err, failure.Input) || errors.Is(err, failure.Network) {
			t.Errorf("got %#v", err)
		}
	}
}

func TestMarkLeavesNilAndAnEarlierKindAlone(t *testing.T) {
	t.Parallel()
	if err := failure.Input.Mark(nil); err != nil {
		t.Errorf("nil became %#v", err)
	}
	if kind, _ := failure.KindOf(failure.Verification.Mark(failure.Input.Errorf("a"))); kind != failure.Input {
		t.Errorf("got %q", kind)
	}
}

func TestUnfinishedAddsItsRemedyAndKeepsTheKind(t *testing.T) {
	t.Parallel()
	err := failure.Unfinished{Cause: failure.Network.Errorf("cut off"), Remedy: "run it again"}
	if err.Error() != "cut off\nrun it again" || !errors.Is(err, failure.Network) {
		t.Errorf("got %q", err)
	}
}

func TestNoSpace(t *testing.T) {
	t.Parallel()
	for errno, want := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EIO: false} {
		if got := failure.NoSpace(&fs.PathError{Op: "write", Path: "a", Err: errno}); got != want {
			t.Errorf("%v: got %v", errno, got)
		}
	}
}
