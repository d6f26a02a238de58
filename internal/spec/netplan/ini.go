package netplan

import (
	"fmt"
	"io/fs"
	"strings"
)

// File is one file of a manager's settings. All are under /run, so that none outlives the root that it came from.
type File struct {
	Path string
	Mode fs.FileMode
	Text string
}

// Patterns matches every File of any network, by the rules of path.Match.
func Patterns() []string {
	return []string{networkdDir + "1[0-2]-bundler-*", connectionDir + "bundler-*.nmconnection", deviceConfig}
}

// ini builds a file of sections. It leaves out a section that gets no key.
type ini struct {
	strings.Builder
	heading string
}

func (f *ini) section(name string) { f.heading = name }

func (f *ini) set(key string, value any) {
	if f.heading != "" {
		if f.Len() > 0 {
			f.WriteByte('\n')
		}
		fmt.Fprintf(f, "[%s]\n", f.heading)
		f.heading = ""
	}
	fmt.Fprintf(f, "%s=%v\n", key, value)
}

func (f *ini) setIf(wanted bool, key string, value any) {
	if wanted {
		f.set(key, value)
	}
}
