//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func TestBuiltBundleTravelsThroughARegistryAndOras(t *testing.T) {
	w, host := newWorkspace(t), startRegistry(t)
	w.run(w.buildArgs(profileHead)...)
	digest, ref := w.digest("out/oci"), host+"/edge:v1"
	w.run("push", "out/oci", ref)
	if got := strings.TrimSpace(run(t, "oras", "resolve", "--plain-http", ref)); got != digest {
		t.Errorf("the registry holds %s, not %s", got, digest)
	}

	copied, loaded := host+"/copied:v1", host+"/loaded:v1"
	run(t, "oras", "cp", "-r", "--from-plain-http", "--to-plain-http", ref, copied)
	run(t, "oras", "cp", "-r", "--from-plain-http", "--to-oci-layout", ref, w.path("carried")+":v1")
	run(t, "oras", "cp", "-r", "--from-oci-layout", "--to-plain-http", w.path("out/oci")+"@"+digest, loaded)
	w.run("pull", copied, "pulled", "--key", "edge.pub")

	_, stranger := cosignKeyPair(t, "")
	for _, ref := range []string{ref, copied, loaded} {
		if err := cosignVerify(t, w.path("edge.pub"), ref); err != nil {
			t.Error(err)
		}
	}
	if cosignVerify(t, stranger, ref) == nil {
		t.Error("cosign accepts a key that has not signed")
	}
	for _, bundle := range []string{ref, copied, loaded, "carried", "pulled"} {
		w.run("verify", bundle, "--key", "edge.pub")
		w.refuses([]string{"verify", bundle, "--key", stranger})
		if got := w.digest(bundle); got != digest {
			t.Errorf("%s is %s, not %s", bundle, got, digest)
		}
	}

	// Without -r, oras leaves the signature behind.
	run(t, "oras", "cp", "--from-plain-http", "--to-oci-layout", ref, w.path("bare")+":v1")
	w.refuses([]string{"verify", "bare", "--key", "edge.pub"})
}

func TestBundlerVerifiesWhatCosignSigned(t *testing.T) {
	w, host := newWorkspace(t), startRegistry(t)
	for form, flag := range map[string]string{"bundle": "--new-bundle-format=true", "legacy": "--new-bundle-format=false"} {
		ref := host + "/" + form + ":v1"
		w.run(append(w.buildArgs(profileHead), "--push", ref)...)
		private, public := cosignKeyPair(t, "")
		w.refuses([]string{"verify", ref, "--key", public})

		cosignSign(t, private, "", host+"/"+form+"@"+w.digest(ref), flag)
		w.run("verify", ref, "--key", public)
		w.run("pull", ref, form, "--key", public)
		w.run("verify", form, "--key", public)
		w.run("verify", form, "--key", "edge.pub")
	}
}
