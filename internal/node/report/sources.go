package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	journalDir   = "/var/log/journal"
	journalLines = "3000"
)

var errNotLive = errors.New("only the running machine can provide this, and --root names another")

// sources lists the most useful first, because the last are dropped when a report is full.
func (c *collector) sources() []source {
	return []source{
		{name: "status", read: c.status, slow: true},
		{name: "health", read: c.health, live: true},
		{name: "versions", read: c.versions},
		{name: "configuration", read: c.configuration},
		{name: "disk space", read: c.space},
		c.command("host/addresses.txt", "ip", "-brief", "address"),
		c.command("host/routes.txt", "ip", "route", "show", "table", "main"),
		c.command("host/routes-ipv6.txt", "ip", "-6", "route", "show", "table", "main"),
		c.command("host/clock.txt", "timedatectl", "status"),
		c.command("host/units.txt", "systemctl", "list-units", "--all", "--no-pager", "--plain", "bundler-*", "rke2-*"),
		c.journal("bundler"),
		c.journal("rke2"),
		{name: "logs of Helm jobs", read: c.helmLogs, slow: true},
		c.log("logs/kubelet.log", layout.DataDir+"/agent/logs/kubelet.log"),
		c.log("logs/containerd.log", layout.DataDir+"/agent/containerd/containerd.log"),
		c.listing("nodes", "--output=wide"),
		c.listing("pods", "--all-namespaces", "--output=wide"),
		c.listing("jobs", "--all-namespaces"),
		c.listing("events", "--all-namespaces", "--field-selector=type=Warning", "--sort-by=.lastTimestamp"),
	}
}

// status also gives the history of switches a file of its own.
func (c *collector) status(ctx context.Context) ([]File, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	history := struct{ Switches json.RawMessage }{json.RawMessage("[]")}
	err = json.Unmarshal(text, &history)
	return []File{{"status.json", string(text)}, {"history.json", string(history.Switches)}}, err
}

func (c *collector) health(ctx context.Context) ([]File, error) {
	health, err := c.Health(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(health)
	return []File{{"health.json", string(text)}}, err
}

func (c *collector) versions(context.Context) ([]File, error) {
	text := fmt.Sprintf("%s\ntime: %s\n", strings.TrimSpace(c.Version), c.Now.UTC().Format(time.RFC3339))
	for _, name := range []string{"/etc/hostname", "/etc/os-release", "/proc/version", "/proc/uptime", "/proc/loadavg", "/etc/bundler/node.conf"} {
		if content, err := c.readTail(name, 4<<10); err == nil {
			text += "\n# " + name + "\n" + content
		}
	}
	return []File{{"host/versions.txt", text}}, nil
}

func (c *collector) space(ctx context.Context) ([]File, error) {
	args := []string{"-hP", c.Host.Root}
	for _, name := range []string{layout.DataDir, "/var/lib/bundler", "/var/lib/kubelet", "/var/log"} {
		if info, _ := c.disk.Stat(name); info == nil {
			continue
		}
		if dir, err := c.disk.Resolve(name); err == nil {
			args = append(args, dir)
		}
	}
	return c.run(ctx, "host/space.txt", "df", args...)
}

func (c *collector) run(ctx context.Context, file, program string, args ...string) ([]File, error) {
	printed, err := c.Host.Run(ctx, host.Command{Program: program, Args: args})
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", program, err, tail(string(printed), 4<<10))
	}
	return []File{{file, tail(string(printed), maxFile)}}, nil
}

func (c *collector) command(file, program string, args ...string) source {
	return source{name: file, live: true, read: func(ctx context.Context) ([]File, error) { return c.run(ctx, file, program, args...) }}
}

// journal gives the last lines of the units whose names start with the prefix, over all boots.
func (c *collector) journal(prefix string) source {
	file := "logs/" + prefix + ".log"
	return source{name: file, read: func(ctx context.Context) ([]File, error) {
		args := []string{"--no-pager", "--utc", "--output=short-iso", "--lines=" + journalLines, "--unit=" + prefix + "-*"}
		if !c.live {
			if info, _ := c.disk.Stat(journalDir); info == nil {
				return nil, errors.New("this root has no " + journalDir)
			}
			dir, err := c.disk.Resolve(journalDir)
			if err != nil {
				return nil, err
			}
			args = append(args, "--directory="+dir)
		}
		return c.run(ctx, file, "journalctl", args...)
	}}
}

func (c *collector) log(file, name string) source {
	return source{name: file, read: func(context.Context) ([]File, error) {
		text, err := c.readTail(name, maxFile)
		if err != nil {
			return nil, err
		}
		return []File{{file, text}}, nil
	}}
}

func (c *collector) readTail(name string, limit int) (string, error) {
	info, err := c.disk.Stat(name)
	if err == nil && info != nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	file, err := c.disk.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// One byte more than the limit makes tail drop the first line, which may be partial.
	if info != nil && info.Size() > int64(limit) {
		if _, err := file.Seek(-int64(limit)-1, io.SeekEnd); err != nil {
			return "", err
		}
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return tail(string(data), limit), err
}
