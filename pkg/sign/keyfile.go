package sign

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/textfile"
)

const (
	envScheme  = "env://"
	maxKeySize = 1 << 20
)

// isKeyText detects a key given in place of its name, as with --key "$KEY". No message may show it.
func isKeyText(ref string) bool { return strings.Contains(ref, "-----BEGIN") }

func describe(ref string) string {
	if isKeyText(ref) {
		return "(not shown)"
	}
	return ref
}

// readKey returns the one PEM key in a file or an environment variable.
func readKey(ref string) (*pem.Block, error) {
	if isKeyText(ref) {
		return nil, errors.New("got the text of a key; give a file name or env://VARIABLE")
	}
	if name, ok := strings.CutPrefix(ref, envScheme); ok {
		text := os.Getenv(name)
		if text == "" {
			return nil, fmt.Errorf("the environment variable %s is not set", name)
		}
		return decodeKey(strings.NewReader(text))
	}
	file, err := os.Open(ref)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	defer file.Close()
	return decodeKey(file)
}

func decodeKey(r io.Reader) (*pem.Block, error) {
	rest, err := textfile.Read(r, maxKeySize)
	if errors.Is(err, bytesize.ErrTooLarge) {
		return nil, fmt.Errorf("larger than %d MiB, so not a key", maxKeySize>>20)
	} else if err != nil {
		return nil, err
	}
	var key *pem.Block
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		switch {
		case block == nil && key == nil:
			return nil, errors.New("holds no PEM key; want the lines from -----BEGIN to -----END, unindented and with their line breaks")
		case block == nil:
			return key, nil
		case block.Type == "EC PARAMETERS": // openssl ecparam writes these before the key
		case key != nil:
			return nil, errors.New("holds more than one PEM block; keep each key in a file of its own")
		default:
			key = block
		}
	}
}
