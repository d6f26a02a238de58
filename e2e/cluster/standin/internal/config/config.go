// Package config reads RKE2's settings from its files and its command line.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

const file = "/etc/rancher/rke2/config.yaml"

// Config maps the name of each flag to its values.
type Config map[string][]string

// Load reads config.yaml, then its drop-ins by name, then flags of the forms --key=value, --key value and --key.
func Load(args []string) (Config, error) {
	dropIns, err := filepath.Glob(file + ".d/*.y*ml")
	if err != nil {
		return nil, err
	}
	c := Config{}
	for _, path := range append([]string{file}, dropIns...) {
		if err := c.read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for i := 0; i < len(args); i++ {
		key, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case hasValue:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
			value = args[i]
		default:
			value = "true"
		}
		c[key] = []string{value}
	}
	return c, nil
}

func (c Config) read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	for _, mapping := range document.Content {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			key, appends := strings.CutSuffix(mapping.Content[i].Value, "+")
			if !appends {
				c[key] = nil
			}
			value := mapping.Content[i+1]
			if value.Kind == yaml.ScalarNode {
				c[key] = append(c[key], value.Value)
			}
			for _, item := range value.Content {
				c[key] = append(c[key], item.Value)
			}
		}
	}
	return nil
}

// Text returns the last value of a key, or "".
func (c Config) Text(key string) string {
	if values := c[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// List returns the values of a key, each split at its commas.
func (c Config) List(key string) []string {
	return strings.FieldsFunc(strings.Join(c[key], ","), func(r rune) bool { return r == ',' })
}

// Flags returns the values of a key such as kubelet-arg as flags.
func (c Config) Flags(key string) (flags []string) {
	for _, value := range c[key] {
		flags = append(flags, "--"+strings.TrimLeft(value, "-"))
	}
	return flags
}

// Secret returns the value of a key such as token, or else the content of the file that key-file names.
func (c Config) Secret(key string) (string, error) {
	if c.Text(key) != "" || c.Text(key+"-file") == "" {
		return c.Text(key), nil
	}
	text, err := os.ReadFile(c.Text(key + "-file"))
	return strings.TrimSpace(string(text)), err
}

// Data returns a path in the data directory.
func (c Config) Data(path string) string {
	return filepath.Join(cmp.Or(c.Text("data-dir"), "/var/lib/rancher/rke2"), path)
}

// Identity is how a node is known in its cluster.
type Identity struct {
	Name, Address string
}

// Identity returns node-name and node-ip. The defaults are the host's name, and its address on the default route.
func (c Config) Identity() (Identity, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return Identity{}, err
	}
	name := cmp.Or(c.Text("node-name"), hostname)
	if addresses := c.List("node-ip"); len(addresses) > 0 {
		return Identity{name, addresses[0]}, nil
	}
	// Connecting a UDP socket sends nothing. The address is one that is kept for documentation.
	probe, err := net.Dial("udp", "203.0.113.1:9")
	if err != nil {
		return Identity{}, fmt.Errorf("node-ip is not set, and there is no default route: %w", err)
	}
	defer probe.Close()
	return Identity{name, probe.LocalAddr().(*net.UDPAddr).IP.String()}, nil
}
