package osimage

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// waysIn describes how somebody can log in to a node with the finished root.
type waysIn struct {
	// console means that the base has the programs that ask for a password.
	console bool
	// inRoot is a way in that works as soon as the root boots.
	inRoot bool
	// delivered is an SSH key that arrives only when first boot succeeds.
	delivered bool
	// secret means that a declared secret is the console password.
	secret bool
	login  profile.Login
}

func findWaysIn(in Input) waysIn {
	root := in.Base.Root
	w := waysIn{
		console: hasAny(root, "/usr/bin/login", "/bin/login") && hasAny(root, "/usr/sbin/agetty", "/sbin/agetty", "/usr/bin/agetty"),
		secret:  secretspec.PasswordOf(in.Platform.Secrets) != nil, login: in.Profile.OS.Login,
	}
	accounts := loginAccounts(root)
	ssh := hasAny(root, sshPrograms...) && isEnabled(root, "ssh.service", "sshd.service", "ssh.socket", "sshd.socket")
	w.inRoot = slices.ContainsFunc(in.Profile.OS.Users, func(user profile.User) bool { return len(user.SSHKeys) > 0 }) ||
		w.console && (slices.ContainsFunc(accounts, account.hasPassword) || logsInByItself(root)) || ssh && rootHasKeys(root, accounts)
	w.delivered = ssh && deliversKeys(in, accounts, rke2.Server) && deliversKeys(in, accounts, rke2.Agent)
	return w
}

// needsPassword reports whether each copy of the disk must be given a console password that is not among its secrets.
func (w waysIn) needsPassword() bool { return w.login == profile.PasswordLogin && !w.secret }

// onlyPassword reports whether that password is the only way in.
func (w waysIn) onlyPassword() bool { return w.needsPassword() && !w.inRoot && !w.delivered }

// closedAtFirst reports whether a node without a console password lets nobody in until first boot has succeeded, although
// its profile wants a way in.
func (w waysIn) closedAtFirst() bool { return !w.inRoot && w.login != profile.NoLogin }

// checkWayIn refuses a disk that nobody could ever log in to, and marks a root that a reset would leave so.
func checkWayIn(in Input) error {
	w := findWaysIn(in)
	switch password := w.secret || w.login == profile.PasswordLogin; {
	case password && !w.console:
		return failure.Input.Errorf("the profile asks for a console password, and the base has no login or no agetty to ask for it; add the packages login and util-linux to the base")
	case !w.closedAtFirst():
		return nil
	case !password && !w.delivered:
		return failure.Input.Errorf("nobody could ever log in to this disk, not even to upgrade or repair it; add an entry with sshKeys to os.users, " +
			"set `os.login: password` and flash with --password-file, or declare a secret with `passwordFor: root`. To accept such a disk, set `os.login: none`")
	}
	return in.Base.Root.Put(bootspec.NeedsPasswordFile, fstree.File(0o644, nil))
}

var sshPrograms = []string{"/usr/sbin/sshd", "/usr/bin/sshd"}

func hasAny(root *fstree.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return root.Stat(name).IsFile() })
}

// matches reports whether any of the files matches. One that is missing or unreadable lets nobody in.
func matches(root *fstree.Node, pattern *regexp.Regexp, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		content, _ := root.ReadFile(name)
		return pattern.Match(content)
	})
}

