package rpm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/bundler/bundler/internal/base/failure"
)

// Keyring is an immutable set of trusted public keys. Expiry dates are ignored, so that an old lock still builds.
type Keyring struct {
	keys []publicKey
}

type publicKey struct {
	fingerprint string
	entity      *openpgp.Entity
	// armored keeps the original packets, because the OpenPGP library would write user IDs in random order.
	armored []byte
}

// ParseKeys reads OpenPGP public keys, armoured or binary. It refuses a file with a private or a revoked key.
func ParseKeys(data []byte) (*Keyring, error) {
	const remedy = "export the public key with gpg --export --armor"
	packets, err := readPGPFile(data, openpgp.PublicKeyType, openpgp.PrivateKeyType)
	if err != nil {
		return nil, failure.Input.Errorf("not an OpenPGP public key (%w); %s", err, remedy)
	}
	var groups [][]*packet.OpaquePacket
	for _, p := range packets {
		switch {
		case p.Tag == packetSecretKey || p.Tag == packetSecretSubkey:
			return nil, failure.Input.Errorf("this is a private key, which must stay with its owner; %s", remedy)
		case p.Tag == packetPublicKey:
			groups = append(groups, []*packet.OpaquePacket{p})
		case p.Tag != packetTrust && len(groups) > 0:
			groups[len(groups)-1] = append(groups[len(groups)-1], p)
		}
	}
	if len(groups) == 0 {
		return nil, failure.Input.Errorf("no OpenPGP public key found; %s", remedy)
	}
	var ring Keyring
	for i, group := range groups {
		key, err := parseKey(group)
		if err != nil {
			return nil, failure.Input.Errorf("key %d of %d cannot be read (%w); %s", i+1, len(groups), err, remedy)
		}
		if len(key.entity.Revocations) > 0 {
			return nil, fmt.Errorf("key %s is %w; use a file that holds only current keys", key.fingerprint, ErrRevoked)
		}
		ring.keys = append(ring.keys, key)
	}
	return Merge(&ring), nil
}

func parseKey(packets []*packet.OpaquePacket) (publicKey, error) {
	var raw, armored bytes.Buffer
	for _, p := range packets {
		if err := p.Serialize(&raw); err != nil {
			return publicKey{}, err
		}
	}
	entity, err := openpgp.ReadEntity(packet.NewReader(bytes.NewReader(raw.Bytes())))
	if err != nil {
		return publicKey{}, err
	}
	w, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
	if err != nil {
		return publicKey{}, err
	}
	_, err = raw.WriteTo(w)
	if err := cmp.Or(err, w.Close()); err != nil {
		return publicKey{}, err
	}
	armored.WriteByte('\n')
	return publicKey{fmt.Sprintf("%X", entity.PrimaryKey.Fingerprint), entity, armored.Bytes()}, nil
}

// Merge returns the union of keyrings. The result does not depend on their order.
func Merge(keyrings ...*Keyring) *Keyring {
	var keys []publicKey
	for _, ring := range keyrings {
		keys = append(keys, ring.keys...)
	}
	// Differing copies of one key are all kept, since any may add or revoke a subkey. The longest goes first, because
	// rpm imports only the first.
	slices.SortFunc(keys, func(a, b publicKey) int {
		return cmp.Or(
			strings.Compare(a.fingerprint, b.fingerprint),
			cmp.Compare(len(b.armored), len(a.armored)),
			bytes.Compare(a.armored, b.armored))
	})
	return &Keyring{slices.CompactFunc(keys, func(a, b publicKey) bool { return bytes.Equal(a.armored, b.armored) })}
}

// Fingerprints returns the fingerprints of the primary keys, in upper-case hex, sorted.
func (k *Keyring) Fingerprints() []string {
	var fingerprints []string
	for _, key := range k.keys {
		fingerprints = append(fingerprints, key.fingerprint)
	}
	return slices.Compact(fingerprints)
}

// Only returns a keyring of just the primary key with this full fingerprint. Case and spaces are ignored.
func (k *Keyring) Only(fingerprint string) (*Keyring, bool) {
	fingerprint = strings.ToUpper(strings.Join(strings.Fields(fingerprint), ""))
	keys := slices.DeleteFunc(slices.Clone(k.keys), func(key publicKey) bool { return key.fingerprint != fingerprint })
	return &Keyring{keys}, len(keys) > 0
}

// Armored returns the keys as rpm imports them, one block each.
func (k *Keyring) Armored() []byte {
	var all []byte
	for _, key := range k.keys {
		all = append(all, key.armored...)
	}
	return all
}

// signer is a key or subkey that may sign, with its primary key's fingerprint.
type signer struct {
	key         *packet.PublicKey
	fingerprint string
}

// signerOf finds the key by its ID, as rpm does, even if the signature also has a fingerprint.
func (k *Keyring) signerOf(sig *packet.Signature) (signer, error) {
	var found signer
	for _, key := range k.keys {
		if key.entity.PrimaryKey.KeyId == *sig.IssuerKeyId {
			found = signer{key.entity.PrimaryKey, key.fingerprint}
		}
		for _, subkey := range key.entity.Subkeys {
			switch {
			case subkey.PublicKey.KeyId != *sig.IssuerKeyId:
			case len(subkey.Revocations) > 0:
				return signer{}, fmt.Errorf("signed by subkey %016X, which is %w; get a copy signed with a current key", subkey.PublicKey.KeyId, ErrRevoked)
			case subkey.Sig.FlagSign:
				found = signer{subkey.PublicKey, key.fingerprint}
			}
		}
	}
	if found.key == nil {
		return signer{}, &ForeignKeyError{KeyID: fmt.Sprintf("%016X", *sig.IssuerKeyId)}
	}
	return found, nil
}
