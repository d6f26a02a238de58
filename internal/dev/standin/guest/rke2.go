package main

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v4"
)

type config struct {
	Server    string `yaml:"server"`
	TokenFile string `yaml:"token-file"`
	NodeName  string `yaml:"node-name"`
	NodeIP    string `yaml:"node-ip"`

	KubeletArgs []string `yaml:"kubelet-arg"`
}

// say reports to the journal and the console. The console is opened each time, because getty hangs it up.
func say(format string, args ...any) {
	line := "rke2 stand-in: " + fmt.Sprintf(format, args...) + "\n"
	fmt.Print(line)
	if console, err := os.OpenFile("/dev/console", os.O_WRONLY|syscall.O_NOCTTY, 0); err == nil {
		defer console.Close()
		fmt.Fprint(console, line)
	}
}

// rke2 reads what RKE2 reads at its start, joins or serves on RKE2's port, and tells systemd. It runs no cluster.
func rke2(role string) error {
	const configFile = "/etc/rancher/rke2/config.yaml"
	dropIns, err := filepath.Glob(configFile + ".d/*.yaml")
	if err != nil {
		return err
	}
	var settings config
	for _, name := range append([]string{configFile}, dropIns...) {
		text, err := os.ReadFile(name)
		if err := errors.Join(err, yaml.Unmarshal(text, &settings)); err != nil {
			return err
		}
	}
	var token []byte
	if settings.TokenFile != "" {
		if token, err = os.ReadFile(settings.TokenFile); err != nil {
			return err
		}
	}
	secret := strings.TrimSpace(string(token))
	if err := survey(); err != nil {
		return err
	}
	if settings.Server != "" {
		for err := join(settings, secret); err != nil; err = join(settings, secret) {
			fmt.Println("cannot join yet:", err)
			time.Sleep(time.Second)
		}
		say("joined %s", settings.Server)
	}
	if role == "server" {
		if err := errors.Join(startEtcd(settings.Server != ""), serve(strings.Split(settings.NodeIP, ",")[0], secret)); err != nil {
			return err
		}
	}
	if err := register(role, settings); err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	systemd, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET"))
	if err != nil {
		return err
	}
	defer systemd.Close()
	if _, err := io.WriteString(systemd, "READY=1"); err != nil {
		return err
	}
	say("%s is ready", role)
	<-stop
	return nil
}

// survey reports what is in place at this moment, which a later look could not tell.
func survey() error {
	routes, err := os.ReadFile("/proc/net/route")
	if err != nil {
		return err
	}
	for route := range strings.Lines(string(routes)) {
		if fields := strings.Fields(route); len(fields) > 1 && fields[1] == "00000000" {
			say("default route on %s", fields[0])
		}
	}
	for _, pattern := range []string{"/var/lib/rancher/rke2/agent/images/*.tar*", "/opt/cni/bin/*"} {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			say("found %s %x", path, sha256.Sum256(content))
		}
	}
	return nil
}

func serve(address, token string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "9345"))
	if err != nil {
		return err
	}
	admit := func(w http.ResponseWriter, r *http.Request) {
		name, given, _ := r.BasicAuth()
		if token == "" || given != token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		say("admitted %s from %s", name, peer)
	}
	(&httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(admit)}}).StartTLS()
	return nil
}

func join(settings config, token string) error {
	request, err := http.NewRequest(http.MethodGet, settings.Server+"/v1-rke2/config", nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(settings.NodeName, token)
	// As RKE2 does with a short token, this trusts the first server that it meets.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
