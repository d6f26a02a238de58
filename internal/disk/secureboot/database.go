package secureboot

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
)

// The vendor GUIDs of the variables, from the UEFI specification.
const (
	globalGUID   = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
	databaseGUID = "d719b2cb-3d3a-4596-a3bc-dad00e67656f"
)

// The GUIDs of the types of signature list, in the byte order in which a variable stores them.
const (
	listOfCertificates      = "\xa1\x59\xc0\xa5\xe4\x94\xa7\x4a\x87\xb5\xab\x15\x5c\x2b\xf0\x72"
	listOfProgramHashes     = "\x26\x16\xc4\xc1\x4c\x50\x92\x40\xac\xa9\x41\xf9\x36\x93\x43\x28"
	listOfCertificateHashes = "\x92\xa4\xd2\x3b\xc0\x96\x79\x40\xb4\x20\xfc\xf9\x8e\xf1\x03\xed"
)

const (
	attributesSize = 4
	guidSize       = 16
	// A list starts with its type and three sizes: of the whole list, of an extra header and of each entry.
	listHeader = guidSize + 3*4
)

// database is a parsed db (the allow list) or dbx (the deny list).
type database struct {
	certs                     []*x509.Certificate
	programHashes, certHashes []string
}

// readVariable returns a variable's data without its attributes. A missing variable is empty.
func readVariable(efivars fs.FS, name string) ([]byte, error) {
	data, err := fs.ReadFile(efivars, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the firmware's Secure Boot settings: %w", err)
	}
	return data[min(attributesSize, len(data)):], nil
}

// readDatabase skips unknown types of list and unparsable certificates, because vendors ship both.
func readDatabase(efivars fs.FS, name string) (d database, err error) {
	data, err := readVariable(efivars, name+"-"+databaseGUID)
	if err != nil {
		return d, err
	}
	for len(data) > 0 {
		kind, entries, rest, ok := cutList(data)
		if !ok {
			return d, fmt.Errorf("the firmware's Secure Boot variable %s is malformed; enrol its keys again", name)
		}
		for _, entry := range entries {
			switch {
			case kind == listOfProgramHashes:
				d.programHashes = append(d.programHashes, string(entry))
			case kind == listOfCertificateHashes && len(entry) >= sha256.Size:
				d.certHashes = append(d.certHashes, string(entry[:sha256.Size]))
			case kind == listOfCertificates:
				if cert, err := x509.ParseCertificate(entry); err == nil {
					d.certs = append(d.certs, cert)
				}
			}
		}
		data = rest
	}
	return d, nil
}

// cutList parses the first signature list in data. It returns the entries without their owner GUIDs.
func cutList(data []byte) (kind string, entries [][]byte, rest []byte, ok bool) {
	if len(data) < listHeader {
		return "", nil, nil, false
	}
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint32(data[guidSize+4*i:])) }
	end, start, each := field(0), listHeader+field(1), field(2)
	if end > int64(len(data)) || start > end || start < end && (each < guidSize || (end-start)%each != 0) {
		return "", nil, nil, false
	}
	for at := start; at < end; at += each {
		entries = append(entries, data[at+guidSize:at+each])
	}
	return string(data[:guidSize]), entries, data[end:], true
}
