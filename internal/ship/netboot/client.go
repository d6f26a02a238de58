package netboot

import (
	"fmt"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// quietTime is how long the log waits before it repeats itself about a machine. Firmware asks every few seconds.
const quietTime = time.Minute

// State is how far a machine has come. The server cannot see the installation that follows the download.
type State string

// The states, in their order.
const (
	Waiting     State = "waiting"
	Offered     State = "offered"
	Downloading State = "downloading"
	Downloaded  State = "downloaded"
)

// Status describes a machine. Its JSON keys are a contract with scripts.
type Status struct {
	MAC   string    `json:"mac"`
	Node  string    `json:"node,omitempty"`
	Role  rke2.Role `json:"role"`
	State State     `json:"state"`
	// Bytes is how much of the image it has been sent.
	Bytes int64 `json:"bytes"`
}

// client is a listed machine, with what the server knows of it.
type client struct {
	Machine
	image *flash.Image

	state State
	// sent counts the bytes from the start of the image that it has been sent, with no gap.
	sent int64
	// path is that of the URL in its offer, and is served until expires.
	path    string
	expires time.Time
	// offeredAt is when it was first offered path, and askedSize says that it has since made a request.
	offeredAt time.Time
	askedSize bool
	// said has the time at which each format was last logged.
	said map[string]time.Time
}

// Statuses describes the machines, in their order.
func (s *Server) Statuses() []Status {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	statuses := make([]Status, len(s.Machines))
	for i, m := range s.Machines {
		c := s.clients[m.MAC]
		statuses[i] = Status{MAC: m.MAC, Node: m.Node.Name, Role: m.Node.Role, State: c.state, Bytes: c.sent}
	}
	return statuses
}

// mention logs a line about c, unless it logged one with this format a short while ago. The mutex must be held.
func (s *Server) mention(c *client, format string, args ...any) {
	if last, said := c.said[format]; said && s.Now().Sub(last) < quietTime {
		return
	}
	c.said[format] = s.Now()
	s.Log.Stepf("%s: %s", c.Machine, fmt.Sprintf(format, args...))
}

// advance records that c was sent the bytes from start to end.
func (s *Server) advance(c *client, start, end int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.state == Downloaded {
		return
	}
	c.expires = s.Now().Add(offerLife)
	if start == 0 {
		c.sent = 0
	}
	if start > c.sent || end <= c.sent {
		return
	}
	const steps = 10
	before, size := c.sent, c.image.Size
	c.state, c.sent = Downloading, end
	if end == size {
		s.finish(c)
	} else if step := end * steps / size; step > before*steps/size {
		s.Log.Stepf("%s: sent %d%% of %s", c.Machine, step*100/steps, bytesize.Size(size))
	}
}

func (s *Server) finish(c *client) {
	c.state = Downloaded
	done := 0
	for _, other := range s.clients {
		if other.state == Downloaded {
			done++
		}
	}
	s.Log.Stepf("%s: has downloaded the installer, and its console shows the rest (%d of %d machines)", c.Machine, done, len(s.clients))
	if s.UntilDone && done == len(s.clients) {
		s.end(nil)
	}
}
