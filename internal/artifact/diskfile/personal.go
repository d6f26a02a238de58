package diskfile

import (
	"io"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// PersonalBytes returns bootspec.PersonalFile from an ESP, as it is.
func PersonalBytes(esp io.ReaderAt) ([]byte, error) {
	file, err := fat.Open(esp, bootspec.PersonalFile)
	if err != nil {
		return nil, err
	}
	return file.Bytes(bootspec.PersonalSize)
}

// ReadPersonal returns what flash gave the copy that has this ESP.
func ReadPersonal(esp io.ReaderAt) (bootspec.Personal, error) {
	data, err := PersonalBytes(esp)
	if err != nil {
		return bootspec.Personal{}, err
	}
	return bootspec.DecodePersonal(data)
}
