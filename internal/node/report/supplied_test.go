package report

import (
	"encoding/base64"
	"testing"

	stored "github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestNoPartOfASuppliedSecretIsInAReport(t *testing.T) {
	t.Parallel()
	encoded := base64.StdEncoding.EncodeToString
	const settings = "etcd-s3-bucket: planted-bucket\netcd-s3-folder: xyz\n"
	said := "a useful line\nsaw planted-word, planted-leaf, planted-item, planted-second, planted-variable, planted-inner and planted-bucket\n" +
		`saw "planted\u003c1\u003e" and 'planted''2'` + "\n" + "saw " + encoded([]byte("hunter-in-base64")) + " too\n"
	o := talkativeNode(t, said, nil)
	put(t, o.Host.Root, map[string]string{
		stored.Dir + "/word":          "\ufeffplanted-word\r\n",
		stored.Dir + "/app@values":    "a: {b: planted-leaf, c: [planted-item, planted<1>, planted'2, hunter-in-base64]}\n---\nd: |\n  first\n  planted-second\n",
		stored.Dir + "/environment":   "A=b\nMOTTO=\"planted-variable\"\n",
		stored.Dir + "/docker":        `{"auths": {"r": {"auth": "` + encoded([]byte("me:planted-inner")) + `"}}}`,
		stored.Dir + "/s3@settings":   settings,
		rke2.ConfigFile + ".d/s3.yml": settings,
	})
	files := unpack(t, o, true)
	holds(t, files, "logs/kubelet.log", "a useful line", "saw "+removed+"== too")
	holds(t, files, "config.txt", "etcd-s3-folder: '"+removed)
}
