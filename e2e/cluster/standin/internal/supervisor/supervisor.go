// Package supervisor stands in for port 9345, at which nodes join a cluster.
// The token and what it unlocks are as in RKE2; the requests are the stand-in's own.
package supervisor

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"strings"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/pki"
)

// Port is where every server listens.
const Port = "9345"

// Secrets are what all the servers of a cluster share.
type Secrets struct {
	Authority pki.Pair
	// AccountKey signs the tokens of service accounts.
	AccountKey []byte
	// Token admits any node, and AgentToken, if there is one, only agents.
	Token, AgentToken string
}

// Credentials are what one node needs.
type Credentials struct {
	Authority               []byte
	Kubelet, Serving, Proxy pki.Pair
}

// Issue makes the credentials of a node.
func (s Secrets) Issue(node config.Identity) (Credentials, error) {
	kubelet, kubeletErr := s.Authority.Client("system:node:"+node.Name, "system:nodes")
	serving, servingErr := s.Authority.Server(node.Name, node.Address, "127.0.0.1")
	proxy, proxyErr := s.Authority.Client("system:kube-proxy")
	return Credentials{s.Authority.Cert, kubelet, serving, proxy}, errors.Join(kubeletErr, servingErr, proxyErr)
}

// Password returns the secret part of a token, which may have the long form K10HASH::USER:PASSWORD.
func Password(token string) string {
	if _, login, long := strings.Cut(token, "::"); long && strings.HasPrefix(token, "K10") {
		_, password, _ := strings.Cut(login, ":")
		return password
	}
	return token
}

// Serve answers other nodes in the background. The function servers lists the addresses of the cluster's servers.
func Serve(secrets Secrets, serving pki.Pair, servers func(context.Context) ([]string, error)) error {
	certificate, err := serving.TLS()
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", ":"+Port, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/cacerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(secrets.Authority.Cert) })
	mux.Handle("/secrets", secrets.guard(false, func(*http.Request) (any, error) { return secrets, nil }))
	mux.Handle("/servers", secrets.guard(true, func(r *http.Request) (any, error) { return servers(r.Context()) }))
	mux.Handle("/credentials", secrets.guard(true, func(r *http.Request) (any, error) {
		return secrets.Issue(config.Identity{Name: r.FormValue("name"), Address: r.FormValue("address")})
	}))
	go func() { log.Fatal(http.Serve(listener, mux)) }()
	return nil
}

func (s Secrets) guard(forAgents bool, answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		isAgent := s.AgentToken != "" && password == s.AgentToken
		if admitted := password == s.Token || forAgents && isAgent; !admitted {
			http.Error(w, "the token is not this cluster's", http.StatusUnauthorized)
			return
		}
		value, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(value)
	}
}
