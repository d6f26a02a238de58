package secureboot

import "crypto"

// Identity tells EFI programs apart by what they do and by who has signed them.
type Identity struct {
	// Code is the hash that a signature covers, which signing does not change.
	Code string
	// Signer is the certificate of the first valid signature in DER, or "" if there is none.
	Signer string
}

// Identify returns the identity of an EFI program.
func Identify(image []byte) (Identity, error) {
	program, table, err := parseProgram(image)
	if err != nil {
		return Identity{}, err
	}
	digest := program.Hash(crypto.SHA256)
	id := Identity{Code: string(digest)}
	if chains := signers(table, digest); len(chains) > 0 {
		id.Signer = string(chains[0][0].Raw)
	}
	return id, nil
}
