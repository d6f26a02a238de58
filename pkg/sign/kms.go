package sign

import (
	"bytes"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const maxPluginReply = 1 << 20

var uriScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+._-]*://`)

// plugin is a key behind sigstore's KMS plugin protocol. Only the protocol's types are imported: sigstore's own client
// would link some fifty packages, protobuf among them, into every program that merely verifies.
type plugin struct {
	program, key string
}

func pluginFor(ref string) (plugin, bool) {
	scheme := uriScheme.FindString(ref)
	if scheme == "" || scheme == envScheme {
		return plugin{}, false
	}
	return plugin{program: "sigstore-kms-" + strings.TrimSuffix(scheme, "://"), key: ref[len(scheme):]}, true
}

func (p plugin) publicKey(ctx context.Context) (*PublicKey, error) {
	reply, err := p.call(ctx, nil, common.MethodArgs{
		MethodName: common.PublicKeyMethodName,
		PublicKey:  &common.PublicKeyArgs{PublicKeyOptions: &common.PublicKeyOptions{}},
	})
	if err != nil {
		return nil, err
	}
	if reply.PublicKey == nil {
		return nil, fmt.Errorf("%s answered with no public key", p.program)
	}
	return parsePublicKey(reply.PublicKey.PublicKeyPEM)
}

func (p plugin) sign(ctx context.Context, message []byte) ([]byte, error) {
	reply, err := p.call(ctx, message, common.MethodArgs{
		MethodName:  common.SignMessageMethodName,
		SignMessage: &common.SignMessageArgs{SignOptions: &common.SignOptions{}},
	})
	if err != nil {
		return nil, err
	}
	if reply.SignMessage == nil {
		return nil, fmt.Errorf("%s answered with no signature", p.program)
	}
	return reply.SignMessage.Signature, nil
}

func (p plugin) call(ctx context.Context, stdin []byte, method common.MethodArgs) (common.PluginResp, error) {
	var reply common.PluginResp
	args, err := json.Marshal(common.PluginArgs{MethodArgs: &method, InitOptions: &common.InitOptions{
		ProtocolVersion: common.ProtocolVersion,
		KeyResourceID:   p.key,
		HashFunc:        crypto.SHA256,
		RPCOptions:      &common.RPCOptions{},
	}})
	if err != nil {
		return reply, err
	}
	cmd := exec.CommandContext(ctx, p.program, common.ProtocolVersion, string(args))
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stderr = os.Stderr // where a plugin asks for a PIN or a touch
	cmd.WaitDelay = time.Second
	stdout := &bytesize.Buffer{Limit: maxPluginReply}
	cmd.Stdout = stdout
	runErr := cmd.Run()
	err = json.Unmarshal(stdout.Bytes(), &reply)
	switch {
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case errors.Is(runErr, exec.ErrNotFound):
		return reply, fmt.Errorf("this KMS needs the plugin program %s, which is not on PATH; install it", p.program)
	case stdout.Err() != nil:
		return reply, fmt.Errorf("%s did not answer as a sigstore KMS plugin: its answer is %w", p.program, stdout.Err())
	case reply.ErrorMessage != "":
		return reply, fmt.Errorf("%s: %s", p.program, reply.ErrorMessage)
	case err == nil: // a valid reply counts, whatever the exit code
		return reply, nil
	case runErr != nil:
		return reply, fmt.Errorf("%s: %w", p.program, runErr)
	}
	return reply, fmt.Errorf("%s did not answer as a sigstore KMS plugin: %w", p.program, err)
}
