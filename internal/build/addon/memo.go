package addon

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
)

const (
	// memoBudget limits the memory of the results that are kept for later sites.
	memoBudget = 32 << 20
	// entryCost is the memory that any result takes, and parsedCost what one byte of a manifest takes once it is parsed.
	entryCost  = 512
	parsedCost = 8
)

// memo keeps the results of slow steps by their inputs, so that sites share them. A nil memo keeps nothing. The results
// must never be changed.
type memo struct {
	entries map[memoKey]*memoEntry
	cost    int
	// round counts the calls of trim, and renders the times that a chart's templates ran.
	round, renders int
}

type memoKey struct {
	step        string
	chart       *chart.Chart
	name, input string
}

type memoEntry struct {
	key             memoKey
	result          any
	err             error
	cost, lastRound int
}

// remember returns what compute has returned for the key, and calls it only if that is not known. compute also
// estimates the memory that its result takes.
func remember[T any](m *memo, key memoKey, compute func() (result T, cost int, err error)) (T, error) {
	if m == nil {
		result, _, err := compute()
		return result, err
	}
	entry := m.entries[key]
	if entry == nil {
		result, cost, err := compute()
		entry = &memoEntry{key: key, result: result, err: err, cost: cost + entryCost}
		m.entries[key] = entry
		m.cost += entry.cost
	}
	entry.lastRound = m.round
	result, _ := entry.result.(T)
	return result, entry.err
}

// trim ends a round. If the memo is over its budget, it drops the results that have been unused for longest, but none
// of this round, because the next site most likely needs those.
func (m *memo) trim() {
	defer func() { m.round++ }()
	if m.cost <= memoBudget {
		return
	}
	byAge := slices.SortedFunc(maps.Values(m.entries), func(a, b *memoEntry) int { return cmp.Compare(a.lastRound, b.lastRound) })
	for _, entry := range byAge {
		if m.cost <= memoBudget*3/4 || entry.lastRound == m.round {
			break
		}
		m.cost -= entry.cost
		delete(m.entries, entry.key)
	}
}

// keyOf identifies a step of a chart by everything in its releases.
func (m *memo) keyOf(step string, c *chart.Chart, releases ...chart.Release) memoKey {
	if m == nil {
		return memoKey{}
	}
	hash := sha256.New()
	// Values that JSON cannot hold fail every step in the same way, so they may share a key.
	_ = json.NewEncoder(hash).Encode(releases)
	return memoKey{step: step, chart: c, input: string(hash.Sum(nil))}
}

func fileKey(file chart.File) memoKey {
	return memoKey{step: "parse", name: file.Path, input: file.Content}
}

// share makes each of files that is known already use the known copy of its text, and returns the memory that the others take.
func (m *memo) share(files []chart.File) (cost int) {
	if m == nil {
		return 0
	}
	for i, file := range files {
		cost += 2 * len(file.Path)
		if entry := m.entries[fileKey(file)]; entry != nil {
			files[i].Content = entry.key.input
		} else {
			cost += len(file.Content)
		}
	}
	return cost
}
