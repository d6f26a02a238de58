package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"sync/atomic"

	"github.com/bundler/bundler/internal/base/bytesize"
)

var (
	registryListening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)
	loopbackAddress   = regexp.MustCompile(`(127\.0\.0\.1:\d+)`)
)

// announced reads a server's output until it has named its address.
func announced(output io.Reader, pattern *regexp.Regexp) (string, error) {
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if match := pattern.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], nil
		}
	}
	return "", errors.Join(errors.New("the server ended without naming its address"), lines.Err())
}

// startRegistry runs docker-registry on the directory "registry", behind a proxy that counts requests and their bodies.
func (w *workload) startRegistry(ctx context.Context) (host string, stop func(), err error) {
	config := []string{
		"version: 0.1", "log: {level: info, accesslog: {disabled: true}}", `http: {addr: "127.0.0.1:0"}`,
		fmt.Sprintf("storage: {filesystem: {rootdirectory: %q}}", w.path("registry")),
	}
	if err := w.write("registry.yaml", config); err != nil {
		return "", nil, err
	}
	cmd := exec.CommandContext(ctx, "docker-registry", "serve", w.path("registry.yaml"))
	// It takes every REGISTRY_* variable for a setting.
	cmd.Env = []string{}
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	kill := func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	address, err := announced(log, registryListening)
	if err != nil {
		kill()
		return "", nil, fmt.Errorf("docker-registry: %w", err)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		w.requests.Add(1)
		r.Body = countingBody{r.Body, &w.transferred}
		proxy.ServeHTTP(answer, r)
	}))
	return front.Listener.Addr().String(), func() {
		front.Close()
		kill()
	}, nil
}

type countingBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}

// sendsAtMost fails a step that uploads more than limit.
func (s step) sendsAtMost(limit int64) step {
	s.check = func(c cost) error {
		if c.transferred > limit {
			return fmt.Errorf("it sent %s, where %s would do", bytesize.Size(c.transferred), bytesize.Size(limit))
		}
		return nil
	}
	return s
}

// unpackOnce is the baseline of the commands that read images out of RKE2's archives.
func unpackOnce(w *workload) step {
	return shell(w, `zstd -dc "$@" >/dev/null`, w.assets[archiveName("core")].file, w.assets[archiveName("canal")].file).as("zstd -d of the archives")
}

func (b *bench) pushing(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	host, stop, err := w.startRegistry(ctx)
	if err != nil {
		return err
	}
	defer stop()
	// No push finds anything in the cache, as on another machine.
	push := func(args ...string) step {
		return b.bundler(w, append([]string{"push", bundleDir, "--plain-http", host}, args...)...).without("cache").noWarmUp()
	}
	unpack := unpackOnce(w)
	costs, err := b.compare(ctx, []step{
		unpack,
		push(host + "/bench:v1").as("push").without("registry"),
		push(host, "--images").as("push --images").without("registry").sendsAtMost(w.payload*12/10 + mib),
		push(host, "--images").as("the same again").sendsAtMost(mib),
	}, pair{"push --images", "push"}, pair{"the same again", unpack.name})
	if costs != nil {
		sent := func(name string) float64 { return float64(costs[name][0].transferred) }
		fmt.Printf("\npush --images sent %.2f times the bundle.\n", sent("push --images")/sent("push"))
	}
	return err
}

func (b *bench) serving(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	serve := b.bundler(w, "serve", bundleDir, "--listen", "127.0.0.1:0").as("serve").without("cache", "pulled").noWarmUp()
	serve.client = func(ctx context.Context, stdout io.Reader) error {
		host, err := announced(stdout, loopbackAddress)
		if err != nil {
			return err
		}
		pull := exec.CommandContext(ctx, "skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", "--src-no-creds",
			"docker://"+host+"/"+smallImage, "dir:"+w.path("pulled"))
		pull.Env = []string{"HOME=" + w.path("home")}
		if printed, err := pull.CombinedOutput(); err != nil {
			return fmt.Errorf("skopeo: %w\n%s", err, printed)
		}
		return nil
	}
	unpack := unpackOnce(w)
	_, err = b.compare(ctx, []step{unpack, serve}, pair{serve.name, unpack.name})
	return err
}
