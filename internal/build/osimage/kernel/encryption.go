package kernel

import "strings"

var (
	// forEncryption lists the modules without which /init cannot open an encrypted partition.
	forEncryption = []string{"dm_crypt", "xts"}
	// ciphers are loaded if the base has them, since the kernel would load them through modprobe.
	ciphers = strings.Fields("ecb aes_generic aesni_intel aes_ce_blk aes_neon_bs")
	// tpmDrivers are each loaded only if a matching device is present. The keyboards are for typing the recovery key.
	tpmDrivers = strings.Fields(`
		tpm_tis tpm_crb tpm_tis_spi tpm_tis_i2c tpm_ftpm_tee xen_tpmfront
		i8042 atkbd usbhid hid_generic hyperv_keyboard virtio_input`)
)
