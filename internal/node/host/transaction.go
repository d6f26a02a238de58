package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
)

// transaction is one run of a package manager, under a configuration that knows only the bundle.
type transaction struct {
	Packages
	host *Host
	// These are paths on this machine.
	scratch, repo, keys string
	// isTrial means that the package manager only checks the transaction.
	isTrial bool
}

// inRoot returns a scratch file's path on the node, for settings that the package manager prefixes with the root.
func (t transaction) inRoot(name string) string {
	return path.Join("/", strings.TrimPrefix(t.scratch, t.host.Root), name)
}

// configure writes the main settings and the repository. The bundle's signature covers the unsigned metadata.
func (t transaction) configure(main, repo string) error {
	repo = fmt.Sprintf("[bundler]\nname=bundler\nenabled=1\nbaseurl=%s\ngpgcheck=1\nrepo_gpgcheck=0\n%s", fileURL(t.repo), repo)
	return errors.Join(
		os.WriteFile(t.scratch+"/main.conf", []byte("[main]\n"+main), 0o644),
		os.WriteFile(t.scratch+"/repos/bundler.repo", []byte(repo), 0o644),
	)
}

// fileURL also escapes the characters that start a variable or separate a list in a .repo file.
func fileURL(name string) string {
	return strings.NewReplacer("$", "%24", ",", "%2C", ";", "%3B").Replace((&url.URL{Scheme: "file", Path: name}).String())
}

// dnf uses only options that both dnf 4 and dnf 5 accept.
func (t transaction) dnf(ctx context.Context, program string) error {
	// Without module_hotfixes, EL8 hides container-selinux, which is built as part of a module.
	// Under its default installonly_limit, dnf would remove kernels from a host that keeps more than three.
	err := t.configure(fmt.Sprintf("cachedir=%s\nsystem_cachedir=%[1]s\nreposdir=%s\ninstallonly_limit=0\n", t.inRoot("cache"), t.inRoot("repos")),
		"module_hotfixes=1\nskip_if_unavailable=0\ngpgkey="+fileURL(t.keys)+"\n")
	if err != nil {
		return err
	}
	// Plugins are off because some, such as subscription-manager, use the network.
	args := []string{"--assumeyes", "--config", t.scratch + "/main.conf", "--repo=bundler", "--setopt=plugins=0", "--setopt=install_weak_deps=0"}
	if !t.host.Live() {
		args = append(args, "--releasever="+cmp.Or(t.host.osRelease()["VERSION_ID"], strings.TrimPrefix(string(t.OS), "el")))
	}
	for _, pkg := range t.Exclude {
		args = append(args, "--exclude="+nevra(pkg))
	}
	if t.isTrial {
		args = append(args, "--setopt=tsflags=test")
	}
	args = append(args, "install")
	if t.isTrial && len(t.Remove) > 0 {
		args = append(args, "--allowerasing")
	}
	for _, pkg := range t.Install {
		args = append(args, nevra(pkg))
	}
	_, err = t.host.output(ctx, t.host.packageCommand(program, "--installroot", args))
	return err
}

func (t transaction) zypper(ctx context.Context) error {
	// servicesdir is moved too, since services add repositories. multiversion keeps old kernels installed.
	err := t.configure(fmt.Sprintf("cachedir=%s\nreposdir=%s\nservicesdir=%s\nmultiversion=provides:multiversion(kernel)\n",
		t.inRoot("cache"), t.inRoot("repos"), t.inRoot("services")), "type=rpm-md\nautorefresh=0\npkg_gpgcheck=1\n")
	if err != nil {
		return err
	}
	if _, err := t.host.output(ctx, t.host.rpm("--import", t.keys)); err != nil {
		return err
	}
	args := []string{
		"--non-interactive", "--no-remote", "install", "--no-recommends",
		"--oldpackage", "--allow-downgrade", "--allow-vendor-change", "--no-force-resolution",
	}
	if t.isTrial {
		args = append(args, "--dry-run")
	}
	for _, pkg := range t.Install {
		args = append(args, pkg.Name+"."+pkg.Arch+"="+pkg.Version)
	}
	command := t.host.packageCommand("zypper", "--root", args)
	command.Env = append(command.Env, "ZYPP_CONF="+t.scratch+"/main.conf")
	if !t.host.Live() {
		command.Env = append(command.Env, "ZYPP_LOGFILE="+t.scratch+"/log")
	}
	_, err = t.host.output(ctx, command)
	return err
}
