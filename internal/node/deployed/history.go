package deployed

import (
	"reflect"
	"slices"
	"time"
)

// noticeTime is ample for the keeper to act on a finished revision. The controller may run Helm again sooner, as when
// a Job's pod reads a new chart just before the controller replaces that Job.
const noticeTime = time.Hour

// passedOver reports whether history[i] is a successful revision that the next replaced so soon that the repairs which
// were due after it may still be due. A revision that stood for longer closes what came before, so that an old failure,
// whose objects may belong to someone else by now, is left alone.
func (r *release) passedOver(i int) bool {
	each := r.history[i]
	if each.failed() || each.addedByKeeper() && each.Info.Description != describeValues {
		return false
	}
	return i == len(r.history)-1 || r.history[i+1].secret.CreationTimestamp.Sub(each.secret.CreationTimestamp) < noticeTime
}

// failures lists, newest first, the failed attempts at other revisions that are not undone.
func (r *release) failures() (failures []*record) {
	var succeeded []*record
	for i, each := range slices.Backward(r.history) {
		switch {
		case each.failed():
			// Once a retry has succeeded, Helm itself removes that revision's objects at the next upgrade.
			if !r.wanted.matchesRecord(each) && !slices.ContainsFunc(succeeded, each.sameInput) {
				failures = append(failures, each)
			}
		case r.passedOver(i):
			succeeded = append(succeeded, each)
		case each.Info.Description != describeRetry:
			return failures
		}
	}
	return failures
}

// installedByUpgrade reports whether the first install failed, and an upgrade by the keeper or by a retry completed it.
func (r *release) installedByUpgrade() bool {
	end := len(r.history)
	for end > 0 && r.passedOver(end-1) {
		end--
	}
	if end < len(r.history)-1 && r.history[0].Version > 1 {
		// Helm keeps ten records, and spares only the deployed one. So a good install's may have gone since.
		return false
	}
	return end > 0 && neverSucceeded(r.history[:end]) && (r.retries() || r.history[end-1].addedByKeeper())
}

func neverSucceeded(records []*record) bool {
	return !slices.ContainsFunc(records, func(each *record) bool { return !each.failed() && each.Info.Description != describeFirst })
}

// sameInput reports whether Helm made both records from one chart and the same values.
func (r *record) sameInput(other *record) bool {
	return reflect.DeepEqual(r.Chart, other.Chart) && reflect.DeepEqual(r.Config, other.Config)
}
