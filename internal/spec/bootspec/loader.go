package bootspec

// LoaderFile is systemd-boot in the read-only root, as it belongs on the ESP. With Secure Boot it is signed.
const LoaderFile = Dir + "/loader.efi"
