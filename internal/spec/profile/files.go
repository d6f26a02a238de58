package profile

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var filesShape = named("files", "Extra files to install on the nodes. Each has one of content, from and url.",
	text("path", "The file's absolute path on the node."),
	text("content", "The file's text."),
	text("from", "The path of a file to copy from the build machine."),
	text("url", "A URL to download the file from. {{arch}} stands for amd64 or arm64, and {{machine}} for x86_64 or aarch64."),
	short(mapOf("sha256", "The download's SHA-256, or a map with one for each architecture.", text("", ""))),
	text("member", "The file to extract, if the download is a tar or zip archive."),
	boolean("template", "Render the file as a Go template, which can use .PodCIDR, .ServiceCIDR and more."),
	text("mode", "The file's octal mode. Default: 0755 in a bin or sbin directory, and otherwise 0644, without any permission that a copied file lacks."),
	text("owner", "The file's owner, by name or number. Default: root."),
	text("group", "The file's group, by name or number. Default: root."),
	text("role", "Install the file only on nodes of this role. Default: both.", "server", "agent"),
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
		v.Get("path").Errorf("this names a directory; add the file's name")
	}
	usual := fs.FileMode(0o644)
	if dir := path.Base(path.Dir(f.Path)); dir == "bin" || dir == "sbin" {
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

// copiedMode returns usual, without the permissions that the source file lacks. It never adds any, so checkouts under
// umask 022 and 002 build the same bundle. Read permission on the source counts as execute permission.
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
		v.Errorf("there is no digest for %s", words.Either(missing))
	}
	return byArch
}

var archPlaceholder = regexp.MustCompile(`(?i)\{\{\s*\.?(arch|machine)\s*\}\}`)

// Download returns the file's URL and member for one architecture, with {{arch}} and {{machine}} filled in.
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
