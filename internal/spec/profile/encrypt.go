package profile

import "github.com/bundler/bundler/internal/base/yamldoc"

var encryptShape = text("encrypt", "Set to tpm to encrypt the data partition and the volumes with a key that the machine's TPM holds.", "tpm")

func readEncrypt(system value) bool {
	return yamldoc.OneOf(system.Get("encrypt"), "", "tpm") != ""
}
