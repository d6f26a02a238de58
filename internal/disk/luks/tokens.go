package luks

import (
	"encoding/json"
	"slices"
)

// Token is a note in the header that says how to get the passphrase of some key slots.
type Token struct {
	// ID is set by Tokens.
	ID   string `json:"-"`
	Type string `json:"type"`
	// Slots is empty once cryptsetup has removed the token's key slots.
	Slots []string        `json:"keyslots"`
	Data  json.RawMessage `json:"data,omitempty"`
}

// Tokens returns the tokens of a type.
func (h *Header) Tokens(kind string) (tokens []Token) {
	for _, id := range sortedIDs(h.meta.Tokens) {
		token := Token{ID: id}
		if json.Unmarshal(h.meta.Tokens[id], &token) == nil && token.Type == kind {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// AddToken adds a token for the given key slots. data is stored as JSON.
func (h *Header) AddToken(kind string, slots []string, data any) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	id, err := freeID(h.meta.Tokens)
	if err != nil {
		return err
	}
	h.meta.Tokens[id], h.changed = encode(Token{Type: kind, Slots: slots, Data: text}), true
	return nil
}

// RemoveToken removes a token, and those of its key slots that no other token names.
func (h *Header) RemoveToken(token Token) {
	delete(h.meta.Tokens, token.ID)
	h.changed = true
	var named []string
	for _, text := range h.meta.Tokens {
		var other struct{ Keyslots []string }
		if json.Unmarshal(text, &other) == nil {
			named = append(named, other.Keyslots...)
		}
	}
	for _, id := range token.Slots {
		if !slices.Contains(named, id) {
			h.removeSlot(id)
		}
	}
}
