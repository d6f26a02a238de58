package bootspec

// Encryption describes how a root opens its data partition and its volumes.
type Encryption struct {
	// PolicyKey is the public key, in PEM, that signs the TPM policy of each kernel image.
	PolicyKey string `json:"policyKey"`
}

// Recovery is what flash leaves on the ESP, so that first boot can give the recovery key a key slot.
type Recovery struct {
	Key string `json:"key"`
}