// children returns the paths in a directory whose names match a pattern of path.Match.
func children(root *fstree.Node, dir, pattern string) (paths []string) {
	for _, name := range root.Stat(dir).Names() {
		if matched, _ := path.Match(pattern, name); matched {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths
}

var unitDirs = []string{"/etc/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"}

// unitSubdirs returns the directories of links or drop-ins whose names match.
func unitSubdirs(root *fstree.Node, pattern string) (dirs []string) {
	for _, dir := range unitDirs {
		dirs = append(dirs, children(root, dir, pattern)...)
	}
	return dirs
}

func isEnabled(root *fstree.Node, units ...string) bool {
	return slices.ContainsFunc(units, func(unit string) bool {
		own := root.Lstat(unitDirs[0] + "/" + unit)
		wanted := slices.ContainsFunc(unitSubdirs(root, "*.wants"), func(dir string) bool { return root.Lstat(dir+"/"+unit) != nil })
		return wanted && (!own.IsSymlink() || own.Link != "/dev/null")
	})
}

var autologin = regexp.MustCompile(`(?m)^\s*ExecStart=.*agetty.* (--autologin|-a)[ =]`)

func logsInByItself(root *fstree.Node) bool {
	return slices.ContainsFunc(unitSubdirs(root, "*getty*.d"), func(dir string) bool { return matches(root, autologin, children(root, dir, "*.conf")...) })
}

// account is one that has a shell.
type account struct{ name, hash, home string }

// hasPassword is also true for an empty password, which login takes.
func (a account) hasPassword() bool {
	return a.hash == "" || len(a.hash) >= 13 && !strings.ContainsAny(a.hash[:1], "!*")
}

func loginAccounts(root *fstree.Node) (accounts []account) {
	rows := func(name string) (rows [][]string) {
		content, _ := root.ReadFile(name) // a missing file has no rows
		for line := range strings.Lines(string(content)) {
			rows = append(rows, strings.Split(strings.TrimSpace(line), ":"))
		}
		return rows
	}
	hashes := map[string]string{}
	for _, row := range rows("/etc/shadow") {
		if len(row) > 2 {
			hashes[row[0]] = row[1]
		}
	}
	for _, row := range rows("/etc/passwd") {
		if len(row) != 7 || slices.Contains([]string{"nologin", "false", "sync", "shutdown", "halt"}, path.Base(row[6])) {
			continue
		}
		a := account{name: row[0], hash: row[1], home: row[5]}
		if hash, shadowed := hashes[a.name]; shadowed && a.hash == "x" {
			a.hash = hash
		}
		accounts = append(accounts, a)
	}
	return accounts
}

var (
	publicKey = regexp.MustCompile(`(?m)^[^#\n]*\b(ssh|ecdsa|sk)-\S+[ \t]+AAAA`)
	// otherKeys matches the settings by which sshd accepts keys that are in no file of the account.
	otherKeys = regexp.MustCompile(`(?mi)^\s*(TrustedUserCAKeys|AuthorizedKeysCommand)[ \t=]+"?/`)
	keysFiles = regexp.MustCompile(`(?mi)^\s*AuthorizedKeysFile[ \t=]+(.+)`)
)

func sshSettings(root *fstree.Node) []string {
	return slices.Concat(children(root, bootspec.SSHDropIns, "*.conf"), bootspec.SSHConfigs)
}

// keyFiles lists where sshd looks for the accounts' keys.
func keyFiles(root *fstree.Node, accounts []account) (files []string) {
	patterns := []string{".ssh/authorized_keys", ".ssh/authorized_keys2"}
	for _, name := range sshSettings(root) {
		content, _ := root.ReadFile(name) // a missing file sets nothing
		if match := keysFiles.FindSubmatch(content); match != nil {
			patterns = strings.Fields(string(match[1]))
			break
		}
	}
	for _, a := range accounts {
		for _, pattern := range patterns {
			name := strings.NewReplacer("%u", a.name, "%h", a.home, `"`, "").Replace(pattern)
			if !path.IsAbs(name) {
				name = path.Join(a.home, name)
			}
			files = append(files, name)
		}
	}
	return files
}

func rootHasKeys(root *fstree.Node, accounts []account) bool {
	return matches(root, publicKey, keyFiles(root, accounts)...) || matches(root, otherKeys, sshSettings(root)...)
}

// deliversKeys reports whether first boot gives a node of this role a file of keys, from the bundle or a secret.
func deliversKeys(in Input, accounts []account, role rke2.Role) bool {
	files := keyFiles(in.Base.Root, accounts)
	return slices.ContainsFunc(secretspec.Needed(in.Platform.Secrets, role), func(s secretspec.Secret) bool { return slices.Contains(files, s.Path) }) ||
		slices.ContainsFunc(in.Platform.Entries, func(e bundle.Entry) bool {
			return e.For(role) && e.Size > 0 && slices.Contains(files, e.Path) && matches(in.Base.Root, publicKey, bootspec.ContentDir+"/"+e.Claim().Digest.Hex())
		})
}
