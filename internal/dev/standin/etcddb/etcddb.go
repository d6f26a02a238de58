// Package etcddb writes and reads a database in etcd's format, with just what bundler looks at and one text that stands for the cluster's objects.
package etcddb

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/bundler/bundler/pkg/layout"
)

// File is where a server keeps the database.
const File = layout.DataDir + "/server/db/etcd/member/snap/db"

// State is what a database holds.
type State struct {
	Members int
	// Version is the cluster's, such as 3.5.0.
	Version, Text string
}

// Write replaces the database at path.
func Write(path string, s State) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path)); err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		put := func(bucket, key, value string) error {
			b, err := tx.CreateBucketIfNotExists([]byte(bucket))
			if err != nil {
				return err
			}
			return b.Put([]byte(key), []byte(value))
		}
		err := errors.Join(put("cluster", "clusterVersion", s.Version), put("key", "text", s.Text))
		for i := range s.Members {
			err = errors.Join(err, put("members", fmt.Sprint(i), fmt.Sprintf(`{"peerURLs": ["https://192.0.2.%d:2380"]}`, 10+i)))
		}
		return err
	})
	return errors.Join(err, db.Close())
}

// Read reads a database or a snapshot.
func Read(path string) (s State, _ error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return s, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		s.Members = tx.Bucket([]byte("members")).Stats().KeyN
		s.Version = string(tx.Bucket([]byte("cluster")).Get([]byte("clusterVersion")))
		s.Text = string(tx.Bucket([]byte("key")).Get([]byte("text")))
		return nil
	})
	return s, err
}

// Save writes a snapshot of the database at path: its bytes, and then their SHA-256.
func Save(path, snapshot string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	return errors.Join(os.MkdirAll(filepath.Dir(snapshot), 0o700), os.WriteFile(snapshot, append(data, sum[:]...), 0o600))
}

// Restore checks a snapshot's hash, and makes from it the database of a cluster with one member.
func Restore(snapshot, path string) error {
	data, err := os.ReadFile(snapshot)
	if err != nil {
		return err
	}
	end := max(0, len(data)-sha256.Size)
	if sum := sha256.Sum256(data[:end]); string(sum[:]) != string(data[end:]) {
		return fmt.Errorf("%s does not end with its hash", snapshot)
	}
	s, err := Read(snapshot)
	if err != nil {
		return err
	}
	s.Members = 1
	return Write(path, s)
}
