//go:build e2e && longboot

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	consolePassword = "a pass:word $that\\only this test knows"
	idleMAC         = "52:54:00:00:00:63"
)

// consoleProfile lets root's password in over SSH, as the default settings of some distributions do.
const consoleProfile = `os: {login: password}
cluster:
  nodes:
    - {name: s1, bootstrap: true, mac: "` + serverMAC + `", address: 192.0.2.10/24}
    - {name: w1, role: agent, mac: "` + agentMAC + `", address: 192.0.2.20/24}
files:
  - {path: /etc/ssh/sshd_config.d/00-a.conf, content: "PermitRootLogin yes\nPasswordAuthentication yes\nKbdInteractiveAuthentication yes\n"}
`

// terminal is somebody at the serial console.
type terminal struct {
	*guest
	// read is how much of the console they have seen.
	read int
}

// see is await for text that appears after whatever was seen last.
func (c *terminal) see(pattern string) {
	c.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.After(patience); ; {
		shown := c.console()
		if match := wanted.FindStringIndex(shown[min(c.read, len(shown)):]); match != nil {
			c.read += match[1]
			c.t.Logf("%s showed %q after %s", c.name, pattern, time.Since(c.started).Round(time.Second))
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-c.off:
			c.t.Fatalf("%s stopped before it showed %q", c.name, pattern)
		case <-deadline:
			c.t.Fatalf("%s has not shown %q in %s:\n%s", c.name, pattern, patience, c.sh("bundler-node console; journalctl -b -u 'bundler-*' | tail -n 60"))
		}
	}
}

func (c *terminal) press(keys string) {
	c.t.Helper()
	_, err := fmt.Fprint(c.serial, keys)
	check(c.t, err)
}

// startName gets a fresh prompt, and types the first letter of root. That may take another try, since agetty drops what
// is typed while it starts, and other programs write to the console too.
func (c *terminal) startName() {
	c.t.Helper()
	const eraseLine = "\x15"
	for range 50 {
		c.read = len(c.console())
		c.press(eraseLine + "\r")
		time.Sleep(2 * time.Second)
		c.press("r")
		time.Sleep(2 * time.Second)
		if strings.Contains(c.console()[c.read:], "login: r") {
			return
		}
	}
	c.t.Fatalf("%s does not echo a name", c.name)
}

func (c *terminal) finishLogin(password string) {
	c.t.Helper()
	c.typeLine("oot")
	c.see("Password: ")
	// Some versions of PAM flush the input after they have asked.
	time.Sleep(time.Second)
	c.typeLine(password)
}

const rootPrompt = `root@\w+:~# `

