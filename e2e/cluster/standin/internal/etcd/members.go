package etcd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

type memberList struct {
	Members []struct {
		ID, Name string
		PeerURLs []string
	}
}

// call uses etcd's JSON gateway, which spares this module etcd's client.
func call(ctx context.Context, address, method string, request map[string]any, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, ClientURL(address)+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd at %s: %s: %s", address, method, body)
	}
	return json.Unmarshal(body, reply)
}

// join adds the member as a learner, of which etcd takes one at a time, and returns the flags for its first start.
func (m Member) join(ctx context.Context, peer string) ([]string, error) {
	var list memberList
	if err := call(ctx, peer, "cluster/member/list", map[string]any{}, &list); err != nil {
		return nil, err
	}
	for _, member := range list.Members {
		if member.Name == m.Name {
			return nil, fmt.Errorf("duplicate node name: %s is a member already; delete its Node first", m.Name)
		}
	}
	var added memberList
	if err := call(ctx, peer, "cluster/member/add", map[string]any{"peerURLs": []string{m.peerURL()}, "isLearner": true}, &added); err != nil {
		return nil, err
	}
	var members []string
	for _, member := range added.Members {
		if member.PeerURLs[0] == m.peerURL() {
			member.Name = m.Name
		}
		members = append(members, member.Name+"="+member.PeerURLs[0])
	}
	return []string{"--initial-cluster-state=existing", "--initial-cluster=" + strings.Join(members, ",")}, nil
}

// Remove takes the member that has this name now, if any, out of the cluster. One that joins under it meanwhile stays.
func (m Member) Remove(ctx context.Context, name string) error {
	id := ""
	return process.Retry(ctx, "the removal of "+name, func(ctx context.Context) error {
		var list memberList
		if err := call(ctx, m.Address, "cluster/member/list", map[string]any{}, &list); err != nil {
			return err
		}
		for _, member := range list.Members {
			if member.ID == id || id == "" && member.Name == name {
				id = member.ID
				return call(ctx, m.Address, "cluster/member/remove", map[string]any{"ID": id}, &struct{}{})
			}
		}
		return nil
	})
}

// promote succeeds once the member answers and is no learner.
func (m Member) promote(ctx context.Context, peer string) error {
	var status struct {
		Header struct {
			MemberID string `json:"member_id"`
		}
		IsLearner bool
	}
	if err := call(ctx, m.Address, "maintenance/status", map[string]any{}, &status); err != nil || !status.IsLearner {
		return err
	}
	return call(ctx, peer, "cluster/member/promote", map[string]any{"ID": status.Header.MemberID}, &struct{}{})
}

// Servers returns the address of every member.
func (m Member) Servers(ctx context.Context) ([]string, error) {
	var list memberList
	if err := call(ctx, m.Address, "cluster/member/list", map[string]any{}, &list); err != nil {
		return nil, err
	}
	var addresses []string
	for _, member := range list.Members {
		peer, err := url.Parse(member.PeerURLs[0])
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, peer.Hostname())
	}
	return addresses, nil
}
