package kernel

var (
	// forEncryption lists the modules without which /init cannot open an encrypted partition.
	forEncryption = []string{"dm_crypt"}
	// ciphers are loaded if the base has them, since the kernel would load them through modprobe.
	ciphers = []string{"xts", "ecb", "aesni_intel"}
	// tpmDrivers are each loaded only if a matching device is present.
	tpmDrivers = []string{"tpm_tis", "tpm_crb"}
)