func TestLongAPasswordABannerAndAReset(t *testing.T) {
	for _, node := range []struct {
		base                      testBase
		name, mac, address, state string
	}{
		// The agent finds no server, and so never gets further.
		{debian12, "w1", agentMAC, `192\.0\.2\.20/24`, "starting"},
		{debian13, "s1", serverMAC, `192\.0\.2\.10/24`, "running"},
	} {
		t.Run(node.name, func(t *testing.T) {
			w := newDiskWorkspaceOn(t, rke2.AMD64, node.base)
			w.run(w.diskArgs(consoleProfile, "raw", "out")...)
			w.write("token", joinToken)
			w.write("password", consolePassword+"\r\n")
			// Nothing answers on either link, so the console is the only way in.
			m := machine{
				name: node.name, nics: []nic{{mac: node.mac}, {mac: idleMAC}},
				disk: w.flash(w.built("out", ".raw"), "node.raw", "--node", node.name, "--token-file", "token", "--password-file", "password"),
			}
			if !espHolds(t, m.disk, "$6$rounds=") || espHolds(t, m.disk, consolePassword[:10]) {
				t.Fatal("the ESP should hold the hash, and not the password")
			}
			link := `\w+ +` + node.mac + ` +` + node.address + `\n`
			started := `node +` + node.name + `, \w+ of edge\nRKE2 +v\S+, ` + node.state + `\n` + link

			c := &terminal{guest: m.powerOn(t)}
			c.see(started + `\w+ +` + idleMAC + ` +no address\n`)
			checkBanner(c, link)
			checkSSHRefusesPassword(c.guest)
			const identity = "cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub"
			before := strings.Split(c.sh(identity), "\n")
			c.sh("for dir in /etc /var/lib /root /run/bundler/data/lost+found; do echo old >$dir/left-over; done; rm /etc/issue.net; sync")

			c.typeLine("bundler-node reset")
			c.see(`(?s)keeps .*the console password.*Delete all the data of ` + node.name + `, and reboot it\? \[y/N\] `)
			c.typeLine("n")
			c.see(`(?s)is as it was.*` + rootPrompt)
			c.expect("bundler-node reset </dev/null || echo $?; ! ls /run/bundler/data/reset", "pass --yes", "^2$", "No such file")
			c.typeLine("bundler-node reset")
			c.see(`\[y/N\] `)
			c.typeLine("yes")
			c.awaitOff()
			if espHolds(t, m.disk, "$6$rounds=") {
				t.Error("the hash is still on the ESP")
			}

			c = &terminal{guest: m.powerOn(t)}
			c.see("resetting this node")
			if node.name == "w1" {
				c.see(`node +w1\nRKE2 +held back, for the reason below\n` + link + `(?s).*bundler: this node must join a cluster, and has no token`)
			} else {
				// The only server has taken its cluster with it, and starts a new one as it did when it was flashed.
				c.see(started)
			}
			c.startName()
			c.finishLogin(consolePassword)
			c.see(rootPrompt)
			for i, after := range strings.Split(c.sh("systemctl start bundler-ssh-keys; "+identity), "\n") {
				if after == before[i] {
					t.Errorf("the node still has %s", after)
				}
			}
			c.expect("find /run/bundler/data -name left-over | wc -l; ls /etc/issue.net; ls /run/bundler/data | xargs; ! test -e "+rke2.TokenFile, "^0$", `^etc lost\+found writable$`)
			checkSSHRefusesPassword(c.guest)
			if node.name == "w1" {
				c.typeLine("echo " + joinToken + " | bundler-node first-boot --token-file -; exit")
				c.see(started)
			}
			c.expect("bundler-node status --check", "^drift +none$")
			c.shutDown()
			checkAtRest(t, m.disk)
		})
	}
}

// checkBanner changes what the banner says while a name is half typed, and leaves root logged in.
func checkBanner(c *terminal, link string) {
	c.t.Helper()
	c.startName()
	c.tell("set_link card1 off")
	c.sh(`ip link add veth0 type veth peer name veth1; ip address add 198.51.100.1/24 dev veth0; ip link set veth0 up
		mkdir -p /run/bundler/console.d; printf 'in C:\\new \033[2J\n' >/run/bundler/console.d/test`)
	screen := "until grep -q 'no link' /dev/vcs1 && grep -q 'C:' /dev/vcs1; do sleep 1; done; fold -w $(stty -F /dev/tty1 size | cut -d' ' -f2) /dev/vcs1 | sed 's/ *$//'"
	c.expect("timeout 300 sh -c '"+strings.ReplaceAll(screen, "'", `'\''`)+"'", link, idleMAC+" +no link", `^note +in C:\\new \?\[2J$`)
	c.expect("! grep -c veth /run/bundler/banner.issue", "^0$")

	c.finishLogin("not " + consolePassword)
	c.see(`(?s)Login incorrect.*login: `)
	// login allows one minute for all its tries, so the next gets a new one.
	c.sh("systemctl restart serial-getty@ttyS0")
	c.startName()
	c.finishLogin(consolePassword)
	c.see(rootPrompt)
}

// checkSSHRefusesPassword also shows that sshd would take the password but for bundler's rule.
func checkSSHRefusesPassword(g *guest) {
	g.t.Helper()
	const rule = "/etc/ssh/sshd_config.d/00-bundler-console.conf"
	g.sh("cat >/run/password <<'END'\n" + consolePassword + "\nEND\nprintf '#!/bin/sh\\ncat /run/password\\n' >/var/tmp/ask; chmod +x /var/tmp/ask")
	const try = "systemctl restart ssh; SSH_ASKPASS=/var/tmp/ask SSH_ASKPASS_REQUIRE=force ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null root@127.0.0.1 echo let in </dev/null 2>&1 || true"
	g.expect(try, `Permission denied \(publickey\)`)
	g.expect("mv "+rule+" /run/rule; "+try+"; mv /run/rule "+rule, "^let in$")
}
