package host

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"runtime/debug"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.etcd.io/bbolt"
)

// etcdDatabase is relative to server/db.
const etcdDatabase = "etcd/member/snap/db"

// EtcdCluster is what a member of etcd knows of its cluster.
type EtcdCluster struct {
	// Members has the address of each, or "" for one that has none.
	Members []string
	// Version is the lowest minor version of etcd among the members, or nil until etcd has chosen one. It never falls,
	// and an older etcd refuses the data.
	Version *semver.Version
}

// EtcdAtRest reads the database of an etcd that is not running. If there is none, the error matches fs.ErrNotExist.
func (h *Host) EtcdAtRest() (cluster EtcdCluster, err error) {
	s, err := h.settings()
	if err != nil {
		return cluster, err
	}
	name := s.db(etcdDatabase)
	if !s.runsEtcd() || !h.Has(name) {
		return cluster, fs.ErrNotExist
	}
	file, err := h.Chroot().Resolve(name)
	if err != nil {
		return cluster, err
	}
	// bbolt maps the file, and panics or faults on a damaged page.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if damage := recover(); damage != nil {
			err = fmt.Errorf("%s is damaged: %v", name, damage)
		}
	}()
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return cluster, fmt.Errorf("reading %s: %w", name, err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		if facts := tx.Bucket([]byte("cluster")); facts != nil {
			cluster.Version, _ = semver.NewVersion(string(facts.Get([]byte("clusterVersion"))))
		}
		members := tx.Bucket([]byte("members"))
		if members == nil {
			return nil
		}
		return members.ForEach(func(_, member []byte) error {
			cluster.Members = append(cluster.Members, memberAddress(member))
			return nil
		})
	})
	return cluster, err
}

func memberAddress(record []byte) string {
	var member struct{ PeerURLs []string }
	if json.Unmarshal(record, &member) != nil || len(member.PeerURLs) == 0 {
		return ""
	}
	peer, err := url.Parse(member.PeerURLs[0])
	if err != nil {
		return ""
	}
	return peer.Hostname()
}

// CopyEtcd makes a snapshot from the database of an etcd that is not running, and returns its path on the node.
func (h *Host) CopyEtcd(name string) (string, error) {
	s, err := h.settings()
	if err != nil {
		return "", err
	}
	database, err := h.Chroot().Open(s.db(etcdDatabase))
	if err != nil {
		return "", err
	}
	defer database.Close()
	// A snapshot is the database followed by its SHA-256.
	kept := snapshotDir + "/" + name
	return kept, h.Chroot().Write(kept, 0o600, func(snapshot io.Writer) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(snapshot, hash), database); err != nil {
			return err
		}
		_, err := snapshot.Write(hash.Sum(nil))
		return err
	})
}

// etcdMetrics is where RKE2's etcd serves its metrics, without TLS.
const etcdMetrics = "http://127.0.0.1:2381/metrics"

var versionMetric = regexp.MustCompile(`^etcd_cluster_version\{cluster_version="([0-9.]+)"\} 1$`)

// EtcdVersion returns EtcdCluster.Version whether or not etcd is running, or nil if it cannot be found.
func (h *Host) EtcdVersion(ctx context.Context) *semver.Version {
	cluster, err := h.EtcdAtRest()
	if err == nil || !h.Live() {
		return cluster.Version
	}
	return ReportedEtcdVersion(ctx, etcdMetrics)
}

// ReportedEtcdVersion finds the cluster's version among the metrics of a running etcd, or returns nil.
func ReportedEtcdVersion(ctx context.Context, metrics string) *semver.Version {
	version, _ := semver.NewVersion(findMetric(ctx, metrics, versionMetric))
	return version
}

// findMetric returns the pattern's first group in the first line of the metrics that matches, or "".
func findMetric(ctx context.Context, metrics string, pattern *regexp.Regexp) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metrics, nil)
	if err != nil {
		return ""
	}
	client := http.Client{Timeout: dialTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if match := pattern.FindStringSubmatch(lines.Text()); match != nil {
			return match[1]
		}
	}
	return ""
}
