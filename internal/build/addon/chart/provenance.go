package chart

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"

	"github.com/ProtonMail/go-crypto/openpgp"
	"helm.sh/helm/v4/pkg/provenance"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

// provenance pins the chart's provenance file, if the profile has a keyring.
func (r *resolver) provenance(ctx context.Context, pinned lock.Chart) (*lock.ChartFile, error) {
	what := "the provenance file of " + describe(r.wanted)
	switch {
	case r.wanted.Keyring == nil && r.previous.Provenance != nil:
		return nil, r.mayChange(describe(r.wanted) + " without a keyring")
	case r.wanted.Keyring == nil:
		return nil, nil
	case pinned.Folder:
		return nil, failure.Input.Errorf("a directory has no signature; remove keyring, or name the signed archive")
	case pinned.Provenance != nil:
		return pinned.Provenance, r.restore(ctx, pinned.Repo, *pinned.Provenance)
	case r.wanted.Local == nil:
		if err := r.mayChange(what); err != nil {
			return nil, err
		}
	}
	file, err := r.findProvenance(ctx, pinned)
	if errors.Is(err, fetch.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Verification.Errorf("it has no provenance file for the keyring to check; use a signed chart, or remove keyring")
	}
	if err == nil && r.wanted.Local != nil && (r.previous.Provenance == nil || *r.previous.Provenance != file) {
		err = r.mayChange(what)
	}
	return &file, err
}

func (r *resolver) findProvenance(ctx context.Context, pinned lock.Chart) (lock.ChartFile, error) {
	if local := r.wanted.Local; local != nil {
		return r.putFile(profile.Path{Host: local.Host + ".prov", Name: local.Name + ".prov"})
	}
	if isOCI(pinned.URL) {
		file, _, err := r.layer(ctx, pinned.URL, mediaTypeProvenance)
		if err != nil {
			return file, err
		} else if file.Digest == "" {
			return file, fetch.ErrNotFound
		}
		return file, r.pullLayer(ctx, file)
	}
	address, err := url.Parse(pinned.URL)
	if err != nil {
		return lock.ChartFile{}, failure.Input.Mark(err)
	}
	address.Path += ".prov"
	if address.RawPath != "" {
		address.RawPath += ".prov"
	}
	return r.download(ctx, pinned.Repo, address.String(), "")
}

// verify checks the chart's signature. It runs in every build, because the keyring may have changed.
func (r *resolver) verify(pinned lock.Chart, c *Chart) error {
	if pinned.Provenance == nil {
		return nil
	}
	keys, err := readKeyring(*r.wanted.Keyring)
	if err != nil {
		return err
	}
	statement, err := r.Store.Read(pinned.Provenance.Digest, maxArchive)
	if err != nil {
		return err
	}
	signatory := provenance.Signatory{KeyRing: keys}
	// The provenance file names the archive as it was signed. Registries drop that name, so try Helm's default first.
	_, err = signatory.Verify(c.archive, statement, c.name+"-"+c.version+".tgz")
	if err != nil {
		if _, renamed := signatory.Verify(c.archive, statement, path.Base(pinned.URL+pinned.Path)); renamed != nil {
			return failure.Verification.Errorf("no key in %s vouches for this archive; check the keyring with the chart's publisher: %w", r.wanted.Keyring.Name, err)
		}
	}
	if pinned.Repo != "" && (c.name != path.Base(pinned.Name) || !(selector{exact: pinned.Version}).allows(c.version)) {
		return failure.Verification.Errorf("the repository serves the signed %s in its place; tell the repository's owner", c)
	}
	return nil
}

const maxKeyring = 16 << 20

func readKeyring(file profile.Path) (openpgp.EntityList, error) {
	data, err := bytesize.ReadFile(file.Host, maxKeyring)
	if err != nil {
		return nil, failure.Input.Errorf("cannot read the keyring: %w", err)
	}
	var keys openpgp.EntityList
	const armour = "-----BEGIN PGP "
	blocks := bytes.Split(data, []byte(armour))[1:]
	if len(blocks) == 0 {
		keys, err = openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	for _, block := range blocks {
		more, bad := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armour), block...)))
		keys, err = append(keys, more...), errors.Join(err, bad)
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, failure.Input.Errorf("%s is not an OpenPGP keyring; make one with `gpg --export`: %w", file.Name, err)
	}
	return keys, nil
}
