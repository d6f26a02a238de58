package chart

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
)

func TestAFoldersPinDependsOnlyOnItsContent(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	content := sample("app", "1.0.0", "", texts{".helmignore": "*.bak\n"})
	first, c := b.pin(profile.Chart{Local: writeFolder(t, t.TempDir(), content)})
	content["templates/id.yaml.bak"], content[".git/index"] = "{{ fail }}", "state"
	other := writeFolder(t, t.TempDir(), content)
	check(t, os.Chmod(filepath.Join(other.Host, "Chart.yaml"), 0o700))
	check(t, os.Chtimes(filepath.Join(other.Host, "Chart.yaml"), time.Unix(9, 0), time.Unix(9, 0)))
	second, same := b.pin(profile.Chart{Local: other})
	if !reflect.DeepEqual(first, second) || !bytes.Equal(must(c.Inline()), must(same.Inline())) {
		t.Errorf("%+v differs from %+v", first, second)
	}
	_, err := b.locked(profile.Chart{Local: writeFolder(t, other.Host, texts{"values.yaml": "a: 1"})}, first)
	refused(t, err, errLocked)
	b.refuses(profile.Chart{Local: other, Keyring: other}, failure.Input, "a directory has no signature")
	b.refuses(profile.Chart{Local: writeFolder(t, t.TempDir(), nil)}, failure.Input, "Chart.yaml")
}

func TestAFoldersDependenciesAreFetchedAndStayPinned(t *testing.T) {
	t.Parallel()
	b, dir := newBench(t), t.TempDir()
	b.publish("db", "1.0.0", "1.2.0", "2.0.0")
	b.publish("leaf", "3.0.0")
	writeFolder(t, filepath.Join(dir, "side"), sample("side", "0.1.0", "dependencies: [{name: leaf, version: 3.x, repository: '"+repo+"'}]", nil))
	wanted := profile.Chart{Local: writeFolder(t, filepath.Join(dir, "app"), sample("app", "1.0.0", `dependencies:
- {name: db, version: ^1.0.0, repository: '`+repo+`/'}
- {name: db, version: ^1.0.0, repository: '`+repo+`', alias: spare}
- {name: db, version: 2.0.0, repository: '`+repo+`', alias: next}
- {name: side, version: 0.1.0, repository: 'file://../side'}
- {name: kept, version: 1.0.0, repository: 'https://gone.test'}
`, texts{"charts/kept-1.0.0.tgz": packed(sample("kept", "1.0.0", "", nil))}))}
	pinned, c := b.pin(wanted)
	contains(t, rendered(t, must(Load(must(c.Inline()))), release(nil)), "db@1.2.0", "spare@1.2.0", "next@2.0.0", "side@0.1.0", "leaf@3.0.0", "kept@1.0.0")
	if len(pinned.Dependencies) != 3 || b.site.Requests("index.yaml") != 1 {
		t.Errorf("pinned %+v after %d reads of the index", pinned.Dependencies, b.site.Requests("index.yaml"))
	}
	b.publish("db", "1.3.0")
	b.site.Reset()
	writeFolder(t, wanted.Local.Host, texts{"values.yaml": "edited: true"})
	if again := must(b.try(wanted, &pinned)); !reflect.DeepEqual(again.Dependencies, pinned.Dependencies) || b.site.Requests("") != 0 {
		t.Errorf("an edit moved the dependencies to %+v", again.Dependencies)
	}
}

func TestChartLockCountsOnlyWhileItIsFresh(t *testing.T) {
	t.Parallel()
	const operator = "https://kubernetes-sigs.github.io/cluster-api-operator"
	b := newBench(t)
	for _, version := range []string{"0.18.1", "0.18.1+later"} {
		check(t, b.site.Chart(operator, sample("cluster-api-operator", version, "", nil)))
	}
	for digest, want := range map[string]string{
		"7ad59ce8888c32723b4ef1ae5f334fdff00a8aba87e6f1de76d605f134bff354": "0.18.1",
		"c564dd1edce5e74cf5747adfa2477b3f0b9bae2b17a21b4c7312b2c1adbda64e": "0.18.1+later",
	} {
		b.warnings = ""
		listing := "dependencies:\n- name: cluster-api-operator\n  repository: " + operator + "\n  version: "
		pinned, _ := b.pin(profile.Chart{Local: writeFolder(t, t.TempDir(), sample("app", "1.0.0", listing+"v0.18.1\n  condition: cluster-api-operator.enabled\n",
			texts{"Chart.lock": listing + "0.18.1\ndigest: sha256:" + digest}))})
		if got := pinned.Dependencies[0].Version; got != want || strings.Contains(b.warnings, "Chart.lock") == (want == "0.18.1") {
			t.Errorf("got %s, want %s; warnings: %s", got, want, b.warnings)
		}
	}
}

func TestADependencyThatCannotBeHadIsNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.publish("db", "1.0.0")
	for dependency, want := range map[string]string{
		"{name: db, version: ^2, repository: '" + repo + "'}": "no version ^2",
		"{name: db, version: ^1, repository: '@stable'}":      "lacks the dependency db",
		"{name: db, version: ^1, repository: 'file://.'}":     "circle",
	} {
		content := sample("app", "1.0.0", "dependencies: ["+dependency+"]", nil)
		b.refuses(profile.Chart{Local: writeFolder(t, t.TempDir(), content)}, failure.Input, want)
		_, err := Load([]byte(packed(content)))
		refused(t, err, failure.Input, "depends on db")
	}
}

func TestPlaceholdersInChartYAMLAreNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, content := range []texts{
		sample("app", `"%%LEFT%%.0.1+up0.19.0"`, "", nil),
		sample("app", `%%LEFT%%.0.1`, "", nil),
		sample("app", "1.0.0", "appVersion: '%%LEFT%%'", nil),
		sample("app", "1.0.0", "dependencies:\n- version: '%%LEFT%%'\n  name: db", nil),
	} {
		b.refuses(profile.Chart{Local: writeFolder(t, t.TempDir(), content)}, failure.Input, "%%LEFT%%", "placeholders")
		_, err := Load([]byte(packed(sample("top", "1.0.0", "", texts{"charts/app.tgz": packed(content)}))))
		refused(t, err, failure.Input, "%%LEFT%%", "placeholders")
	}
	loaded(t, sample("app", "1.0.0", "#!BuildTag: %%CHART_PREFIX%%app\n", nil))
}
