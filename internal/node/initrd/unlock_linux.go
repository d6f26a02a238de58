package initrd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/mapper"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/tpm"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// policyFile is where the EFI stub puts the kernel image's signed TPM policy.
	policyFile = "/.extra/tpm2-pcr-signature.json"
	// tpmPatience allows for a TPM behind a bus whose driver loads late, and for the TPM's self-test.
	tpmPatience = 30 * time.Second
)

// unlockData returns the device that decrypts the data partition. scan loads the drivers of new devices.
func unlockData(found Found, settings bootspec.Encryption, scan func() bool) (string, error) {
	path := found.Booted.Devices[bootspec.Data]
	key, err := pcrpolicy.ParseKey(settings.PolicyKey)
	if err != nil {
		return "", err
	}
	partition, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer partition.Close()
	size, err := partition.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	var opened string
	open := func(keys encryption.Keys) (err error) {
		opened, err = mapper.Create(mapper.Crypt(encryption.DataName, path, size, keys.Header, keys.Key))
		return err
	}
	boot := encryption.Boot{
		Partition: partition, SectorSize: found.Disk.SectorSize, PolicyKey: key, Trial: onTrial("/"),
		Recovery: func() (*bootspec.Recovery, error) { return flashedRecovery(found.Booted.Devices[bootspec.ESP]) },
		Fill: func(keys encryption.Keys) error {
			logf(levelWarning, "encrypting the data partition")
			if err := open(keys); err != nil {
				return err
			}
			return writeEmpty(opened)
		},
		Warnf: func(format string, args ...any) { logf(levelWarning, "warning: "+format, args...) },
	}
	boot.Ask = func(refusal error, try func([]byte) bool) { askRecoveryKey(refusal, boot.Trial, scan, try) }
	boot.Stranded = func(cause error) {
		note := fmt.Sprintf("the next boot needs the recovery key again: %v", cause)
		boot.Warnf("%s", note)
		_ = writeFile(encryption.StrandedFile, []byte(note+"\n")) // the journal has it anyway
	}
	// The stub leaves the file out only if the image has no policy, which the TPM's refusal then says.
	boot.Policy, _ = os.ReadFile(policyFile)
	if boot.TPM, err = awaitTPM(scan); err != nil {
		return "", err
	}
	if boot.TPM != nil {
		defer boot.TPM.Close()
	}
	keys, err := boot.Unlock()
	if encryption.BlamesMachine(err) {
		err = errors.Join(err, uncountBoot(found.Booted.Devices[bootspec.ESP], countedEntry("/")))
	}
	if err == nil && opened == "" {
		err = open(keys)
	}
	if err != nil || encryption.HasRecovery(keys.Header) {
		return opened, err
	}
	boot.Warnf("%s", encryption.NoRecovery)
	return opened, writeFile(encryption.NoticeFile, []byte(encryption.NoRecovery+"\n"))
}

// awaitTPM returns nil if no TPM appears.
func awaitTPM(scan func() bool) (*tpm.TPM, error) {
	for start := time.Now(); time.Since(start) < tpmPatience; time.Sleep(poll) {
		chip, err := tpm.Open()
		if err == nil {
			return chip, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("opening the TPM: %w", err)
		}
		scan()
	}
	return nil, nil
}

func writeEmpty(path string) error {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err = gpt.WriteEmptyData(device); err == nil {
		err = device.Sync()
	}
	return errors.Join(err, device.Close())
}

func flashedRecovery(esp string) (*bootspec.Recovery, error) {
	volume, err := os.Open(esp)
	if err != nil {
		return nil, err
	}
	defer volume.Close()
	personal, err := diskfile.ReadPersonal(volume)
	return personal.Recovery, err
}
