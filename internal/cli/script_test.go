package cli

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const smallProfile = "apiVersion: bundler/v1\nname: edge\nrke2:\n  version: v1.34.3+rke2r1\n"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"bundler":      func() { os.Exit(Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"bundler-node": func() { os.Exit(nodecli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	scripts := ocitest.Must(filepath.Glob("testdata/*.txtar"))
	// Each command of a script starts a process, so the short run takes one script for a build and one for a node.
	if testing.Short() {
		scripts = []string{"testdata/arches.txtar", "testdata/noetcd.txtar"}
	}
	testscript.Run(t, testscript.Params{
		Files:               scripts,
		RequireExplicitExec: true,
		Setup:               func(env *testscript.Env) error { return setUp(t, env) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "capture": capture, "mode": mode, "holds": holds,
			"standin": standin, "mounted": mounted, "nopolicy": nopolicy, "publish": publish, "fault": fault, "served": served,
		},
	})
}

// world is the servers of one script.
type world struct {
	upstream *upstream.Server
	registry *faults.Injector
}

// setUp gives a script edge.yaml, the key pairs a and b, an empty upstream behind
// BUNDLER_MIRROR, and an empty registry at $REGISTRY and, with TLS, $TLS_REGISTRY.
func setUp(t *testing.T, env *testscript.Env) error {
	quiet := log.New(io.Discard, "", 0)
	w := &world{upstream: upstream.Start(t), registry: faults.New(memory.New(memory.Logger(quiet)))}
	env.Values["world"] = w
	plain, secure := httptest.NewServer(w.registry), httptest.NewUnstartedServer(w.registry)
	secure.Config.ErrorLog = quiet
	secure.StartTLS()
	env.Defer(plain.Close)
	env.Defer(secure.Close)

	// Whatever is not for loopback ends at this proxy, which has no routes.
	proxy := &faults.Proxy{}
	deadEnd := httptest.NewServer(proxy)
	env.Defer(func() {
		deadEnd.Close()
		if targets := proxy.Targets(); len(targets) > 0 {
			t.Errorf("%s tried to reach %v", filepath.Base(env.WorkDir), targets)
		}
	})

	home := filepath.Join(env.WorkDir, "home")
	config := filepath.Join(home, ".config")
	if runtime.GOOS == "darwin" {
		config = filepath.Join(home, "Library", "Application Support")
	}
	env.Vars = append(env.Vars,
		"HOME="+home, "CONFIG="+config, "HTTPS_PROXY="+deadEnd.URL, "HTTP_PROXY="+deadEnd.URL,
		"BUNDLER_MIRROR="+w.upstream.Mirror(), "UPSTREAM="+strings.TrimPrefix(w.upstream.URL, "http://"),
		"REGISTRY="+plain.Listener.Addr().String(), "TLS_REGISTRY="+secure.Listener.Addr().String(),
		// The race detector would otherwise wait a second at each exit.
		"GORACE=atexit_sleep_ms=0",
	)
	return errors.Join(
		os.WriteFile(filepath.Join(env.WorkDir, "edge.yaml"), []byte(smallProfile), 0o644),
		writePEM(filepath.Join(env.WorkDir, "ca.pem"), "CERTIFICATE", secure.Certificate().Raw),
		writePlainKeys(filepath.Join(env.WorkDir, "a")), writePlainKeys(filepath.Join(env.WorkDir, "b")),
	)
}

// writePlainKeys spares most scripts the scrypt of an encrypted key.
func writePlainKeys(prefix string) error {
	key := ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return errors.Join(
		writePEM(prefix+".key", "PRIVATE KEY", ocitest.Must(x509.MarshalPKCS8PrivateKey(key))),
		writePEM(prefix+".pub", "PUBLIC KEY", ocitest.Must(x509.MarshalPKIXPublicKey(key.Public()))),
	)
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}

// exits CODE PROGRAM ARG... is exec for one exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v; want exit status %s", err, args[0])
	}
}

// capture NAME REGEXP sets a variable to the first group's match in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout has no %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// mode OCTAL FILE checks permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := strconv.FormatUint(uint64(info.Mode().Perm()), 8); got != args[0] {
		ts.Fatalf("%s has mode %s, not %s", args[1], got, args[0])
	}
}

// holds TEXT DIR checks that some file under DIR holds TEXT.
func holds(ts *testscript.TestScript, negated bool, args []string) {
	var found []string
	ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(ts.ReadFile(path), args[0]) {
			found = append(found, path)
		}
		return err
	}))
	if (len(found) > 0) == negated {
		ts.Fatalf("the files that hold %q are %v", args[0], found)
	}
}

// publish release TAG PAYLOAD ARCH... | channel NAME TAG | cni VERSION
func publish(ts *testscript.TestScript, _ bool, args []string) {
	site := ts.Value("world").(*world).upstream
	switch args[0] {
	case "release":
		release := upstream.Release{Tag: args[1], Payload: ocitest.Must(strconv.ParseInt(args[2], 10, 64)), Sets: []rke2.ImageSet{"core", "canal"}}
		for _, arch := range args[3:] {
			release.Arches = append(release.Arches, rke2.Arch(arch))
		}
		ts.Check(site.Release(release))
	case "channel":
		ts.Check(site.Channel(args[1], args[2]))
	case "cni":
		ts.Check(site.CNIPlugins(args[1], rke2.AMD64, nil))
	default:
		ts.Fatalf("cannot publish a %s", args[0])
	}
}

func injector(ts *testscript.TestScript, name string) *faults.Injector {
	w := ts.Value("world").(*world)
	return map[string]*faults.Injector{"upstream": w.upstream.Injector, "registry": w.registry}[name]
}

// fault SERVER reset | SERVER missing PATH | SERVER denied PATH | SERVER flip PATH; reset also zeroes the counts.
func fault(ts *testscript.TestScript, _ bool, args []string) {
	server := injector(ts, args[0])
	if args[1] == "reset" {
		server.Reset()
		return
	}
	f := map[string]faults.Fault{
		"missing": {Kind: faults.Status, Code: http.StatusNotFound},
		"denied":  {Kind: faults.Status, Code: http.StatusForbidden},
		"flip":    {Kind: faults.FlipBit, After: 20},
	}[args[1]]
	f.Path = args[2]
	server.Add(f)
}

// served SERVER PATH checks that a request's path held PATH.
func served(ts *testscript.TestScript, negated bool, args []string) {
	if n := injector(ts, args[0]).Requests(args[1]); (n > 0) == negated {
		ts.Fatalf("%s had %d requests for %q", args[0], n, args[1])
	}
}
