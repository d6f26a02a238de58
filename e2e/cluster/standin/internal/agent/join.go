package agent

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"time"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

// localAPI is the API server on a server, and a way to one on an agent.
const localAPI = "127.0.0.1:6443"

// servers are those that an agent knows: the one that it joined at, and those that it has heard of since.
type servers struct {
	first, file, token string
}

func (s servers) hosts() []string {
	var heardOf []string
	_ = config.ReadJSON(s.file, &heardOf)
	return slices.Compact(append([]string{s.first}, heardOf...))
}

// askAny puts a question to one server after another, until one answers.
func (s servers) askAny(ask func(supervisor.Client) error) error {
	var errs []error
	for _, host := range s.hosts() {
		err := ask(supervisor.Client{Host: host, Token: s.token})
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Join is for a node that is no server. It gets the node's credentials, and passes localAPI on to whichever server is up.
func (a Agent) Join(ctx context.Context, host string) (credentials supervisor.Credentials, err error) {
	token, err := a.Config.Secret("token")
	if err != nil {
		return credentials, err
	}
	if host == "" || token == "" {
		return credentials, errors.New("an agent needs the settings server and token")
	}
	known := servers{host, a.path("etc/servers.json"), token}
	err = process.Retry(ctx, "a server", func(ctx context.Context) error {
		return known.askAny(func(server supervisor.Client) (err error) {
			credentials, err = server.Credentials(ctx, a.Node)
			return err
		})
	})
	if err != nil {
		return credentials, err
	}
	go known.learn(ctx)
	return credentials, ForwardAPI(known.hosts)
}

// ForwardAPI passes each connection to localAPI on to the first of hosts that takes it.
func ForwardAPI(hosts func() []string) error {
	listener, err := net.Listen("tcp", localAPI)
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go forward(client, hosts())
		}
	}()
	return nil
}

func (s servers) learn(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(3 * time.Second) {
		// While no server answers, the last list is the best there is.
		_ = s.askAny(func(server supervisor.Client) error {
			hosts, err := server.Servers(ctx)
			if err != nil {
				return err
			}
			return config.WriteJSON(s.file, hosts)
		})
	}
}

func forward(client net.Conn, hosts []string) {
	defer client.Close()
	// Short probes soon end the connections to a server that has lost its power.
	dialer := net.Dialer{Timeout: time.Second, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3}}
	for _, host := range hosts {
		server, err := dialer.Dial("tcp", net.JoinHostPort(host, "6443"))
		if err != nil {
			continue
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
