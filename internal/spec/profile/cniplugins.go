package profile

import (
	"regexp"
)

const defaultCNIPlugins = "1.7.1"

var cniPluginsShape = object("cniPlugins", "The CNI reference plugins. Without this section, none are bundled.",
	text("version", "The version that the bin symlink points to. Default: "+defaultCNIPlugins+"."),
	texts("keep", "Other versions to install as well."),
	text("root", "The directory that holds bin and one directory for each version. Default: /opt/cni."),
	text("mode", "The octal mode of root and of each version's directory. Default: 0755."),
	text("owner", "The user that owns them, by name or number. Default: root."),
	text("group", "The group that owns them, by name or number. Default: root."),
)

func readCNIPlugins(v value) *CNIPlugins {
	if !v.IsSet() {
		return nil
	}
	c := &CNIPlugins{
		Version: defaultCNIPlugins, Root: nodePath(v.Get("root"), "/opt/cni"), Mode: mode(v.Get("mode"), 0o755),
		Owner: account(v.Get("owner")), Group: account(v.Get("group")),
	}
	if v.Get("version").IsSet() {
		c.Version = pluginsVersion(v.Get("version"))
	}
	for _, item := range v.Get("keep").Items() {
		if version := pluginsVersion(item); version != c.Version {
			c.Keep = append(c.Keep, version)
		}
	}
	c.Keep = sortedSet(c.Keep)
	return c
}

var pluginsPattern = regexp.MustCompile(`^[vV]?(\d{1,4}\.\d{1,4}\.\d{1,4})$`)

func pluginsVersion(v value) string {
	match := pluginsPattern.FindStringSubmatch(v.Text())
	if match == nil {
		v.Errorf("%.40q is not a version of the plugins; give all three numbers, such as %s", v.Text(), defaultCNIPlugins)
		return ""
	}
	return match[1]
}
