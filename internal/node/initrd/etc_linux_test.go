//go:build linux

package initrd

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
)

var (
	oldEtc = files{"motd": "one", "issue": "one", "zone": "-> UTC", "ssh/": "755", "ssh/config": "one", "ssh/key": "one"}
	newEtc = files{"motd": "two", "issue": "one", "zone": "-> CET", "ssh/": "750", "ssh/config": "two", "ssh/added": "two"}
)

func TestAnUpgradeKeepsEditsAndShowsTheRest(t *testing.T) {
	if testing.Short() {
		t.Skip("each case runs a shell and boots seven times")
	}
	for name, test := range map[string]struct {
		script string
		edits  files
		hidden []string
	}{
		"touched":             {script: "touch motd ssh/*; touch -h zone"},
		"saved unchanged":     {script: "sed -i s/x/y/ motd ssh/config; ln -sf UTC zone"},
		"edited and put back": {script: "echo x >motd; rm ssh/key; printf one | tee motd >ssh/key"},
		"directory restored":  {script: "cp -a ssh copy; rm -r ssh; mv copy ssh"},
		"added":               {"printf mine >ssh/mine", files{"ssh/mine": "mine"}, nil},
		"edited":              {"printf mine >issue", files{"issue": "mine"}, nil},
		"removed":             {"rm issue", files{"issue": ""}, nil},
		"edited by both":      {"printf own >motd", files{"motd": "own"}, []string{"/etc/motd"}},
		"same edit by both":   {"printf two >motd", files{"motd": "two"}, nil},
		"removed by both":     {"rm ssh/key", files{"ssh/key": ""}, nil},
		"removed and changed": {"rm motd", files{"motd": ""}, []string{"/etc/motd"}},
		"changed and removed": {"printf mine >ssh/key", files{"ssh/key": "mine"}, []string{"/etc/ssh/key"}},
		"mode changed":        {"chmod 600 motd", files{"motd": "one"}, []string{"/etc/motd"}},
		"owner changed":       {"chown 5 motd", files{"motd": "one"}, []string{"/etc/motd"}},
		"link changed":        {"ln -sf EST zone", files{"zone": "-> EST"}, []string{"/etc/zone"}},
		"hard link made":      {"ln motd same", files{"motd": "one", "same": "one"}, []string{"/etc/motd"}},
		"directory closed":    {"chmod 700 ssh", files{"ssh/": "700"}, []string{"/etc/ssh"}},
		"directory emptied": {
			"rm -r ssh; mkdir ssh",
			files{"ssh/": "755", "ssh/config": "", "ssh/key": "", "ssh/added": ""},
			[]string{"/etc/ssh", "/etc/ssh/added", "/etc/ssh/config"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newEtcNode(t)
			n.boot(oldEtc)
			n.sh(test.script)
			for range 2 {
				for range 2 {
					n.boot(newEtc)
					n.shows(newEtc.with(test.edits), test.hidden...)
					n.warned("")
				}
				n.boot(oldEtc)
				n.shows(oldEtc.with(test.edits))
			}
			if n.renewals != 5 {
				t.Errorf("%d renewals for five roots in turn", n.renewals)
			}
		})
	}
}

func TestAFileStaysHiddenUntilItIsTheRootsAgain(t *testing.T) {
	n, third := newEtcNode(t), newEtc.with(files{"issue": "three"})
	n.boot(oldEtc)
	n.sh("printf mine >motd")
	n.boot(newEtc)
	n.boot(third)
	n.shows(third.with(files{"motd": "mine"}), "/etc/motd")
	n.sh("printf two >motd")
	n.boot(third)
	n.shows(third)
	fourth := third.with(files{"motd": "four"})
	n.boot(fourth)
	n.shows(fourth)
}

func TestAnEditOnTrialOutlastsTheFallback(t *testing.T) {
	n, edits := newEtcNode(t), files{"ssh/added": "mine", "issue": "mine"}
	n.boot(oldEtc)
	n.boot(newEtc)
	n.sh("printf mine | tee issue >ssh/added; touch motd")
	n.boot(oldEtc)
	expect(t, view(t, n.etc), oldEtc.with(edits))
	n.boot(newEtc)
	n.shows(newEtc.with(edits))
}

var (
	oldAccounts = oldEtc.with(files{
		"passwd": "root:x:0:0::/root:/bin/sh\ngone:x:20001:20001::/:/bin/sh\n",
		"shadow": "root:*:::\ngone:*:::\n",
		"group":  "adm:x:4:gone\n",
	})
	newAccounts = newEtc.with(files{
		"passwd": "root:x:0:0::/root:/bin/bash\nnew:x:20002:20002::/:/bin/sh\n",
		"shadow": "root:*:::\nnew:*:::\n",
		"group":  "adm:x:4:new\n",
	})
	oldWithUser = oldAccounts.with(files{
		"passwd":   oldAccounts["passwd"] + "me:x:1000:1000::/:/bin/sh\n",
		"shadow":   "root:hash:::\ngone:hash:::\nme:!:::\n",
		"group":    "adm:x:4:gone,me\n",
		"ssh/mine": "mine",
	})
	newWithUser = newAccounts.with(files{
		"passwd":   "root:x:0:0::/root:/bin/bash\nme:x:1000:1000::/:/bin/sh\nnew:x:20002:20002::/:/bin/sh\n",
		"shadow":   "root:hash:::\nme:!:::\nnew:*:::\n",
		"group":    "adm:x:4:me,new\n",
		"ssh/mine": "mine",
	})
)

