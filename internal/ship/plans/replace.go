package plans

import (
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

// maxFile is far above the size of the Plans with any number of keys.
const maxFile = 4 << 20

// Objection is the userfile.Objection to a file that holds anything but the Plans of a Rollout.
func Objection(path string) string {
	const foreign = "holds something other than bundler's Plans"
	data, err := bytesize.ReadFile(path, maxFile)
	if err != nil {
		return foreign
	}
	objects, err := kube.Parse(path, data)
	var names []string
	for _, object := range objects {
		names = append(names, object.String())
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "Plan/"+rolloutspec.ControlPlanePlan })
	if err != nil || !slices.Equal(names, []string{"Plan/" + rolloutspec.StagePlan, "Plan/" + rolloutspec.ServersPlan, "Plan/" + rolloutspec.AgentsPlan}) {
		return foreign
	}
	return ""
}
