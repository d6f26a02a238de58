package bootspec

// Encryption describes how a root opens its data partition and its volumes.
type Encryption struct {
	// PolicyKey is the public key, in PEM, that signs the TPM policy of each kernel image.
	PolicyKey string `json:"policyKey"`
}

// Recovery is what flash leaves on the ESP, so that first boot can give the recovery key its key slots.
// It opens the drives that get those slots, but does not reveal the recovery key.
type Recovery struct {
	// Keys has one entry for the key as it is typed, and another for its file if that has more, such as a newline.
	Keys []SlotKey `json:"keys"`
}

// SlotKey is the key of a LUKS2 key slot, with the function that derives it from a passphrase.
type SlotKey struct {
	KDF KDF    `json:"kdf"`
	Key []byte `json:"key"`
}

// KDF is a key derivation function and its parameters, as a LUKS2 header records them.
type KDF struct {
	// Type is pbkdf2, which uses Hash and Iterations, or else argon2i or argon2id.
	Type       string `json:"type"`
	Hash       string `json:"hash,omitempty"`
	Iterations int    `json:"iterations,omitempty"`
	Time       uint32 `json:"time,omitempty"`
	// Memory is in KiB.
	Memory uint32 `json:"memory,omitempty"`
	CPUs   uint8  `json:"cpus,omitempty"`
	Salt   []byte `json:"salt"`
}
