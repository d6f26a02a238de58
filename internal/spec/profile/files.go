package profile

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var filesShape = named("files", "More files for the nodes. Each has content, from or url.",
	text("path", "Its absolute path on the node."),
	text("content", "Its text."),
	text("from", "A file on the build host to copy."),
	text("url", "A download. {{arch}} stands for amd64 or arm64, and {{machine}} for x86_64 or aarch64."),
	short(mapOf("sha256", "The download's digest, or one for each architecture.", text("", ""))),
	text("member", "A file within the download, if that is a tar or zip archive."),
	boolean("template", "Run content or from as a Go template, which sees .PodCIDR, .ServiceCIDR and more."),
	text("mode", "In octal. Default: 0755 in a bin or sbin folder, else 0644; never more open than the file in from."),
	text("owner", "A user's name or number. Default: root."),
	text("group", "A group's name or number. Default: root."),
	text("role", "Only for nodes of this role. Default: both.", "server", "agent"),
)

func (l *loader) extraFiles(v value, arches []rke2.Arch) []File {
	var files []File
	paths := distinct{}
	for _, item := range objects(v) {
		file := l.extraFile(item, arches)
		if required(item.Get("path"), "give the file's absolute path on the node") {
			for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
				if file.Role == "" || file.Role == role {
					paths.claim(item.Get("path"), string(role)+"'s path", file.Path)
				}
			}
		}
		files = append(files, file)
	}
	return files
}

func (l *loader) extraFile(v value, arches []rke2.Arch) File {
	f := File{
		At: v.At(), Path: nodePath(v.Get("path"), ""), Role: role(v.Get("role"), ""),
		Owner: account(v.Get("owner")), Group: account(v.Get("group")), Template: v.Get("template").Bool(),
	}
	if strings.HasSuffix(v.Get("path").Text(), "/") {
		v.Get("path").Errorf("this names a folder; add the file's name")
	}
	usual := fs.FileMode(0o644)
	if folder := path.Base(path.Dir(f.Path)); folder == "bin" || folder == "sbin" {
		usual = 0o755
	}
	f.Mode = mode(v.Get("mode"), usual)

	switch source(v, "content", "from", "url") {
	case "":
		v.Errorf("a file needs content, from or url; for an empty one, write content: \"\"")
		return f
	case "content":
		f.Content = v.Get("content").Raw()
	case "from":
		f.From = l.file(v.Get("from"))
		if !v.Get("mode").IsSet() {
			f.Mode = copiedMode(v.Get("from"), f.From.Host, usual)
		}
	case "url":
		f.URL, f.Member = address(v.Get("url"), "https", "http"), v.Get("member").Text()
		f.Digest = digests(v.Get("sha256"), archPlaceholder.MatchString(f.URL), arches)
		if f.Template {
			v.Get("template").Errorf("a download cannot be a template; use content or from")
		}
		return f
	}
	refuse(v, "only a file with a url has this setting", "sha256", "member")
	return f
}

// copiedMode returns usual, less the access that the source denies. It never adds any, so the two modes
// that git gives a file under the umasks 022 and 002 lead to one bundle. Whoever may read a program may run it.
func copiedMode(from value, source string, usual fs.FileMode) fs.FileMode {
	info, err := os.Stat(source)
	if err != nil {
		return usual
	}
	granted := info.Mode().Perm()
	narrowed := usual & (granted | granted&0o444>>2)
	if narrowed != usual {
		from.Warnf("%s has mode %04o here, so nodes get %04o and not %04o; set mode, so that every checkout builds the same bundle", source, granted, narrowed, usual)
	}
	return narrowed
}

func digests(v value, perArch bool, arches []rke2.Arch) map[rke2.Arch]store.Digest {
	byArch := map[rke2.Arch]store.Digest{}
	for name, sum := range v.Pairs() {
		if arch, err := rke2.ParseArch(name.Text()); err != nil {
			name.Errorf("%v", err)
		} else if slices.Contains(arches, arch) {
			byArch[arch] = digest(sum)
		}
	}
	if !v.IsMap() && required(v, "a download must be pinned; add what sha256sum prints for it") {
		if perArch && len(arches) > 1 {
			v.Errorf("the url differs by architecture, so give a digest for each: {amd64: ..., arm64: ...}")
		}
		for _, arch := range arches {
			byArch[arch] = digest(v)
		}
	}
	var missing []string
	for _, arch := range arches {
		if byArch[arch] == "" {
			missing = append(missing, string(arch))
		} else if !perArch && byArch[arches[0]] != "" && byArch[arch] != byArch[arches[0]] {
			v.Errorf("one url cannot have two digests; write {{arch}} where the address differs")
		}
	}
	if len(missing) > 0 {
		v.Errorf("there is no digest for %s", yamldoc.Either(missing))
	}
	return byArch
}

var archPlaceholder = regexp.MustCompile(`(?i)\{\{\s*\.?(arch|machine)\s*\}\}`)

// Download returns the file's URL and member for one architecture. In both,
// {{arch}} stands for amd64 or arm64, and {{machine}} for x86_64 or aarch64.
func (f File) Download(arch rke2.Arch) (address, member string) {
	return expandArch(f.URL, arch), expandArch(f.Member, arch)
}

func expandArch(text string, arch rke2.Arch) string {
	return archPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		if strings.Contains(strings.ToLower(placeholder), "machine") {
			return arch.RPM()
		}
		return string(arch)
	})
}
