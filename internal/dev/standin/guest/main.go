// Guest is the static program that tests put inside a virtual machine. It plays
// five parts: RKE2, its etcd, its kubectl, a container's process, and a shell for the test on the host.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/dev/standin/etcddb"
)

func main() {
	if err := play(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stand-in:", err)
		os.Exit(1)
	}
}

func play(args []string) error {
	switch {
	case len(args) == 1 && (args[0] == "server" || args[0] == "agent"):
		return rke2(args[0])
	case len(args) > 2 && args[0] == "server" && args[1] == "--cluster-reset":
		return etcddb.Restore(strings.TrimPrefix(args[2], "--cluster-reset-restore-path="), etcddb.File)
	case len(args) == 4 && args[0] == "etcd-snapshot":
		return saveSnapshot(args[3])
	case len(args) > 0 && args[0] == "etcd":
		return etcd(args[1:])
	case len(args) > 1 && args[0] == "kubectl":
		return kubectl(args[1:])
	case len(args) == 1 && args[0] == "container":
		return container()
	case len(args) == 2 && args[0] == "shell":
		return shell(args[1])
	}
	return errors.New("the commands are server, agent, etcd-snapshot, etcd [TEXT], kubectl, container and shell PORT")
}

func container() error {
	addresses, err := net.InterfaceAddrs()
	fmt.Printf("process %d in a container with the addresses %v\n", os.Getpid(), addresses)
	return err
}
