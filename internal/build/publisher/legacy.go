package publisher

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
)

// In cosign's older format, these annotations of the layer hold what a Sigstore bundle has as its verification material.
const (
	annotationCertificate = "dev.sigstore.cosign/certificate"
	annotationLogEntry    = "dev.sigstore.cosign/bundle"
	annotationTimestamp   = "dev.sigstore.cosign/rfc3161timestamp"
)

// promiseBundleType is the last version of the bundle that takes a log's promise of inclusion in place of a proof.
const promiseBundleType = "application/vnd.dev.sigstore.bundle+json;version=0.1"

// legacyBundle rewrites a keyless signature of the older format as a Sigstore bundle.
func legacyBundle(one candidate) (*bundle.Bundle, error) {
	annotations := one.Layer.Annotations
	certificate, _ := pem.Decode([]byte(annotations[annotationCertificate]))
	if certificate == nil {
		return nil, errNoCertificate
	}
	signature, err := one.LegacySignature()
	if err != nil {
		return nil, err
	}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_X509CertificateChain{
		X509CertificateChain: &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: certificate.Bytes}}},
	}}
	if text := annotations[annotationLogEntry]; text != "" {
		entry, err := logEntry(text)
		if err != nil {
			return nil, fmt.Errorf("a signature's log entry is malformed: %w", err)
		}
		material.TlogEntries = []*protorekor.TransparencyLogEntry{entry}
	}
	if text := annotations[annotationTimestamp]; text != "" {
		var stamp struct{ SignedRFC3161Timestamp []byte }
		if err := json.Unmarshal([]byte(text), &stamp); err != nil {
			return nil, fmt.Errorf("a signature's timestamp is malformed: %w", err)
		}
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp.SignedRFC3161Timestamp}},
		}
	}
	sum := sha256.Sum256(one.data)
	return bundle.NewBundle(&protobundle.Bundle{
		MediaType: promiseBundleType, VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]}, Signature: signature,
		}},
	})
}

func logEntry(text string) (*protorekor.TransparencyLogEntry, error) {
	var entry struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
		return nil, err
	}
	var body struct{ Kind, APIVersion string }
	if err := json.Unmarshal(entry.Payload.Body, &body); err != nil {
		return nil, err
	}
	logID, err := hex.DecodeString(entry.Payload.LogID)
	return &protorekor.TransparencyLogEntry{
		LogIndex: entry.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: logID}, IntegratedTime: entry.Payload.IntegratedTime,
		KindVersion: &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion}, CanonicalizedBody: entry.Payload.Body,
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: entry.SignedEntryTimestamp},
	}, err
}