func nodeWithUser(t *testing.T) *etcNode {
	n := newEtcNode(t)
	n.boot(oldAccounts)
	n.sh(`echo me:x:1000:1000::/:/bin/sh >>passwd; sed -i 's/\*/hash/' shadow; echo 'me:!:::' >>shadow; sed -i 's/$/,me/' group
		chmod 640 shadow; chgrp 42 shadow; printf mine >ssh/mine; touch motd; cp -a ssh copy; rm -r ssh; mv copy ssh`)
	return n
}

func TestAccountsAreMergedAndAFallbackUndoesIt(t *testing.T) {
	n := nodeWithUser(t)
	for range 2 {
		n.boot(newAccounts)
		n.shows(newWithUser)
		n.sh(`test "$(stat -c %a:%g shadow)" = 640:42`)
		n.boot(oldAccounts)
		n.shows(oldWithUser)
	}
}

func TestAnIDThatTwoAccountsGetIsReported(t *testing.T) {
	n := newEtcNode(t)
	n.boot(oldAccounts)
	n.sh("echo me:x:20002:1000::/:/bin/sh >>passwd")
	n.boot(newAccounts)
	n.warned("in /etc/passwd, the root's new has the same ID as the local me")
}

func TestAChangeOfRootMayBeCutAtAnyStep(t *testing.T) {
	if testing.Short() {
		t.Skip("it boots several times for each of about 170 cuts")
	}
	for name, test := range map[string]struct {
		before          []files
		cut, next, want files
	}{
		"upgrade":               {nil, newAccounts, newAccounts, newWithUser},
		"upgrade then fallback": {nil, newAccounts, oldAccounts, oldWithUser},
		"fallback":              {[]files{newAccounts}, oldAccounts, oldAccounts, oldWithUser},
		"fallback then upgrade": {[]files{newAccounts}, oldAccounts, newAccounts, newWithUser},
	} {
		for steps, cut := 0, true; cut; steps++ {
			t.Run(fmt.Sprint(name, " after ", steps), func(t *testing.T) {
				cut = false
				n := nodeWithUser(t)
				for _, root := range test.before {
					n.boot(root)
				}
				cut = n.bootWithPowerCut(test.cut, steps)
				if cut != (len(n.warnings) > 0) {
					t.Errorf("the power was cut: %v; the boot warned %q", cut, n.warnings)
				}
				if !cut && steps < 20 {
					t.Error("a change of root has more steps than this")
				}
				n.boot(test.next)
				n.shows(test.want)
				n.warned("")
			})
		}
	}
}

func TestWithoutAUsableRecordEveryCopyIsKept(t *testing.T) {
	for name, test := range map[string]struct{ record, warning string }{
		"none":    {},
		"damaged": {`{"version":1,"etc`, "etc/root.json is damaged"},
		"empty":   {`{"version":1}`, "describes no root"},
		"newer":   {`{"version":2,"etc":7}`, "a newer root wrote it"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newEtcNode(t)
			n.boot(oldEtc)
			n.sh("touch motd; printf mine >issue")
			check(t, os.Remove(n.recordFile()))
			if test.record != "" {
				check(t, os.WriteFile(n.recordFile(), []byte(test.record), 0o600))
			}
			n.boot(newEtc)
			n.shows(newEtc.with(files{"motd": "one", "issue": "mine"}))
			n.warned(test.warning)
			if got, err := os.ReadFile(n.recordFile()); err != nil || (string(got) == test.record) != (name == "newer") {
				t.Errorf("the record is now %q, %v", got, err)
			}
		})
	}
}

func TestARecordOfVersion1IsStillUsed(t *testing.T) {
	n := nodeWithUser(t)
	n.boot(newAccounts)
	record, err := os.ReadFile(recordSample)
	check(t, err)
	check(t, os.WriteFile(n.recordFile(), record, 0o600))
	n.sh("touch motd zone ssh/config")
	n.boot(oldAccounts)
	n.shows(oldWithUser)
}

func TestAFallbackShowsWhatWasThereBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	names := []string{"a", "b", "a/a", "a/b", "a/a/a", "b/a"}
	tree := func() files {
		root := files{}
		for _, name := range names {
			if len(name) > 1 && root[name[:len(name)-1]] == "" {
				continue
			}
			switch kind := random.IntN(6); {
			case kind < 3:
				root[name+"/"] = []string{"755", "755", "700"}[kind]
			case kind < 5:
				root[name] = fmt.Sprint(kind)
			}
		}
		return root
	}
	edits := []string{"touch -c %s", "printf 3 >%s", "printf 5 >%s", "rm -rf %s", "mkdir -p %s", "rm -rf %[1]s; mkdir %[1]s", "chmod 700 %s"}
	rounds := 60
	if testing.Short() {
		rounds = 2
	}
	for i := range rounds {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			n, running := newEtcNode(t), tree()
			n.boot(running)
			for range 4 {
				script := "set +e\n"
				for range random.IntN(4) {
					script += fmt.Sprintf(edits[random.IntN(len(edits))]+"\n", names[random.IntN(len(names))])
				}
				n.sh(script + "true")
				before, next := view(t, n.etc), tree()
				n.boot(next)
				n.warned("")
				n.boot(running)
				if expect(t, view(t, n.etc), before); t.Failed() {
					t.Fatalf("from %v to %v and back, after %s", running, next, script)
				}
				running = tree()
				n.boot(running)
			}
		})
	}
}
