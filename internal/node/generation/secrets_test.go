package generation

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	secretDropIn = rke2.ConfigFile + ".d/s3.yaml"
	secretKey    = "/etc/ssl/private/site.key"
	s3Settings   = "etcd-s3-secret-key: MARKER-s3\n"
)

var (
	s3Secret  = secretspec.Secret{Name: "s3", Path: secretDropIn}
	keySecret = secretspec.Secret{Name: "key", Path: secretKey}
)

func entrySecret(name string) secretspec.Secret {
	return secretspec.Secret{Name: name, Key: &secretspec.Key{Namespace: "apps", Name: "db", Key: name, Type: secretspec.Opaque}}
}

func declaring(declared ...secretspec.Secret) func(*draft) {
	return func(d *draft) { d.Secrets = declared }
}

// supplying takes names and contents in turn.
func supplying(pairs ...string) func(*Options) {
	return func(o *Options) {
		o.Secrets = secretspec.Supplied{}
		for pair := range slices.Chunk(pairs, 2) {
			o.Secrets[pair[0]] = []byte(pair[1])
		}
	}
}

// holding lists the node's files that have the content, its base64 or its digest.
func (m *machine) holding(content string) (names []string) {
	forms := []string{strings.TrimSpace(content), base64.RawStdEncoding.EncodeToString([]byte(strings.TrimSpace(content))), store.BlobOf([]byte(content)).Digest.Short()}
	m.must(filepath.WalkDir(m.at("/"), func(name string, _ fs.DirEntry, err error) error {
		name = strings.TrimPrefix(name, m.at(""))
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(name+m.Read(name), form) }) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (m *machine) wantOnlyIn(content string, want ...string) {
	m.t.Helper()
	if got := m.holding(content); !slices.Equal(got, want) {
		m.t.Errorf("%q is in %q, want %q", content, got, want)
	}
}

func (m *machine) entries() string {
	objects := ocitest.Must(kube.Parse("manifest", []byte(m.Read(secretspec.Manifest))))
	var entries []string
	for _, o := range objects {
		for key := range o.Get("data").(kube.Fields) {
			content, _ := o.Entry(key)
			entries = append(entries, key+"="+content)
		}
	}
	slices.Sort(entries)
	return strings.Join(entries, " ")
}

func TestASecretIsKeptWhileAGenerationNeedsIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	both, one := declaring(s3Secret, entrySecret("user"), entrySecret("password")), declaring(entrySecret("user"))
	plan := m.apply(pack(t, "1.34.1", both), supplying("s3", s3Settings, "user", "MARKER-user\n", "password", "a: 'MARKER' # {{ b }}\n"))
	m.wantOnlyIn(s3Settings, secretDropIn, secrets.Path(s3Secret))
	if printed := string(ocitest.Must(json.Marshal([]any{plan, m.status(), m.warnings}))); strings.Contains(printed, "MARKER") {
		t.Errorf("a secret is in %s", printed)
	}
	const all = "password=a: 'MARKER' # {{ b }} user=MARKER-user"
	second := pack(t, "1.34.2", one)
	if plan := m.apply(second); m.entries() != "user=MARKER-user" || !plan.Restart {
		t.Errorf("after the upgrade: %s, %+v", m.entries(), plan)
	}
	m.wantOnlyIn(s3Settings, secrets.Path(s3Secret))
	m.do(Rollback)
	if m.wantFile(secretDropIn, s3Settings); m.entries() != all {
		t.Errorf("after the rollback: %s", m.entries())
	}

	m.apply(second)
	m.apply(pack(t, "1.34.3"))
	m.wantOnlyIn(s3Settings)
	// Only an empty file makes RKE2 delete the Secret.
	m.wantFile(secretspec.Manifest, rke2.AbsentManifest)
	m.do(Rollback)
	if m.entries() != "user=MARKER-user" || len(m.warnings) > 0 {
		t.Errorf("after the second rollback: %s, %q", m.entries(), m.warnings)
	}
}

func TestStagingAddsSecretsAndReplacesNone(t *testing.T) {
	t.Parallel()
	m, next := newMachine(t), pack(t, "1.34.2", declaring(s3Secret, keySecret))
	m.apply(pack(t, "1.34.1", declaring(s3Secret)), supplying("s3", s3Settings))
	m.StageOnly = true
	m.refuses(next, failure.Input, "the secret key is missing")
	supplying("s3", "debug: true", "key", "new")(&m.Options)
	m.refuses(next, failure.Input, "secret s3", "--stage")
	m.StageOnly, m.Secrets = false, nil

	m.apply(next, stageOnly, supplying("s3", s3Settings, "key", "new"))
	m.wantGone(secretKey)
	lost := m.clone(t)
	lost.must(os.Remove(lost.at(secrets.Path(keySecret))))
	_, err := Activate(t.Context(), lost.Options)
	expect.Error(t, err, failure.Input, "the secret key is missing")
	m.do(Activate)
	m.wantFile(secretKey, "new")
}

func TestALostSecretDoesNotBlockARollback(t *testing.T) {
	t.Parallel()
	m, declared := newMachine(t), declaring(entrySecret("user"), entrySecret("password"))
	m.apply(pack(t, "1.34.1", declared), supplying("user", "u", "password", "p"))
	m.apply(pack(t, "1.34.2", declared))
	m.must(os.Remove(m.at(secrets.Path(entrySecret("user")))))
	m.do(Rollback)
	m.wantWarning("the secret user is missing")
	if drift := m.status().Drift; m.entries() != "password=p user=u" || len(drift) != 1 || !strings.Contains(drift[0].Problem, "secret user") {
		t.Errorf("got %s and %v", m.entries(), drift)
	}
}

func TestANameThatChangesItsFormKeepsBothContents(t *testing.T) {
	t.Parallel()
	m, next := newMachine(t), pack(t, "1.34.2", declaring(secretspec.Secret{Name: "db", ValuesFor: "app"}))
	m.apply(pack(t, "1.34.1", declaring(entrySecret("db"))), supplying("db", "word"))
	m.refuses(next, failure.Input, "the secret db is missing")
	m.apply(next, supplying("db", "password: word"))
	if m.do(Rollback); m.entries() != "db=word" {
		t.Errorf("got %s", m.entries())
	}
}

func TestASecretFileThatDriftsIsRepairedAndNeverSaved(t *testing.T) {
	t.Parallel()
	b := pack(t, "1.34.1", declaring(s3Secret))
	for problem, spoil := range map[string]func(*machine) error{
		missing:            func(m *machine) error { return os.Remove(m.at(secretDropIn)) },
		differs:            func(m *machine) error { return os.WriteFile(m.at(secretDropIn), []byte(s3Settings+"debug: true\n"), 0) },
		"mode is 0644":     func(m *machine) error { return os.Chmod(m.at(secretDropIn), 0o644) },
		"mode is not 0700": func(m *machine) error { return os.Chmod(m.at(secrets.Dir), 0o755) },
	} {
		m := newMachine(t)
		m.apply(b, supplying("s3", s3Settings))
		whole := m.tree(false)
		m.must(spoil(m))
		if drift := m.status().Drift; len(drift) != 1 || !strings.HasPrefix(drift[0].Problem, problem) {
			t.Errorf("got %v, want %s", drift, problem)
		}
		m.apply(b)
		m.wantTree(whole, false)
		if plan := m.apply(b, supplying("s3", s3Settings)); !plan.Unchanged || plan.Restart {
			t.Errorf("the same secret again gives %+v", plan)
		}
	}
}

func TestAUsersFileAtASecretsPathComesBack(t *testing.T) {
	t.Parallel()
	for _, theirs := range []string{"theirs", "ours"} {
		m := newMachine(t)
		m.apply(pack(t, "1.34.1"))
		m.write(secretKey, theirs)
		m.must(os.Chmod(m.at(secretKey), 0o600))
		m.apply(pack(t, "1.34.2", declaring(keySecret)), supplying("key", "ours"))
		m.wantFile(secretKey, "ours")
		m.do(Rollback)
		m.wantFile(secretKey, theirs)
	}
}

func TestMembershipIsJudgedWithTheSuppliedSettings(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.1", declaring(s3Secret))
	const before = "token: MARKER-one\n"
	m.apply(b, supplying("s3", before))
	for text, want := range map[string]string{
		"token: MARKER-two": "the token",
		before + "datastore-endpoint: postgres://app:MARKER@db/k8s": "the datastore",
	} {
		_, err := m.try(b, supplying("s3", text))
		expect.Error(t, err, failure.Input, want, "--reconfigure")
		if m.wantFile(secrets.Path(s3Secret), before); err != nil && strings.Contains(err.Error(), "MARKER") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestASecretCountsAsTheFileThatASettingNames(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	b := pack(t, "1.34.1", withSetting("agent-token-file", secretKey), declaring(keySecret, entrySecret("db")))
	if m.apply(b, supplying("key", "word", "db", "word")); len(m.warnings) > 0 {
		t.Errorf("got %q", m.warnings)
	}
	for name, restarts := range map[string]bool{"key": true, "db": false} {
		if plan := m.apply(b, supplying(name, "another")); plan.Restart != restarts {
			t.Errorf("replacing %s gives %+v", name, plan)
		}
	}
}

func TestAnInterruptedSwitchOfSecretsEndsWellAndLeaksNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	start, next := newMachine(t), pack(t, "1.34.2", declaring(keySecret))
	start.apply(pack(t, "1.34.1", withFile(secretKey, "bundled"), declaring(entrySecret("db"))), supplying("db", "word"))
	upgrade := func(m *machine) error {
		_, err := m.try(next, supplying("key", "MARKER-key"))
		return err
	}
	atEveryStep(t, start, errCrash, upgrade, func(m *machine) bool {
		if m.status().Interrupted == nil {
			m.must(upgrade(m))
		} else {
			back := m.clone(t)
			back.do(Rollback)
			back.wantFile(secretKey, "bundled")
			back.wantOnlyIn("MARKER-key")
			m.do(Activate)
		}
		m.wantOnlyIn("MARKER-key", secretKey, secrets.Path(keySecret))
		m.wantFile(secretspec.Manifest, rke2.AbsentManifest)
		return !t.Failed()
	})
}
