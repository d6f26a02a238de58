package rpm

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/bundler/bundler/internal/base/textfile"
)

// OpenPGP packet types.
const (
	packetSignature    = 2
	packetSecretKey    = 5
	packetPublicKey    = 6
	packetSecretSubkey = 7
	packetTrust        = 12
)

// maxPGPFile bounds a file of keys or signatures. Real ones hold a few kilobytes.
const maxPGPFile = 4 << 20

// readPGPFile returns the packets of a binary file, or of every armoured block of the given types.
func readPGPFile(data []byte, blockTypes ...string) ([]*packet.OpaquePacket, error) {
	if len(data) > maxPGPFile {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxPGPFile>>20)
	}
	const begin = "-----BEGIN "
	blocks := bytes.Split(textfile.Decode(data), []byte(begin))[1:]
	if len(blocks) == 0 {
		return splitPackets(bytes.NewReader(data))
	}
	var all []*packet.OpaquePacket
	for _, block := range blocks {
		for _, blockType := range blockTypes {
			if !bytes.HasPrefix(block, []byte(blockType+"-----")) {
				continue
			}
			packets, err := dearmor(append([]byte(begin), block...), blockType)
			if err != nil {
				return nil, err
			}
			all = append(all, packets...)
		}
	}
	return all, nil
}

func dearmor(block []byte, blockType string) ([]*packet.OpaquePacket, error) {
	if !bytes.Contains(block, []byte("-----END "+blockType)) {
		return nil, fmt.Errorf("a %s has no END line", blockType)
	}
	decoded, err := armor.Decode(bytes.NewReader(block))
	if err != nil {
		return nil, fmt.Errorf("a %s has no empty line before its data", blockType)
	}
	return splitPackets(decoded.Body)
}

func splitPackets(r io.Reader) ([]*packet.OpaquePacket, error) {
	var packets []*packet.OpaquePacket
	for reader := packet.NewOpaqueReader(r); ; {
		p, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return packets, nil
		}
		if err != nil {
			return nil, err
		}
		packets = append(packets, p)
	}
}
