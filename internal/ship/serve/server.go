package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"time"
)

const maxHeaderBytes = 64 << 10

// Login is the one user of a server.
type Login struct{ User, Password string }

// Server holds the settings of the HTTP server.
type Server struct {
	// Certificate turns TLS on.
	Certificate *tls.Certificate
	// Login, if set, is demanded on every route.
	Login *Login
	// Stall is how long a client may take to send a request, or go without reading any of the response.
	Stall time.Duration
	// Grace is how long running requests may go on once the server is told to stop.
	Grace time.Duration
	Log   Log
}

// Run serves on listener until ctx ends, and then shuts down and returns nil. It closes listener.
func (s Server) Run(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: s.guard(handler), ReadTimeout: s.Stall, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(logWriter{s.Log}, "", 0),
	}
	listener = stallListener{listener, s.Stall}
	if s.Certificate != nil {
		// HTTP/2 is off, because stallListener cannot see one stream stall while the others keep moving.
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*s.Certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}})
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	s.Log.Stepf("stopping; running requests have %s to finish", s.Grace)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Grace)
	defer cancel()
	err := server.Shutdown(grace)
	<-ended
	if errors.Is(err, context.DeadlineExceeded) {
		s.Log.Warnf("closed the connections that were still open")
		return server.Close()
	}
	return err
}

func (s Server) guard(next http.Handler) http.Handler {
	if s.Login == nil {
		return next
	}
	// Compare hashes, which have a fixed length, so that timing does not reveal the length of the password.
	want := sha256.Sum256([]byte(s.Login.User + ":" + s.Login.Password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if got := sha256.Sum256([]byte(user + ":" + password)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set(apiHeader, apiVersion)
		w.Header().Set("WWW-Authenticate", `Basic realm="bundler"`)
		refuse(http.StatusUnauthorized, "UNAUTHORIZED", "log in with the user and password that `bundler serve` was given").send(w)
	})
}

type logWriter struct{ Log }

func (w logWriter) Write(line []byte) (int, error) {
	w.Warnf("%s", line)
	return len(line), nil
}
